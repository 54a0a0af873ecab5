"""Fitting to held-out gold what training leaves open: the gazetteer's weight, the calibration, and
the score above which an entity replaces those of earlier components.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import hypot, sqrt
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.util import minibatch

from ..runtime.decoding.decoders import Decoder, Prediction
from ..runtime.entities import Entity, entity_of
from ..runtime.gazetteer import DEFAULT_WEIGHT
from ..runtime.gold import Gold
from ..runtime.learned import Calibration
from ..runtime.scoring import Counts

Judged = Sequence[tuple[Doc, Gold]]

_CALIBRATION_THRESHOLD = 0.15
# The first wins a tie.
_WEIGHTS = DEFAULT_WEIGHT, 3.0, 9.0, 1.5, 14.0, 0.0
_MOST_MATCHED_DOCS = 500
# Losing a right entity that the pipeline had is twice as bad as missing a new one. So replacing pays where
# the new one is about twice as likely to be right as not.
_COST_OF_LOSING = 2
USUAL_REPLACE_THRESHOLD = 0.7
_REPLACE_THRESHOLDS = 0.6, 0.8, 0.5, 0.9, 0.4, 0.3, 1.0, 0.0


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


def _is_right(entity: Entity, gold: Gold) -> bool:
    """An entity with a label that the gold does not mark is taken to be right, unless it overlaps gold."""
    return entity in gold.entities if gold.judges(entity) else not any(map(entity.overlaps, gold.entities))


def _choose_replace_threshold(decoder: Decoder, judged: Judged) -> float:
    """The threshold that does best by the new entities and the earlier ones together.

    A small dev split has few close calls, so the usual one stays unless another gains by two deviations.
    """
    contested = [(doc, gold) for doc, gold in judged if doc.ents]
    gains = []
    for (doc, gold), prediction in zip(contested, _predictions(decoder, contested, None), strict=True):
        earlier = list(map(entity_of, doc.ents))
        for entity, score in decoder.accepted(prediction).items():
            rivals = list(filter(entity.overlaps, earlier))
            if rivals and gold.judges(entity):
                n_lost = sum(_is_right(rival, gold) for rival in rivals if rival != entity)
                is_gained = _is_right(entity, gold) and entity not in rivals
                gains.append((score, is_gained - _COST_OF_LOSING * n_lost))

    def clear_gain(threshold: float) -> int:
        changes = [gain * ((score > threshold) - (score > USUAL_REPLACE_THRESHOLD)) for score, gain in gains]
        return sum(changes) if sum(changes) >= 2 * hypot(*changes) else 0

    return max([USUAL_REPLACE_THRESHOLD, *_REPLACE_THRESHOLDS], key=clear_gain)


def fit_scores(decoder: Decoder, judged: Judged) -> None:
    """Set the decoder's gazetteer weight, calibration and any `replace_threshold`, from Docs and gold."""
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
    if decoder.replace_threshold is not None:
        decoder.cfg["replace_threshold"] = _choose_replace_threshold(decoder, judged)
