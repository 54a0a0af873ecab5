"""What a cascade takes from dev data: the threshold for a share, F1 and speed there, and a calibration."""

import math
import time
from bisect import bisect_left
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ...evaluation.gold import Sentence
from ...evaluation.predicting import run_pipeline
from ...runtime.calibration import Calibration
from ...runtime.candidates import LEAST_PROBABILITY
from ...runtime.cascade.component import Cascade
from ...runtime.cascade.excerpts import choose_excerpts, find_disputes

NEVER = 1e9
"""A threshold that no doubt reaches."""


class Point(NamedTuple):
    """A cascade on dev at one threshold. `share` is of the tokens that it really reread."""

    doubt_threshold: float
    share: float
    f1: float
    words_per_second: float


class Tuner:
    def __init__(self, nlp: Language, cascade: Cascade, sentences: list[Sentence]) -> None:
        self._nlp = nlp
        self._cascade = cascade
        self._sentences = sentences
        later = nlp.pipe_names[nlp.pipe_names.index(cascade.name) :]
        self._docs: list[Doc] = list(nlp.pipe((sentence.text for sentence in sentences), disable=later))
        self._disputes = [
            find_disputes(doc, candidates, cascade.cfg["context"])
            for docs in minibatch(self._docs, nlp.batch_size)
            for doc, candidates in zip(
                docs, cascade.first.likely_entities(docs, LEAST_PROBABILITY), strict=True
            )
        ]

    def _share_at(self, threshold: float) -> float:
        pairs = zip(self._docs, self._disputes, strict=True)
        n_reread = sum(
            len(excerpt) for doc, disputes in pairs for excerpt in choose_excerpts(doc, disputes, threshold)
        )
        return n_reread / sum(map(len, self._docs))

    def threshold_for(self, share: float) -> float:
        """The lowest threshold at which no more than this share of the tokens is reread."""
        doubts = {dispute.doubt for disputes in self._disputes for dispute in disputes}
        thresholds = sorted({0.0, *doubts, NEVER})
        index = bisect_left(thresholds, True, key=lambda threshold: self._share_at(threshold) <= share)
        if thresholds[index] in (0.0, NEVER):
            return thresholds[index]
        # Between two doubts, so that rounding cannot move one of them across.
        return math.sqrt(thresholds[index] * thresholds[index - 1]) or thresholds[index] / 2

    def measure(self, threshold: float) -> tuple[Point, Calibration]:
        """Run on dev. The calibration fits the scores at this threshold, if the cascade has none now."""
        cascade = self._cascade
        cascade.cfg["doubt_threshold"] = threshold
        cascade.n_tokens = cascade.n_reread = 0
        started = time.process_time()
        predictions = run_pipeline(self._nlp, self._sentences, "text", None).predictions
        seconds = time.process_time() - started
        scored = [
            (score, entity in prediction.sentence.entities)
            for prediction in predictions
            for entity, score in prediction.entities.items()
        ]
        n_gold = sum(len(sentence.entities) for sentence in self._sentences)
        f1 = 2 * sum(correct for _, correct in scored) / (n_gold + len(scored))
        # A ruler's entities have no score.
        scored = [(score, correct) for score, correct in scored if score is not None]
        calibration = Calibration.fit(
            [score or 0.0 for score, _ in scored], [correct for _, correct in scored]
        )
        return Point(threshold, cascade.share, f1, cascade.n_tokens / max(seconds, 1e-6)), calibration
