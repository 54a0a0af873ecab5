"""Nested, overlapping and discontinuous entities, from a grid of word pairs."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc
from spacy.training import Example

from ...errors import InputError
from ..arrays import Scores
from ..decoding.evidence import favour_cells
from ..decoding.paths import Path, decode_entities
from ..entities import Entity, discontinuous_key, read_entities
from ..gold import Gold, strict_scores
from ..spans import write_entities, write_ents
from ..units import Units
from .base import Narrow, Prediction, Recogniser

_LEAST_PROBABILITY = 0.01


def _likeliest_labels(scores: Scores[np.ndarray]) -> Scores[np.ndarray]:
    assert scores.types is not None
    labels = scores.types.argmax(axis=2)[..., None]
    return Scores(types=np.take_along_axis(scores.types, labels, axis=2), labels=labels, links=scores.links)


def _fragments(units: Units, path: Path) -> tuple[tuple[int, int], ...]:
    gaps = [(before, after) for before, after in pairwise(path) if after > before + 1]
    firsts = [path[0], *(after for _, after in gaps)]
    lasts = [*(before for before, _ in gaps), path[-1]]
    return tuple(
        (units.starts.item(first), units.ends.item(last)) for first, last in zip(firsts, lasts, strict=True)
    )


class NestedRecogniser(Recogniser):
    """Its settings are `spans_key`, `threshold`, `set_ents` and `overwrite`."""

    nested = True

    @property
    def key(self) -> str:
        return self.cfg["spans_key"]

    def _scores(self, units: Units, narrow: Narrow | None) -> Scores[np.ndarray]:
        if not len(units):
            return Scores()
        names = self.learned.names
        if not names:
            return self.run_network(units, narrow)
        scores = self.run_network(units)
        assert scores.types is not None and scores.links is not None
        favour_cells(scores.types, scores.links, names.find(units), names.weight)
        return narrow(scores) if narrow else scores

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        floor = max(self.learned.calibration.inverse(threshold), _LEAST_PROBABILITY)
        return self._decode(units, self._scores(units, _likeliest_labels), floor)

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        return self._decode(units, self._scores(units, None), floor)

    def _decode(self, units: Units, scores: Scores[np.ndarray], floor: float) -> list[Prediction]:
        predictions = [Prediction() for _ in units.docs]
        if scores.types is None or scores.links is None:
            return predictions
        labels = scores.labels
        if labels is None:
            labels = np.broadcast_to(np.arange(len(self.labels)), scores.types.shape)
        for i in range(labels.shape[2]):
            # Cells that cross a Doc's edge are empty, so all the Docs can be decoded as one.
            found = list(decode_entities(scores.types[..., i], labels[..., i], scores.links, floor=floor))
            docs = units.doc_of(np.array([path[0] for path, _, _ in found])).tolist()
            for doc, (path, label, probability) in zip(docs, found, strict=True):
                predictions[doc].entities[Entity(_fragments(units, path), self.learned.labels[label])] = (
                    probability
                )
        return predictions

    def annotate(self, doc: Doc, prediction: Prediction) -> None:
        whole = write_entities(doc, self.key, self.accepted(prediction))
        if self.cfg["set_ents"]:
            longest_first = sorted(whole, key=lambda pair: (-len(pair[0]), -pair[1]))
            write_ents(doc, [span for span, _ in longest_first], overwrite=self.cfg["overwrite"])

    def require_key(self, examples: list[Example]) -> None:
        """Refuse gold that has no entities where this component reads them."""
        keys = {key for example in examples for key, group in example.reference.spans.items() if group}
        if examples and not keys & {self.key, discontinuous_key(self.key)}:
            raise InputError(
                f"{self.name} reads gold from doc.spans[{self.key!r}], and the corpus has none there. "
                f"Keys with spans: {', '.join(map(repr, sorted(keys))) or 'none'}. Set spans_key, or "
                "rewrite the corpus with `ner-grammar convert`."
            )

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Strict scores under spaCy's keys, such as `spans_sc_f` and `spans_sc_discontinuous_f`."""
        examples = list(examples)
        if any(group for example in examples for group in example.reference.spans.values()):
            self.require_key(examples)
        whole, parted = [], []
        for example in examples:
            gold = Gold.read(example.reference, self.key)
            sides = list(filter(gold.judges, read_entities(example.predicted, self.key))), gold.entities
            whole.append([[entity for entity in side if len(entity.fragments) == 1] for side in sides])
            parted.append([[entity for entity in side if len(entity.fragments) > 1] for side in sides])
        scores: dict[str, Any] = {}
        for key, pairs in (self.key, whole), (discontinuous_key(self.key), parted):
            scores |= strict_scores(f"spans_{key}", [(found, wanted) for found, wanted in pairs])
        return scores
