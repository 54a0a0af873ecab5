from .source import Origin  # noqa: F401  # MOVED
