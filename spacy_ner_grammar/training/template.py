from .configuring import VARIANTS  # noqa: F401  # MOVED
