"""A loaded pipeline that turns texts into spans: the part that every way of running shares."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import Lemmatizer
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

from ..errors import InputError
from ..formats.labels import LabelMap, parse_labels
from ..runtime.candidates import LEAST_PROBABILITY, Candidates, as_json
from ..runtime.entities import Entity, discontinuous_key, output_key, read_entities
from ..runtime.spans import write_group
from .options import AnnotationOptions
from .teachers import Teacher, load_teacher
from .teachers.candidates import find_candidates

# The first words seen stay in the vocabulary, where the tokenizer can cache them. They are the common ones.
KEPT_WORDS = 100_000
SCORE_DIGITS = 4

Spans = list[dict[str, Any]]


class Predictor:
    """Runs a model with the options of `annotate`."""

    def __init__(self, model: Teacher, options: AnnotationOptions, gpu_id: int = -1) -> None:
        spans_key = options.spans_key
        try:
            self._nlp = load_teacher(model, lang=options.lang, gpu_id=gpu_id)
            # A pipeline that fails on everything should stop the job, not reject every record.
            groups = list(self._nlp("A first text.").spans)
        except InputError as error:
            if "[E002]" in str(error):
                raise InputError(f"{error}\nGive the file that defines the component to --code.") from error
            raise
        except Exception as error:
            raise InputError(
                f"the pipeline does not run: {error}", model if isinstance(model, str | Path) else None
            ) from error
        self._keys = [None if spans_key == "ents" else spans_key] if spans_key else _entity_keys(self._nlp)
        # Not an error, because a component may create its group only when it finds something.
        if spans_key and spans_key not in ("ents", *groups):
            logging.getLogger(__name__).warning(
                "Warning: on a trial text the pipeline wrote no span group %r, only %s.", spans_key, groups
            )
        self._options = options
        self._min_score = options.min_score
        self._batch_size = options.batch_size
        self._labels = parse_labels(options.labels)
        self._vocab_limit = len(self._nlp.vocab) + KEPT_WORDS

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Free the words first seen in the block when it ends. Its Docs must not be used after it."""
        if len(self._nlp.vocab) < self._vocab_limit:
            yield
            return
        with self._nlp.memory_zone():
            try:
                yield
            finally:
                for _, pipe in self._nlp.pipeline:
                    if isinstance(pipe, Lemmatizer):
                        pipe.cache.clear()

    def annotate(self, texts: Sequence[str]) -> list[tuple[Doc, Spans]]:
        """Each text's Doc, and its entities or its candidates as they are written."""
        if not self._options.candidates:
            return [(doc, self._spans(doc)) for doc in self._docs(texts)]
        results = []
        floor = self._min_score or LEAST_PROBABILITY
        for batch in minibatch(texts, self._batch_size):
            for doc, found in find_candidates(
                self._nlp, batch, spans_key=self._options.spans_key, floor=floor
            ):
                spans = self._written(relabel_candidates(found, self._labels))
                results.append((_without_activations(doc), spans))
        return results

    def _docs(self, texts: Sequence[str]) -> list[Doc]:
        # Empty texts go around the pipeline: a batch of nothing else crashes a transformer's listener.
        docs = iter(self._nlp.pipe(filter(None, texts), batch_size=self._batch_size))
        return [_without_activations(next(docs)) if text else Doc(self._nlp.vocab) for text in texts]

    def _spans(self, doc: Doc) -> Spans:
        """The entities that reach the minimum score, in text order. The others also leave the Doc."""
        scores: dict[Entity, float | None] = {}
        for key in self._keys:
            scores = read_entities(doc, key) | scores
        if self._min_score:
            self._drop_unsure(doc, scores)
        if self._labels:
            scores = self._labels.entities(scores)
            _relabel_doc(doc, self._keys, self._labels)
        return self._written(scores)

    def _written(self, scores: Mapping[Entity, float | None]) -> Spans:
        spans = []
        for entity in sorted(scores, key=lambda entity: (entity.start, -entity.end, entity)):
            score = scores[entity]
            if self._is_sure(score):
                score = None if score is None else round(float(score), SCORE_DIGITS)
                spans.append(as_json(entity, score))
        return spans

    def _is_sure(self, score: float | None) -> bool:
        return score is None or round(float(score), SCORE_DIGITS) >= self._min_score

    def _drop_unsure(self, doc: Doc, scores: dict[Entity, float | None]) -> None:
        unsure = [
            span
            for span in doc.ents
            if not self._is_sure(scores.get(Entity(((span.start_char, span.end_char),), span.label_)))
        ]
        if unsure:
            doc.set_ents([], outside=unsure, default="unmodified")
        for key, group in list(doc.spans.items()):
            old = group.attrs.get("scores")
            if old is not None and len(old) == len(group):
                # A new group, because `del group[i]` removes the wrong span and corrupts memory at 0.
                kept = [i for i, score in enumerate(old) if self._is_sure(score)]
                attrs = {**group.attrs, "scores": [float(old[i]) for i in kept]}
                doc.spans[key] = SpanGroup(doc, name=group.name, attrs=attrs, spans=[group[i] for i in kept])


def relabel_candidates(candidates: Candidates, labels: LabelMap) -> Candidates:
    """The candidates under their new labels. Rivals that become one add their probabilities."""
    merged: Candidates = {}
    for entity, probability in candidates.items():
        renamed = labels.entity(entity)
        if renamed:
            merged[renamed] = min(1.0, merged.get(renamed, 0.0) + probability)
    return merged


def _relabel_doc(doc: Doc, keys: list[str | None], labels: LabelMap) -> None:
    """Rename the entities on the Doc itself, for the output that stores it."""

    def renamed(span: Span) -> Span:
        label = labels.label(span.label_) or ""
        return Span(doc, span.start, span.end, label, kb_id=span.kb_id, span_id=span.id)

    doc.set_ents([renamed(span) for span in doc.ents if labels.label(span.label_)], default="outside")
    named = {name for key in keys if key for name in (key, discontinuous_key(key))}
    for key, group in list(doc.spans.items()):
        kept = [i for i, span in enumerate(group) if labels.label(span.label_)]
        scores = group.attrs.get("scores")
        if scores is not None and len(scores) == len(group):
            write_group(doc, key, [(renamed(group[i]), float(scores[i])) for i in kept])
        elif key in named:
            doc.spans[key] = [renamed(group[i]) for i in kept]


def _entity_keys(nlp: Language) -> list[str | None]:
    """Where the pipeline's predictor leaves entities, then where its span rulers do."""
    rulers = [
        nlp.get_pipe_config(name)
        for name in nlp.pipe_names
        if nlp.get_pipe_meta(name).factory == "span_ruler"
    ]
    keys = [config["spans_key"] for config in rulers if config["spans_key"] and not config["annotate_ents"]]
    return [output_key(nlp), *keys]


def _without_activations(doc: Doc) -> Doc:
    """A transformer leaves kilobytes a token on each Doc, which no output needs."""
    doc.user_data.pop(("._.", "trf_data", None, None), None)  # type: ignore[call-overload]
    return doc
