"""An exported model: its features, its graphs and its CRF."""

import numpy as np

from ..arrays import Scores, Words
from ..decoding.crf import CrfDecoder
from ..decoding.tags import TagScheme
from ..features.word_cache import WordCache
from ..recognisers.base import Narrow
from ..units import Units
from ..windows import Window, score_in_windows
from .description import restore_features
from .graph import Graph
from .parts import NETWORK, TRANSFORMER, WORDS, Parts
from .transformer import ExportedTransformer

CRF_TABLES = "crf_transitions", "crf_start", "crf_end"


class ExportedModel:
    """`crf` is there only for flat entities."""

    def __init__(self, parts: Parts, n_threads: int) -> None:
        self.parts = parts
        self._n_threads = n_threads
        description, tables = parts.description, parts.tables
        self.features = restore_features(description["features"], tables)
        self.features.cache = WordCache(description["cached_words"])
        self._graphs = {name: Graph(data, n_threads) for name, data in parts.graphs.items()}
        self.transformer = None
        if TRANSFORMER in parts.graphs:
            self.transformer = ExportedTransformer(
                self._graphs[TRANSFORMER], tables["tokenizer"], description["transformer"]
            )
        if "scheme" in description:
            scheme = TagScheme(description["scheme"], len(parts.learned.labels))
            self.crf = CrfDecoder(scheme, *(tables[name] for name in CRF_TABLES))

    def __reduce__(self) -> tuple:
        return ExportedModel, (self.parts, self._n_threads)

    def _project(self, words: Words[np.ndarray]) -> np.ndarray:
        return self._graphs[WORDS](words.named())["projected"]

    def score(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        """The scores of all the units."""

        def score_batch(windows: list[Window]) -> Scores[np.ndarray]:
            batch = self.features.batch(units, windows, self._project)
            if self.transformer:
                batch.encoded = self.transformer(units, windows)
            scores = Scores(**self._graphs[NETWORK](vars(batch)))
            return narrow(scores) if narrow else scores

        self.features.cache_words(units, self._project)
        return score_in_windows(units, self.features.windowing, score_batch)
