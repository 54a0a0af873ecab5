from ..collection import InputFormat  # noqa: F401  # MOVED
