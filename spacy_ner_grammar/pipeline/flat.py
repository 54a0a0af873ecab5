from .base import SCORE_WEIGHTS as SCORE_WEIGHTS  # MOVED
from .base import EntityPipe as FlatPipe  # noqa: F401  # MOVED
