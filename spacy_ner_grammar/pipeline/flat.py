"""What the two CRF components share."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..layers.crf import ConstrainedCRF, Found
from ..models.adapter import Job
from ..runtime.entities import Entity, entity_of
from ..runtime.spans import blocked_tokens, score_in, write_ents, write_group
from ..runtime.units import Rows, Units, first_rows
from .base import EntityPipe, Prediction
from .gold import Gold, strict_scores

SCORE_WEIGHTS = {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None}
_DECODE_UNITS = 20_000


class FlatPipe(EntityPipe):
    @property
    def _crf(self) -> ConstrainedCRF:
        crf = self.model.shim.network.crf
        assert isinstance(crf, ConstrainedCRF)
        return crf

    def _gold(self, reference: Doc) -> Gold:
        return Gold(reference, None)

    def _targets(self, units: Units, gold: Gold) -> Rows:
        unknown, entities = np.zeros(len(units), dtype=bool), []
        for start, end in gold.unknown:
            unknown[units.touching(start, end)] = True
        for entity in gold.entities:
            if found := units.exactly(entity.start, entity.end):
                entities.append((found.start, found.stop, self._label_index(entity.label)))
                units.keep_together(found.start, found.stop)
            else:
                unknown[units.touching(entity.start, entity.end)] = True
        return {"allowed": self._crf.scheme.allowed(unknown, entities)}

    def _constraints(self, units: Units) -> tuple[np.ndarray, set[tuple[int, int]]]:
        """The tags that the Doc's entities and blocked tokens leave open, and where those entities lie.

        An entity with a label of ours keeps its tags, which informs its neighbours'. Others read as outside.
        """
        doc, free, entities = units.doc, np.ones(len(units), dtype=bool), []
        earlier = () if self.cfg["overwrite"] else doc.ents
        for span in [*earlier, *(doc[i : i + 1] for i in blocked_tokens(doc))]:
            found = units.touching(span.start_char, span.end_char)
            free[found] = False
            if found and span.label_ in self._learned.labels:
                entities.append((found.start, found.stop, self._label_index(span.label_)))
                units.keep_together(found.start, found.stop)
        return self._crf.scheme.allowed(free, entities), {(start, end) for start, end, _ in entities}

    def _predict(self, docs: list[Units], threshold: float) -> list[Prediction]:
        return self._decode(docs, self._crf.best_entities)

    def _predict_all(self, docs: list[Units], floor: float) -> list[Prediction]:
        return self._decode(docs, partial(self._crf.likely_entities, floor=floor))

    def _decode(
        self, docs: list[Units], decode: Callable[[np.ndarray, np.ndarray], Found]
    ) -> list[Prediction]:
        constraints = {i: self._constraints(units) for i, units in enumerate(docs) if units.had_entities}
        outputs, firsts = self.model.predict(Job(docs)), first_rows(docs)
        predictions = [
            Prediction({}, units, {name: array[first:stop] for name, array in outputs.items()})
            for units, (first, stop) in zip(docs, pairwise(firsts), strict=True)
        ]
        for i, (allowed, _) in constraints.items() if outputs else ():
            predictions[i].outputs["emissions"][~allowed] = -np.inf
        # The CRF takes a sentence whole, however many windows its emissions came from.
        breaks = [0, *(firsts[i] + end for i, units in enumerate(docs) for _, end in units.sentences())]
        done = 0
        while done < len(breaks) - 1:
            edges = breaks[done : bisect_left(breaks, breaks[done] + _DECODE_UNITS) + 1]
            done += len(edges) - 1
            emissions = outputs["emissions"][edges[0] : edges[-1]]
            for start, end, label, probability in decode(emissions, np.diff(edges)):
                i = bisect_right(firsts, edges[0] + start) - 1
                start, end = edges[0] + start - firsts[i], edges[0] + end - firsts[i]
                if i not in constraints or (start, end) not in constraints[i][1]:
                    entity = Entity((docs[i].offsets(start, end - 1),), self._learned.labels[label])
                    predictions[i].entities[entity] = probability
        return predictions

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, prediction in zip(docs, scores, strict=True):
            self._annotate(doc, prediction)

    def _annotate(self, doc: Doc, prediction: Prediction) -> None:
        key, overwrite = self.cfg["spans_key"], self.cfg["overwrite"]
        found: dict[tuple[int, int, str], tuple[Span, float]] = {}
        for entity, score in sorted(self._accepted(prediction).items(), key=lambda item: -item[1]):
            span = doc.char_span(entity.start, entity.end, entity.label, alignment_mode="expand")
            assert span is not None
            found.setdefault((span.start, span.end, entity.label), (span, score))
        scored = list(found.values())
        if key in doc.spans and not overwrite:
            # Entities kept from an earlier pipe with the same key keep their scores.
            earlier = [(span, score_in(doc.spans[key], span)) for span in doc.ents]
            scored += [(span, score) for span, score in earlier if score is not None]
        write_group(doc, key, scored)
        write_ents(doc, [span for span, _ in found.values()], overwrite=overwrite)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        pairs = []
        for eg in examples:
            gold = self._gold(eg.reference)
            pairs.append((filter(gold.judges, map(entity_of, eg.predicted.ents)), gold.entities))
        return strict_scores("ents", pairs)
