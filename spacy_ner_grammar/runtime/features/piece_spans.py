"""A transformer's input as spacy-transformers cuts and pools it: overlapping spans, and means of pieces."""

import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc, Span

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def _most_pieces(word: str) -> int:
    """No tokenizer makes more pieces than a word has bytes once normalised, and one for the space."""
    return 1 + max(len(word.encode()), len(unicodedata.normalize("NFKD", word).encode()))


def spans_within(doc: Doc, max_pieces: int) -> Iterator[Span]:
    """Overlapping spans that cover the Doc, and that no tokenizer makes more than `max_pieces` of."""
    before = np.cumsum([0, *(_most_pieces(token.text) for token in doc)])
    start = 0
    while start < len(doc):
        end = max(start + 1, int(np.searchsorted(before, before[start] + max_pieces, side="right")) - 1)
        yield doc[start:end]
        start = end if end == len(doc) else end - (end - start) // 4


class PieceSpan(NamedTuple):
    """`tokens` count through all the Docs. `aligned`: (n_tokens, n_pieces), true for a token's own pieces."""

    ids: list[int]
    tokens: slice
    aligned: np.ndarray


def piece_spans(docs: list[Doc], tokenizer: "Tokenizer", max_pieces: int) -> Iterator[PieceSpan]:
    """Each span of each Doc, as word pieces."""
    first = 0
    for doc in docs:
        starts, lengths = doc.to_array([IDX, LENGTH]).view(np.int64).T
        for span in spans_within(doc, max_pieces):
            encoding = tokenizer.encode(span.text)
            piece_starts, piece_ends = np.array(encoding.offsets).T + span.start_char
            token_starts = starts[span.start : span.end, None]
            token_ends = token_starts + lengths[span.start : span.end, None]
            aligned = np.maximum(piece_starts, token_starts) < np.minimum(piece_ends, token_ends)
            # A piece that is only a space goes to the token before it.
            aligned |= ~aligned.any(axis=0) & (piece_starts <= token_ends) & (token_ends < piece_ends)
            yield PieceSpan(encoding.ids, slice(first + span.start, first + span.end), aligned)
        first += len(doc)
