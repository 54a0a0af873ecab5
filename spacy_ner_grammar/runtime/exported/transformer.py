"""An exported transformer: from windows of units to a vector for each unit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from spacy.tokens import Doc

from ..features.word_pieces import PieceReader, piece_spans, window_doc
from ..units import Units, Window

# The layers' outputs for this many pieces stay in a CPU's cache.
_MOST_PIECES = 128


class ExportedTransformer:
    """Runs a transformer's ONNX graph. `tokenizer` is the bytes of a `tokenizers` JSON file.

    With `span_pieces` among the settings, it pools as spacy-transformers does, and not as `Transformer.v1`.
    """

    def __init__(
        self,
        graph: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]],
        tokenizer: np.ndarray,
        settings: dict[str, Any],
    ) -> None:
        from tokenizers import Tokenizer

        self._graph = graph
        self._width = settings["width"]
        self._span_pieces = settings.get("span_pieces")
        self._tokenizer = Tokenizer.from_buffer(tokenizer.tobytes())
        self._reader = PieceReader(
            self._tokenizer, max_pieces=settings["max_pieces"], padding_id=settings["padding_id"]
        )
        if self._span_pieces:
            self._tokenizer.enable_truncation(settings["max_pieces"])

    def _encode(self, sequences: Sequence[Any]) -> Iterator[tuple[int, np.ndarray]]:
        """The index of each sequence of piece ids, and its vectors, in any order.

        Only sequences of one length run together. Padding would change the last bits of attention, and
        rounding to integers would magnify that layer by layer.
        """
        by_length = defaultdict(list)
        for index, sequence in enumerate(sequences):
            by_length[len(sequence)].append(index)
        for length, alike in by_length.items():
            step = max(1, _MOST_PIECES // length)
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                ids = np.array([sequences[index] for index in some], dtype=np.int64)
                yield from zip(some, self._graph({"ids": ids})["vectors"], strict=True)

    def _first_and_last(self, docs: list[Doc]) -> np.ndarray:
        pieces = self._reader.read(docs)
        padded = np.empty((*pieces.ids.shape, self._width), dtype=np.float32)
        sequences = [ids[mask] for ids, mask in zip(pieces.ids, pieces.mask, strict=True)]
        for index, vectors in self._encode(sequences):
            padded[index, : len(vectors)] = vectors
        rows = padded.reshape(-1, self._width)
        return (rows[pieces.first] + rows[pieces.last]) / 2

    def _mean_of_all(self, docs: list[Doc], span_pieces: int) -> np.ndarray:
        spans = list(piece_spans(docs, self._tokenizer, span_pieces))
        # In double precision, the order in which the spans arrive leaves no trace.
        sums = np.zeros((sum(map(len, docs)), self._width))
        counts = np.zeros((len(sums), 1))
        for index, vectors in self._encode([span.ids for span in spans]):
            _, tokens, aligned = spans[index]
            sums[tokens] += aligned @ vectors
            counts[tokens] += aligned.sum(axis=1, keepdims=True)
        return (sums / counts.clip(1)).astype(np.float32)

    def __call__(self, units: Units, windows: list[Window]) -> np.ndarray:
        """The vectors of the units that the windows read, (n_units, width)."""
        docs = [window_doc(units, window) for window in windows]
        return self._mean_of_all(docs, self._span_pieces) if self._span_pieces else self._first_and_last(docs)
