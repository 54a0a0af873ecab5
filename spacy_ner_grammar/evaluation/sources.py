from .gold import GoldSource as Gold  # noqa: F401  # MOVED
from .gold import read_gold  # noqa: F401  # MOVED
