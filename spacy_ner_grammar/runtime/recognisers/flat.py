"""Entities that do not overlap, from a CRF."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..arrays import Scores
from ..decoding.crf import CrfDecoder, Found
from ..decoding.evidence import favour_tags
from ..entities import Entity, entity_of, score_in
from ..gold import Gold, strict_scores
from ..spans import taken_spans, write_ents, write_group
from ..units import Units
from .base import Prediction, Recogniser

Decode = Callable[[np.ndarray, np.ndarray], Found]


class FlatRecogniser(Recogniser):
    """Its settings are `spans_key`, `threshold` and `overwrite`."""

    @property
    def crf(self) -> CrfDecoder:
        raise NotImplementedError

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        return self._decode(units, self.crf.best_entities)

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        return self._decode(units, partial(self.crf.likely_entities, floor=floor))

    def _given(self, units: Units) -> tuple[np.ndarray, list[tuple[int, int, int]]]:
        """The units that no earlier entity or blocked token has taken, and those entities with our labels.

        An entity with a label of ours keeps its tags, which informs its neighbours'. Others read as outside.
        """
        free = np.ones(len(units), dtype=bool)
        entities = []
        for index in units.docs_with_entities():
            doc = units.docs[index]
            for span in taken_spans(doc, overwrite=self.cfg["overwrite"]):
                taken = units.touching(index, span.start_char, span.end_char)
                free[taken] = False
                if taken and span.label_ in self.learned.labels:
                    entities.append((taken.start, taken.stop, self.learned.labels.index(span.label_)))
                    units.keep_together(taken)
        return free, entities

    def _decode(self, units: Units, decode: Decode) -> list[Prediction]:
        free, given = self._given(units)
        scores = self.run_network(units) if len(units) else Scores()
        predictions = self._empty_predictions(units, scores)
        if scores.emissions is None:
            return predictions
        if names := self.learned.names:
            favour_tags(scores.emissions, self.crf.scheme, names.find(units), names.weight)
        all_free = free.all()
        if not all_free:
            scores.emissions[~self.crf.scheme.allowed(free, given)] = -np.inf
        # The CRF takes a text whole, however many windows its emissions came from.
        edges = self.features.windowing.edges(units)
        found = decode(scores.emissions, edges[1:] - edges[:-1])
        if not len(found.starts):
            return predictions
        if not all_free:
            found = Found(*(column[free[found.starts]] for column in found))
        docs = units.doc_of(found.starts)
        columns = (
            docs,
            units.starts[found.starts],
            units.ends[found.stops - 1],
            found.labels,
            found.probabilities,
        )
        for doc, start, end, label, probability in zip(*(c.tolist() for c in columns), strict=True):
            predictions[doc].entities[Entity(((start, end),), self.learned.labels[label])] = probability
        return predictions

    def _empty_predictions(self, units: Units, scores: Scores[np.ndarray]) -> list[Prediction]:
        return [Prediction() for _ in units.docs]

    def annotate(self, doc: Doc, prediction: Prediction) -> None:
        key, overwrite = self.cfg["spans_key"], self.cfg["overwrite"]
        found: dict[tuple[int, int, str], tuple[Span, float]] = {}
        accepted = self.accepted(prediction).items() if prediction.entities else ()
        for entity, score in sorted(accepted, key=itemgetter(1), reverse=True):
            span = doc.char_span(entity.start, entity.end, entity.label, alignment_mode="expand")
            assert span is not None
            found.setdefault((span.start, span.end, entity.label), (span, score))
        scored = list(found.values())
        if not overwrite and key in doc.spans:
            # Entities kept from an earlier pipe with the same key keep their scores.
            earlier = [(span, score_in(doc.spans[key], span)) for span in doc.ents]
            scored += [(span, score) for span, score in earlier if score is not None]
        write_group(doc, key, scored)
        write_ents(doc, [span for span, _ in found.values()], overwrite=overwrite)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Strict scores under spaCy's keys: `ents_p`, `ents_r`, `ents_f` and `ents_per_type`."""
        pairs = []
        for example in examples:
            gold = Gold.read(example.reference, None)
            pairs.append((filter(gold.judges, map(entity_of, example.predicted.ents)), gold.entities))
        return strict_scores("ents", pairs)
