from ..active_learning.diversity import Repeats  # noqa: F401  # MOVED
