from .subwords import QUANTUM as QUANTUM  # MOVED
from .subwords import WORD_START as WORD_START  # MOVED
from .subwords import SubwordEmbeddings as PieceTable  # noqa: F401  # MOVED
from .subwords import pack_pieces as pack_pieces  # MOVED
