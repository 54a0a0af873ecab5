"""What every kind of recogniser shares."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from spacy.attrs import DEP
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ...errors import InputError
from ..arrays import Scores
from ..entities import Entity
from ..features.reader import FeatureReader
from ..features.vectors import has_fingerprint
from ..learned import Learned
from ..names import LONGEST_NAME, Name
from ..units import Units

Narrow = Callable[[Scores[np.ndarray]], Scores[np.ndarray]]
"""Keeps only what decoding needs of a batch's scores, before those of all the batches are joined."""


@dataclass
class Prediction:
    """What was found in one Doc."""

    entities: dict[Entity, float] = field(default_factory=dict)
    """With uncalibrated probabilities."""
    boundaries: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """For "start" and "end": character offsets, and the probability that an entity does so there."""


class Recogniser:
    """A mixin for a spaCy pipe. The pipe supplies the features and runs the network; a subclass decodes."""

    vocab: Vocab
    name: str
    cfg: dict[str, Any]
    learned: Learned
    nested = False
    """Whether its entities may overlap, so that only its span group has them all."""

    @property
    def features(self) -> FeatureReader:
        raise NotImplementedError

    def run_network(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        """The scores of all the units, of which there is at least one."""
        raise NotImplementedError

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        """At least those entities whose calibrated score reaches the threshold."""
        raise NotImplementedError

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        """Every span and label whose probability reaches the floor, rivals included."""
        raise NotImplementedError

    def annotate(self, doc: Doc, prediction: Prediction) -> None:
        raise NotImplementedError

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.learned.labels)

    def add_names(self, names: Iterable[tuple[str, str] | Name]) -> None:
        """Add (name, label) pairs to the known names, which count as evidence for their labels."""
        added = [Name(*name) for name in names]
        labels = set(self.labels)
        for name in added:
            if name.label not in labels:
                raise InputError(
                    f"{self.name} has no label {name.label!r} for {name.text!r}, only {self.labels}"
                )
            if not isinstance(name.text, str) or not 0 < len(name.text.strip()) <= LONGEST_NAME:
                raise InputError(
                    f"a name must have 1 to {LONGEST_NAME} characters, but got {name.text!r:.60}"
                )
        self.learned.names = self.learned.names.extended(added, self.labels)

    def read_units(self, docs: list[Doc]) -> Units:
        """The Docs' units, once it is clear that they have the vectors and grammar of training."""
        # A sourced component keeps its old vocab, but reads the vectors of the Docs' own.
        vectors = docs[0].vocab.vectors
        if self.learned.vectors and not has_fingerprint(vectors, self.learned.vectors):
            trained_on = self.learned.vectors.split("-")[0]
            raise InputError(
                f"{self.name} was trained with other word vectors ({trained_on}) than this pipeline's "
                f"({vectors.shape[0]}x{vectors.shape[1]}). "
                "Take the vectors from the pipeline that it came from."
            )
        units = self.features.units(docs)
        if self.learned.dependency_labels:
            self._check_dependency_labels(units)
        return units

    def _check_dependency_labels(self, units: Units) -> None:
        strings = units.docs[0].vocab.strings
        found = {strings[key] for key in set(units.column(DEP).view(np.uint64).tolist())}
        for label in sorted(found.difference(self.learned.dependency_labels)):
            warnings.warn(
                f"{self.name} was trained on another tag set: it has never seen the dependency label "
                f"{label!r}. It is less accurate behind a parser other than its own.",
                stacklevel=1,
            )

    def predict(self, docs: Iterable[Doc], *, threshold: float | None = None) -> list[Prediction]:
        """Find the entities without touching the Docs. The default threshold is the component's."""
        docs = list(docs)
        threshold = self.cfg["threshold"] if threshold is None else threshold
        return self._decode_best(self.read_units(docs), threshold) if docs else []

    def predict_candidates(self, docs: list[Doc], floor: float) -> list[Prediction]:
        """Each Doc's possible entities, rivals included, whose uncalibrated probability reaches the floor."""
        return self._decode_likely(self.read_units(docs), floor) if docs else []

    def likely_entities(self, docs: list[Doc], floor: float) -> list[dict[Entity, float]]:
        """The entities alone of `predict_candidates`."""
        return [prediction.entities for prediction in self.predict_candidates(docs, floor)]

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, prediction in zip(docs, scores, strict=True):
            self.annotate(doc, prediction)

    def accepted(self, prediction: Prediction) -> dict[Entity, float]:
        """The entities that reach the threshold, with their calibrated scores."""
        scores = {entity: self.learned.calibration(raw) for entity, raw in prediction.entities.items()}
        return {entity: score for entity, score in scores.items() if score >= self.cfg["threshold"]}


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold is {threshold}, but must be from 0 to 1")
