from .reader import MAX_WORDS as MAX_WORDS  # MOVED
from .reader import WordCache as WordCache  # MOVED
