from .word_pieces import PieceSpan as PieceSpan  # MOVED
from .word_pieces import piece_spans as piece_spans  # MOVED
from .word_pieces import spans_within as spans_within  # MOVED
