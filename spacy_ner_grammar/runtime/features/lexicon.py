from .chinese import MAX_WORD_LENGTH as MAX_WORD_LENGTH  # MOVED
from .chinese import N_RANKS as N_RANKS  # MOVED
from .chinese import Lexicon as Lexicon  # MOVED
from .chinese import pack_lexicon as pack_lexicon  # MOVED
from .chinese import prefix_keys as prefix_keys  # MOVED
