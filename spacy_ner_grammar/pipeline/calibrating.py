"""Fitting to held-out gold what training leaves open: the weight of known names, and the calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from spacy.tokens import Doc
from spacy.util import minibatch

from ..runtime.calibration import Calibration
from ..runtime.gold import Gold, strict_scores
from ..runtime.names import DEFAULT_WEIGHT
from ..runtime.recognisers.base import Prediction, Recogniser

Judged = Sequence[tuple[Doc, Gold]]

_CALIBRATION_THRESHOLD = 0.15
# The first wins a tie.
_WEIGHTS = DEFAULT_WEIGHT, 3.0, 9.0, 1.5, 14.0, 0.0
_MOST_MATCHED_DOCS = 500


def _predictions(
    pipe: Recogniser, judged: Judged, threshold: float | None
) -> Iterator[tuple[Prediction, Gold]]:
    for batch in minibatch(judged, size=256):
        docs, golds = zip(*batch, strict=True)
        yield from zip(pipe.predict(docs, threshold=threshold), golds, strict=True)


def _has_match(pipe: Recogniser, doc: Doc) -> bool:
    units = pipe.features.units([doc])
    return len(units) > 0 and len(pipe.learned.names.find(units).starts) > 0


def _choose_weight(pipe: Recogniser, judged: Judged) -> None:
    names = pipe.learned.names
    matched = list(islice(((doc, gold) for doc, gold in judged if _has_match(pipe, doc)), _MOST_MATCHED_DOCS))

    def f1(weight: float) -> float:
        pipe.learned.names = replace(names, weight=weight)
        found = _predictions(pipe, matched, None)
        pairs = [(filter(gold.judges, pipe.accepted(each)), gold.entities) for each, gold in found]
        return strict_scores("names", pairs)["names_f"] or 0.0

    pipe.learned.names = replace(names, weight=max(_WEIGHTS, key=f1))


def fit_scores(pipe: Recogniser, judged: Judged) -> None:
    pipe.learned.calibration = Calibration()
    if pipe.learned.names:
        _choose_weight(pipe, judged)
    probabilities, correct = [], []
    for prediction, gold in _predictions(pipe, judged, _CALIBRATION_THRESHOLD):
        wanted = set(gold.entities)
        for entity in filter(gold.judges, prediction.entities):
            probabilities.append(prediction.entities[entity])
            correct.append(entity in wanted)
    pipe.learned.calibration = Calibration.fit(probabilities, correct)
