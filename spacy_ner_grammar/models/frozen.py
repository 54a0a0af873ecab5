from .encoding import FROZEN as FROZEN  # MOVED
from .encoding import build_frozen as build_frozen  # MOVED
