"""Fitting to held-out gold what training leaves open: the gazetteer's weight, and the calibration."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import sqrt
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.util import minibatch

from ..runtime.decoding.decoders import Decoder, Prediction
from ..runtime.gazetteer import DEFAULT_WEIGHT
from ..runtime.gold import Gold
from ..runtime.learned import Calibration
from ..runtime.scoring import Counts

Judged = Sequence[tuple[Doc, Gold]]

_CALIBRATION_THRESHOLD = 0.15
# The first wins a tie.
_WEIGHTS = DEFAULT_WEIGHT, 3.0, 9.0, 1.5, 14.0, 0.0
_MOST_MATCHED_DOCS = 500


class _Trial(NamedTuple):
    """How a weight does on the Docs that mention listed names: its F1, and its mistakes at each name."""

    f1: float
    mistakes: Counter[str]


def _predictions(decoder: Decoder, judged: Judged, threshold: float | None) -> Iterator[Prediction]:
    for batch in minibatch(judged, size=256):
        yield from decoder.predict([doc for doc, _ in batch], threshold=threshold)


def _mentions(decoder: Decoder, doc: Doc) -> list[tuple[int, int]]:
    """The characters of each listed name in the Doc, longest first."""
    units = decoder.model.features.units([doc])
    if not len(units):
        return []
    matches = decoder.learned.gazetteer.find(units)
    places = zip(units.starts[matches.starts].tolist(), units.ends[matches.stops - 1].tolist(), strict=True)
    return sorted(places, key=lambda place: place[0] - place[1])


def _try_weight(decoder: Decoder, matched: Judged, weight: float) -> _Trial:
    decoder.learned.gazetteer = replace(decoder.learned.gazetteer, weight=weight)
    counts, mistakes = [], Counter[str]()
    for (doc, gold), prediction in zip(matched, _predictions(decoder, matched, None), strict=True):
        found = set(filter(gold.judges, decoder.accepted(prediction)))
        counts.append(Counts.of(found, gold.entities))
        if wrong := found.symmetric_difference(gold.entities):
            text, mentions = doc.text, _mentions(decoder, doc)
            for entity in wrong:
                names = (
                    text[start:end] for start, end in mentions if start < entity.end and entity.start < end
                )
                mistakes.update(name.casefold() for name in islice(names, 1))
    return _Trial(Counts.total(counts).f1, mistakes)


def _helps_the_list(trial: _Trial, default: _Trial, n_names: int) -> bool:
    """Whether a weight helps more names than it harms, by more than chance: a sign test at two deviations.

    The weight serves the whole list, most of which dev never mentions. So a name has one vote, however
    often it occurs, and one ambiguous name cannot weaken the others. In a short list, a quarter is enough.
    """
    helped, harmed = len(default.mistakes - trial.mistakes), len(trial.mistakes - default.mistakes)
    return helped > harmed and helped - harmed >= min(2 * sqrt(helped + harmed), n_names / 4)


def _choose_weight(decoder: Decoder, judged: Judged) -> float:
    matched = list(islice((pair for pair in judged if _mentions(decoder, pair[0])), _MOST_MATCHED_DOCS))
    trials = {weight: _try_weight(decoder, matched, weight) for weight in _WEIGHTS}
    default, n_names = trials[DEFAULT_WEIGHT], len(decoder.learned.gazetteer)
    better = [weight for weight, trial in trials.items() if _helps_the_list(trial, default, n_names)]
    return max([DEFAULT_WEIGHT, *better], key=lambda weight: trials[weight].f1)


def fit_scores(decoder: Decoder, judged: Judged) -> None:
    """Set the decoder's gazetteer weight and calibration, from Docs and their gold."""
    learned = decoder.learned
    learned.calibration = Calibration()
    if learned.gazetteer:
        weight = _choose_weight(decoder, judged)
        learned.gazetteer = replace(learned.gazetteer, weight=weight)
    probabilities, correct = [], []
    predictions = _predictions(decoder, judged, _CALIBRATION_THRESHOLD)
    for (_, gold), prediction in zip(judged, predictions, strict=True):
        wanted = set(gold.entities)
        for entity in filter(gold.judges, prediction.entities):
            probabilities.append(prediction.entities[entity])
            correct.append(entity in wanted)
    learned.calibration = Calibration.fit(probabilities, correct)
