from .adapter import ModelSettings as Blueprint  # noqa: F401  # MOVED
from .adapter import Resources as Resources  # MOVED
from .adapter import Sizes as Sizes  # MOVED
from .adapter import Tables as Tables  # MOVED
