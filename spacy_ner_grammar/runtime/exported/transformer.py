"""An exported transformer: from windows of units to a vector for each unit."""

from typing import Any

import numpy as np

from ..features.word_pieces import PieceReader, window_doc
from ..units import Units
from ..windows import Window
from .graph import Graph

# The layers' outputs for this many pieces stay in a CPU's cache.
_MOST_PIECES = 512


class ExportedTransformer:
    """`tokenizer` is the bytes of a `tokenizers` JSON file."""

    def __init__(self, graph: Graph, tokenizer: np.ndarray, settings: dict[str, Any]) -> None:
        from tokenizers import Tokenizer

        self._graph = graph
        self._width = settings["width"]
        self._reader = PieceReader(
            Tokenizer.from_buffer(tokenizer.tobytes()),
            max_pieces=settings["max_pieces"],
            padding_id=settings["padding_id"],
        )

    def _encode(self, ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """A vector for each place in `ids`, row by row.

        Only sequences of one length run together. Padding would change the last bits of attention, and
        rounding to integers would magnify that layer by layer.
        """
        vectors = np.empty((*ids.shape, self._width), dtype=np.float32)
        lengths = mask.sum(axis=1)
        for length in np.unique(lengths).tolist():
            alike = (lengths == length).nonzero()[0]
            step = max(1, _MOST_PIECES // length)
            for start in range(0, len(alike), step):
                some = alike[start : start + step]
                vectors[some, :length] = self._graph({"ids": ids[some, :length]})["vectors"]
        return vectors.reshape(-1, self._width)

    def __call__(self, units: Units, windows: list[Window]) -> np.ndarray:
        """The mean of each unit's first and last piece, (n_units, width)."""
        pieces = self._reader.read([window_doc(units, window) for window in windows])
        vectors = self._encode(pieces.ids, pieces.mask)
        return (vectors[pieces.first] + vectors[pieces.last]) / 2
