"""A loaded model that turns records into spans: the part that every way of running shares."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from spacy.pipeline import Lemmatizer
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import import_file, minibatch

from ..errors import InputError
from ..formats.collection import TextRecord, free_name
from ..formats.labels import LabelMap, parse_labels
from ..formats.outputs.base import Annotated, fragments_of
from ..runtime.candidates import LEAST_PROBABILITY, as_json
from ..runtime.entities import Entity, discontinuous_key, entity_of, read_entities, write_group
from .options import AnnotationOptions, takes_options
from .redaction import redact
from .teachers import Teacher, load_teacher
from .teachers.candidates import entity_keys, read_ids, relabel_candidates, teacher_candidates
from .teachers.ensemble import pipelines_in
from .teachers.loading import language_models

if TYPE_CHECKING:
    import pyarrow as pa

# The first words seen stay in the vocabulary, where the tokenizer can cache them. They are the common ones.
KEPT_WORDS = 100_000
SCORE_DIGITS = 4

Spans = list[dict[str, Any]]


class Predictor:
    """Runs a model with the options of `annotate`."""

    def __init__(self, model: Teacher, options: AnnotationOptions) -> None:
        if options.code:
            try:
                import_file("python_code", options.code)
            except Exception as error:
                raise InputError(f"importing it failed: {error!r}", options.code) from error
        try:
            self._nlp = load_teacher(model, lang=options.lang, gpu_id=options.gpu_id)
            paid = language_models(self._nlp)
            # A pipeline that fails on everything should stop the job, not reject every record.
            groups = list(self._nlp("" if paid else "A first text.").spans)
        except InputError as error:
            if "[E002]" in str(error):
                raise InputError(f"{error}\nGive the file that defines the component to --code.") from error
            raise
        except Exception as error:
            raise InputError(f"the model does not run: {error}") from error
        for language_model in paid:
            language_model.has_asked_ahead = True
        key = options.spans_key
        self._keys = [None if key == "ents" else key] if key else entity_keys(self._nlp)
        self._options = options
        self._labels = parse_labels(options.labels)
        if key and key not in ("ents", *groups):
            self._suspect(f"on a trial text the pipeline wrote no span group {key!r}, only {groups}")
        known = {label for labels in self._nlp.pipe_labels.values() for label in labels}
        if known and (unknown := self._labels.unused(known)):
            self._suspect(f"--labels lists {', '.join(unknown)}, which the model does not know")
        self._vocab_limits = [(nlp, len(nlp.vocab) + KEPT_WORDS) for nlp in pipelines_in(self._nlp)]

    def _suspect(self, problem: str) -> None:
        """Report a likely typing mistake. It is not certain, as a custom component may declare nothing."""
        if self._options.redact:
            raise InputError(f"{problem}, so names would go unredacted.")
        logging.getLogger(__name__).warning("Warning: %s.", problem)

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Free the words first seen in the block when it ends. Its Docs must not be used after it."""
        with ExitStack() as zones:
            for nlp, limit in self._vocab_limits:
                if len(nlp.vocab) >= limit:
                    zones.enter_context(nlp.memory_zone())
                    for _, pipe in nlp.pipeline:
                        if isinstance(pipe, Lemmatizer):
                            zones.callback(pipe.cache.clear)
            yield

    def annotate(self, records: Sequence[TextRecord]) -> list[Annotated]:
        """Each record with its spans and its Doc, as the writers take them."""
        found = self.find([record.text for record in records])
        rows = [Annotated(record, spans, doc) for record, (doc, spans) in zip(records, found, strict=True)]
        if self._options.redact:
            return [redact(row, self._nlp, are_candidates=self._options.candidates) for row in rows]
        return rows

    def find(self, texts: Sequence[str]) -> list[tuple[Doc, Spans]]:
        """Each text's Doc, and its entities or its candidates as they are written."""
        if not self._options.candidates:
            return [(doc, self._spans(text, doc)) for text, doc in zip(texts, self._docs(texts), strict=True)]
        key, floor = self._options.spans_key, self._options.min_score or LEAST_PROBABILITY
        return [
            (_without_activations(doc), self._as_json(relabel_candidates(found, self._labels)))
            for batch in minibatch(texts, self._options.batch_size)
            for doc, found in teacher_candidates(self._nlp, batch, spans_key=key, floor=floor)
        ]

    def _docs(self, texts: Sequence[str]) -> list[Doc]:
        # Empty texts go around the pipeline: a batch of nothing else crashes a transformer's listener.
        docs = iter(self._nlp.pipe(filter(None, texts), batch_size=self._options.batch_size))
        return [_without_activations(next(docs)) if text else Doc(self._nlp.vocab) for text in texts]

    def _spans(self, text: str, doc: Doc) -> Spans:
        """The entities that reach the minimum score, with their text and ids. The others leave the Doc."""
        scores: dict[Entity, float | None] = {}
        for key in self._keys:
            scores = read_entities(doc, key) | scores
        ids = {self._labels.entity(entity): id_ for entity, id_ in read_ids(doc, self._keys).items()}
        if self._options.min_score:
            self._drop_unsure(doc, scores)
        if self._labels:
            scores = self._labels.entities(scores)
            _relabel_doc(doc, self._keys, self._labels)
        spans = self._as_json(scores)
        for span in spans:
            fragments = fragments_of(span)
            span["text"] = " … ".join(text[start:end] for start, end in fragments)
            if found := ids.get(Entity(tuple((start, end) for start, end in fragments), span["label"])):
                span["id"] = found
        return spans

    def _as_json(self, scores: Mapping[Entity, float | None]) -> Spans:
        """The entities that reach the minimum score, in text order, with outer ones before inner ones."""
        spans = []
        for entity in sorted(scores, key=lambda entity: (entity.start, -entity.end, entity)):
            score = scores[entity]
            if self._is_sure(score):
                spans.append(as_json(entity, None if score is None else round(float(score), SCORE_DIGITS)))
        return spans

    def _is_sure(self, score: float | None) -> bool:
        return score is None or round(float(score), SCORE_DIGITS) >= self._options.min_score

    def _drop_unsure(self, doc: Doc, scores: dict[Entity, float | None]) -> None:
        if unsure := [span for span in doc.ents if not self._is_sure(scores.get(entity_of(span)))]:
            doc.set_ents([], outside=unsure, default="unmodified")
        for key, group in list(doc.spans.items()):
            old = group.attrs.get("scores")
            if old is not None and len(old) == len(group):
                # A new group, because `del group[i]` removes the wrong span and corrupts memory at 0.
                kept = [i for i, score in enumerate(old) if self._is_sure(score)]
                attrs = {**group.attrs, "scores": [float(old[i]) for i in kept]}
                doc.spans[key] = SpanGroup(doc, name=group.name, attrs=attrs, spans=[group[i] for i in kept])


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


def _without_activations(doc: Doc) -> Doc:
    """A transformer leaves kilobytes a token on each Doc, which no output needs."""
    doc.user_data.pop(("._.", "trf_data", None, None), None)  # type: ignore[call-overload]
    return doc


class Annotator:
    """Adds a `spans` column to Arrow tables; made for `ray.data.Dataset.map_batches`.

    `model` is anything that `load_teacher` takes. The other arguments are those of `ner-grammar annotate`.
    """

    @takes_options("text_field", "labels", "lang", "min_score", "spans_key", "batch_size")
    def __init__(self, model: Teacher, **options: Any) -> None:
        settings = AnnotationOptions(**options)
        self._text_field = settings.text_field
        self._predictor = Predictor(model, settings)

    def __call__(self, table: "pa.Table") -> "pa.Table":
        """A row whose text is null gets null spans."""
        import pyarrow as pa

        from ..formats.outputs.parquet import SPANS

        names = table.column_names
        if self._text_field not in names:
            raise InputError(f"no column {self._text_field!r}. The columns are {names}.")
        texts = table[self._text_field].to_pylist()
        with self._predictor.forgetting():
            found = iter(self._predictor.find([text for text in texts if text is not None]))
            spans = [None if text is None else next(found)[1] for text in texts]
        table = table.rename_columns([free_name(name, names) if name == "spans" else name for name in names])
        return table.append_column("spans", pa.array(spans, SPANS))
