from .base import JsonlWriter  # noqa: F401  # MOVED
