from ..cascade import cascade  # noqa: F401  # MOVED
