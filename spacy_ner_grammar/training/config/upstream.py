from ..base import BASES  # noqa: F401  # MOVED
