"""What the two CRF components share."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..architectures.adapter import Job
from ..architectures.units import Rows, Units
from ..layers.crf import ConstrainedCRF
from .base import EntityPipe, Prediction
from .entities import Entity, entity_of
from .gold import Gold, strict_scores
from .spans import blocked_tokens, score_in, write_ents, write_group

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
        allowed, given = zip(*map(self._constraints, docs), strict=True) if docs else ((), ())
        outputs = self.model.predict(Job(docs))
        predictions = [Prediction({}, units, rows) for units, rows in zip(docs, outputs, strict=True)]

        def decode(sentences: list[tuple[int, int, int]]) -> None:
            lengths = [end - start for _, start, end in sentences]
            firsts = list(accumulate(lengths, initial=0))
            for first, stop, label, probability in self._crf.best_entities(
                np.concatenate([outputs[i]["emissions"][start:end] for i, start, end in sentences]),
                np.array(lengths),
                np.concatenate([allowed[i][start:end] for i, start, end in sentences]),
            ):
                index = bisect_right(firsts, first) - 1
                i, shift = sentences[index][0], sentences[index][1] - firsts[index]
                if (first + shift, stop + shift) not in given[i]:
                    offsets = docs[i].offsets(first + shift, stop + shift - 1)
                    predictions[i].entities[Entity((offsets,), self._learned.labels[label])] = probability

        # The CRF takes a sentence whole, however many windows its emissions came from.
        pending, n_units = [], 0
        for i, units in enumerate(docs):
            for start, end in units.sentences():
                pending.append((i, start, end))
                if (n_units := n_units + end - start) >= _DECODE_UNITS:
                    decode(pending)
                    pending, n_units = [], 0
        if pending:
            decode(pending)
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
