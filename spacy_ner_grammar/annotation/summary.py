from .api import Summary  # noqa: F401  # MOVED
