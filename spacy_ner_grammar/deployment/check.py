"""Comparing an exported pipeline with the trained one, on gold data."""

import time
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from ..evaluation.given import disabled_components, make_input, usable_sentences
from ..evaluation.gold import ALL_LABELS, Sentence, gold_sentences
from ..evaluation.passages import passages
from ..evaluation.predicting import run_pipeline
from ..runtime.entities import Entity

_N_TIMED = 200
Found = set[tuple[int, Entity]]
"""Entities, each with the number of its sentence."""


class Check(NamedTuple):
    """Scores are strict, and from 0 to 1. `agreement` is the F1 of one pipeline against the other."""

    agreement: float
    trained_f1: float
    precision: float
    recall: float
    f1: float
    speed_up: float

    @property
    def loss(self) -> float:
        """The points of F1 that exporting costs."""
        return 100 * (self.trained_f1 - self.f1)


def _f1(found: Found, wanted: Found) -> float:
    return 2 * len(found & wanted) / (len(found) + len(wanted)) if found or wanted else 1.0


def _predict(nlp: Language, sentences: list[Sentence], given: str) -> tuple[Found, float]:
    """The entities, and the CPU seconds that the first few sentences take when they come again."""
    predictions = run_pipeline(nlp, sentences, given, None).predictions
    found = {(each.sentence.number, entity) for each in predictions for entity in each.entities}
    inputs = (make_input(nlp, passage, given) for passage in passages(sentences[:_N_TIMED]))
    started = time.process_time()
    for _ in nlp.pipe(inputs, disable=disabled_components(nlp, given)):
        pass
    return found, time.process_time() - started


class Checker:
    """Runs the trained pipeline once, for any number of exports. `given` is as for `evaluate`."""

    def __init__(self, trained: Language, gold: list[Doc], given: str) -> None:
        self._given = given
        self._sentences = usable_sentences(gold_sentences(gold, ALL_LABELS), given)
        self._gold = {(each.number, entity) for each in self._sentences for entity in each.entities}
        if not self._gold:
            raise InputError("the data to check on has no entities")
        self.n_entities = len(self._gold)
        self._trained, self._seconds = _predict(trained, self._sentences, given)

    def __call__(self, exported: Language) -> Check:
        found, seconds = _predict(exported, self._sentences, self._given)
        n_right = len(found & self._gold)
        return Check(
            agreement=_f1(found, self._trained),
            trained_f1=_f1(self._trained, self._gold),
            precision=n_right / max(len(found), 1),
            recall=n_right / len(self._gold),
            f1=_f1(found, self._gold),
            speed_up=self._seconds / max(seconds, 1e-9),
        )
