"""A loaded pipeline that turns texts into spans: the part that every way of running shares."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import Lemmatizer
from spacy.tokens import Doc, SpanGroup

from ..errors import InputError
from ..pipeline.loading import load_pipeline
from ..runtime.entities import Entity, output_key, read_entities

# The first words seen stay in the vocabulary, where the tokenizer can cache them. They are the common ones.
KEPT_WORDS = 20_000
SCORE_DIGITS = 4


class Predictor:
    def __init__(self, model: str | Path, *, spans_key: str | None, min_score: float, batch_size: int):
        try:
            self._nlp = load_pipeline(model)
            # A pipeline that fails on everything should stop the job, not reject every record.
            groups = list(self._nlp("A first text.").spans)
        except InputError as error:
            if "[E002]" in str(error):
                raise InputError(f"{error}\nGive the file that defines the component to --code.") from error
            raise
        except Exception as error:
            raise InputError(f"the pipeline does not run: {error}", model) from error
        self._keys = [None if spans_key == "ents" else spans_key] if spans_key else _entity_keys(self._nlp)
        # Not an error, because a component may create its group only when it finds something.
        if spans_key and spans_key not in ("ents", *groups):
            logging.getLogger(__name__).warning(
                "Warning: on a trial text the pipeline wrote no span group %r, only %s.", spans_key, groups
            )
        self._min_score = min_score
        self._batch_size = batch_size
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

    def docs(self, texts: Sequence[str]) -> list[Doc]:
        # Empty texts go around the pipeline: a batch of nothing else crashes a transformer's listener.
        docs = iter(self._nlp.pipe(filter(None, texts), batch_size=self._batch_size))
        return [_without_activations(next(docs)) if text else Doc(self._nlp.vocab) for text in texts]

    def spans(self, doc: Doc) -> list[dict[str, Any]]:
        """The entities that reach the minimum score, in text order. The others also leave the Doc."""
        scores: dict[Entity, float | None] = {}
        for key in self._keys:
            scores = read_entities(doc, key) | scores
        if self._min_score:
            self._drop_unsure(doc, scores)
        spans = []
        for entity in sorted(scores, key=lambda entity: (entity.start, -entity.end, entity)):
            score = scores[entity]
            if self._is_sure(score):
                score = None if score is None else round(float(score), SCORE_DIGITS)
                span = {"start": entity.start, "end": entity.end, "label": entity.label, "score": score}
                if len(entity.fragments) > 1:
                    span["fragments"] = [list(fragment) for fragment in entity.fragments]
                spans.append(span)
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
