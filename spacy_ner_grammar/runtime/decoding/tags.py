from .crf import OUTSIDE as OUTSIDE  # MOVED
from .crf import SCHEMES as SCHEMES  # MOVED
from .crf import TagScheme as TagScheme  # MOVED
