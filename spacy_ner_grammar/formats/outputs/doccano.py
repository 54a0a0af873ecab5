from .tasks import DoccanoWriter  # noqa: F401  # MOVED
