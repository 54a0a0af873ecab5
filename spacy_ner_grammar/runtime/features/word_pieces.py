"""A transformer's input: texts as word pieces, and which pieces belong to each word.

`PieceReader` serves `Transformer.v1`. `piece_spans` cuts and aligns a text as spacy-transformers does.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.tokens import Doc, Span

from ..units import Units, Window, tile, visible

if TYPE_CHECKING:
    from tokenizers import Tokenizer


# A token with more word pieces than a transformer reads would get no vector at all.
_LONGEST_WORD = 100


def window_doc(units: Units, window: Window) -> Doc:
    """The window's units as the tokens of a Doc of its own, for an encoder to read."""
    doc = int(units.doc_of(np.array(window.read.start)))
    starts, ends = units.starts[window.read], units.ends[window.read]
    edges = zip(starts.tolist(), np.minimum(ends, starts + _LONGEST_WORD).tolist(), strict=True)
    words = [units.texts[doc][start:end] for start, end in edges]
    if units.has_invisible:
        words = [visible(word) or word for word in words]
    return Doc(units.docs[doc].vocab, words=words, spaces=[*(starts[1:] > ends[:-1]).tolist(), False])


class Pieces(NamedTuple):
    """`ids` and `mask` are (n_sequences, max_length). `first` and `last` are (n_words,), and index `ids`
    row by row.
    """

    ids: np.ndarray
    mask: np.ndarray
    first: np.ndarray
    last: np.ndarray


class PieceReader:
    """A Doc of more than `max_pieces` is read in overlapping sequences, so every word gets a vector."""

    def __init__(self, tokenizer: "Tokenizer", *, max_pieces: int, padding_id: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._tokenizer = tokenizer
        self._padding_id = padding_id
        sample = tokenizer.encode("a")
        start = sample.special_tokens_mask.index(0)
        self._opening = sample.ids[:start]
        self._closing = sample.ids[start + sample.special_tokens_mask.count(0) :]
        self._room = max_pieces - len(self._opening) - len(self._closing)

    def _split(self, doc: Doc) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The Doc's pieces, and the index among them of each token's first and last."""
        encoding = self._tokenizer.encode(doc.text, add_special_tokens=False)
        # A tokenizer drops some characters, and a text may have no others.
        ids = encoding.ids or [self._padding_id]
        piece_starts, piece_ends = np.array(encoding.offsets or [(0, 1)]).T
        starts, lengths = doc.to_array([IDX, LENGTH]).view(np.int64).T
        first = piece_ends.searchsorted(starts, side="right").clip(max=len(ids) - 1)
        last = piece_starts.searchsorted(starts + lengths) - 1
        return ids, first, np.maximum(first, last)

    def read(self, docs: Sequence[Doc]) -> Pieces:
        """The Docs' pieces as one padded batch."""
        sequences: list[list[int]] = []
        firsts, lasts = [], []
        for doc in docs:
            ids, first, last = self._split(doc)
            places = np.empty((len(ids), 2), dtype=np.int64)  # Each piece's sequence and column.
            for read, keep in tile(range(len(ids)), self._room, self._room // 8):
                places[keep, 0] = len(sequences)
                places[keep, 1] = np.array(keep) - read.start + len(self._opening)
                sequences.append(self._opening + ids[read.start : read.stop] + self._closing)
            firsts.append(places[first])
            lasts.append(places[last])
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(mask.shape, self._padding_id)
        padded[mask] = np.concatenate(sequences)
        strides = np.array([mask.shape[1], 1])
        return Pieces(padded, mask, np.concatenate(firsts) @ strides, np.concatenate(lasts) @ strides)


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
