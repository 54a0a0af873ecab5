from ..active_learning.selection import select  # noqa: F401  # MOVED
