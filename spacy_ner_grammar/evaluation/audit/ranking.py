"""Ranking the places where a held-out model, or the rest of the corpus, disagrees with the annotation."""

from collections.abc import Iterator
from typing import NamedTuple

from ...runtime.entities import Entity
from ..gold import Sentence, entity_text
from ..predicting import Prediction
from ..scoring.mistakes import Mistake, find_mistakes
from .names import Usage

# What stands in for the model's score where it did not make the suggestion, or gave it no score.
_DOUBT = 0.25
_SUREST = 0.999
# Names alone raise a doubt if another treatment is at least this many times as frequent elsewhere.
_MAJORITY = 2


class Doubt(NamedTuple):
    """A change to the annotation: from `mistake.gold` to `mistake.predicted`, either of which may be None.

    Elsewhere in the data, `support` occurrences of the name are as suggested, and `against` as annotated.
    """

    mistake: Mistake
    score: float
    model_score: float | None
    support: int
    against: int


def rank_doubts(sentences: list[Sentence], predictions: list[Prediction] | None) -> list[Doubt]:
    """The likeliest annotation errors first. No prediction may come from a model that saw its sentence."""
    if predictions is None:
        # With no model, nothing disagrees but the names.
        predictions = [
            Prediction(sentence, sentence.text, dict.fromkeys(sentence.entities), 0, frozenset(), None)
            for sentence in sentences
        ]
    usage = Usage(predictions)
    doubts = []
    for prediction in predictions:
        changes = [*_model_changes(prediction), *_name_changes(prediction, usage)]
        weighed = sorted((_weigh(change, usage) for change in changes), key=lambda doubt: -doubt.score)
        doubts += _one_for_each_place(weighed)
    return sorted(doubts, key=lambda doubt: -doubt.score)


def _model_changes(prediction: Prediction) -> Iterator[Mistake]:
    for mistake in find_mistakes(prediction):
        # Here the tokenizer is at fault.
        if mistake.gold not in prediction.unreachable:
            yield mistake


def _name_changes(prediction: Prediction, usage: Usage) -> Iterator[Mistake]:
    sentence = prediction.sentence
    gold = set(sentence.entities)
    for start, end, label in usage.occurrences[sentence.number]:
        elsewhere = usage.elsewhere(sentence.text[start:end], label)
        usual, count = elsewhere.most_common(1)[0] if elsewhere else (label, 0)
        if usual != label and count >= _MAJORITY * elsewhere[label]:
            annotated = None if label is None else Entity(((start, end),), label)
            suggested = None if usual is None else Entity(((start, end),), usual)
            kind = "spurious" if annotated is None else "missed" if suggested is None else "wrong_label"
            # Nested data may give the same words both labels.
            if suggested not in gold:
                yield Mistake(kind, annotated, suggested, prediction)


def _weigh(change: Mistake, usage: Usage) -> Doubt:
    """The model's odds for the change, times the odds that the name's other occurrences give."""
    prediction, annotated, suggested = change.prediction, change.gold, change.predicted
    annotated_name = entity_text(prediction.text, change.entity)
    suggested_name = entity_text(prediction.text, suggested or change.entity)
    label = annotated.label if annotated else None
    support = usage.count(suggested_name, suggested.label if suggested else None)
    against = usage.elsewhere(annotated_name, label)[label]
    model_score = prediction.entities.get(suggested) if suggested else None
    if model_score is not None:
        belief = min(model_score, _SUREST)
    else:
        agreement = prediction.entities.get(annotated) if annotated else None
        belief = _DOUBT * (1 - (agreement or 0))
    odds = belief / (1 - belief) * (1 + support) / (1 + against)
    return Doubt(change, odds / (1 + odds), model_score, support, against)


def _one_for_each_place(doubts: list[Doubt]) -> list[Doubt]:
    """Of one sentence's doubts, the first about each annotated entity and each stretch of plain words."""
    kept = []
    entities: set[Entity] = set()
    characters: set[int] = set()
    for doubt in doubts:
        annotated, suggested = doubt.mistake.gold, doubt.mistake.predicted
        stretch = range(suggested.start, suggested.end) if suggested else range(0)
        if annotated in entities or (annotated is None and not characters.isdisjoint(stretch)):
            continue
        kept.append(doubt)
        characters.update(stretch)
        if annotated is not None:
            entities.add(annotated)
    return kept
