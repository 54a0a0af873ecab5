"""`select()`: choosing the texts that a person should annotate next."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.util import minibatch

from ...errors import InputError, check_choice
from ...files import replacing
from ...formats import read_docs
from ...formats.labels import Labels, parse_labels
from ...formats.outputs.base import Annotated, Writer
from ...formats.outputs.doccano import DoccanoWriter
from ...formats.outputs.jsonl import JsonlWriter
from ...formats.outputs.label_studio import LabelStudioWriter
from ...formats.texts.collection import Texts, open_texts
from ...formats.texts.files import suffix_of
from ...formats.texts.kinds import InputFormat
from ...formats.texts.passages import cut_passages, sentence_starts, split_words
from ...formats.texts.records import TextRecord, with_field
from ...pipeline.loading import gold_beside
from ...progress import progress_bar
from ...runtime.doubt import doubt
from ..options import BATCH_SIZE, AnnotationOptions
from ..predictor import Predictor, relabel_candidates
from ..teachers import Teacher, load_teacher
from ..teachers.candidates import find_candidates
from .greedy import Offer, best_first
from .repeats import Repeats, plain_words

TOOLS = {"label-studio": ".json", "prodigy": ".jsonl", "doccano": ".jsonl"}
# Variety is sought among this many of the most doubted passages, for each one that is wanted.
_SHORTLIST = 20
# So that among texts with no doubt, those with different names are still preferred.
_LEAST_WORTH = 1e-6


class Selected(NamedTuple):
    """A passage, where it is from, the model's doubt, and its entities as `annotate` gives them."""

    text: str
    file: str
    line: int
    doubt: float
    spans: list[dict[str, Any]]


@dataclass(frozen=True)
class Selection:
    """The chosen passages, best first, out of `n_read`. `n_skipped` more were labelled already or repeats."""

    passages: list[Selected]
    n_read: int
    n_skipped: int

    def __str__(self) -> str:
        n_words = sum(len(split_words(passage.text)) for passage in self.passages)
        summary = (
            f"Chose {len(self.passages):,} of {self.n_read:,} passages ({n_words:,} words), "
            f"after skipping {self.n_skipped:,} that were labelled already or repeats."
        )
        if self.passages and not any(passage.doubt for passage in self.passages):
            summary += "\nThe model shows no doubt, so they were chosen only for different names."
        return summary


class _Scored(NamedTuple):
    """`by_name` is the doubt that falls on each candidate's words."""

    record: TextRecord
    doubt: float
    by_name: dict[str, float]


def _sentences(text: str) -> list[tuple[str, ...]]:
    edges = [*sentence_starts(text), len(text)]
    return [plain_words(split_words(text[start:end])) for start, end in pairwise(edges)]


class _NewPassages:
    """The passages of some records, less repeats and those of which most sentences are labelled."""

    def __init__(self, records: Iterable[TextRecord], labelled: Sequence[str]) -> None:
        self._records = records
        self._repeats = Repeats(labelled)
        self._labelled = {hash(words) for text in labelled for words in _sentences(text)}
        self.n_read = self.n_skipped = 0

    def _is_labelled(self, text: str) -> bool:
        sentences = _sentences(text)
        n_labelled = sum(len(words) for words in sentences if hash(words) in self._labelled)
        return 2 * n_labelled > sum(map(len, sentences))

    def __iter__(self) -> Iterator[TextRecord]:
        for record in self._records:
            for start, end in cut_passages(record.text):
                text = record.text[start:end]
                if self._is_labelled(text) or not self._repeats.admit(split_words(text)):
                    self.n_skipped += 1
                    continue
                self.n_read += 1
                others = {name: value for name, value in record.fields.items() if name != record.text_field}
                if text != record.text:
                    others = with_field(others, "offset", start)
                yield record._replace(fields=with_field(others, "text", text), text_field="text")


def _score(nlp: Language, records: Iterable[TextRecord], labels: Labels) -> Iterator[_Scored]:
    for batch in minibatch(progress_bar("Reading", " passages", records), BATCH_SIZE):
        found = find_candidates(nlp, [record.text for record in batch])
        for record, (doc, candidates) in zip(batch, found, strict=True):
            candidates = relabel_candidates(candidates, parse_labels(labels))
            by_name: dict[str, float] = {}
            for entity, probability in candidates.items():
                name = record.text[entity.start : entity.end].casefold()
                by_name[name] = by_name.get(name, _LEAST_WORTH) + doubt([probability], len(doc))
            yield _Scored(record, doubt(candidates.values(), len(doc)), by_name)


def _varied(shortlist: list[_Scored], n: int) -> list[_Scored]:
    """The most doubted first, with a name's doubt counting for less each time that it has been chosen."""
    numbers: dict[str, int] = {}
    offers = []
    for scored in shortlist:
        features = [numbers.setdefault(name, len(numbers)) for name in scored.by_name]
        offers.append(Offer(np.array(features, dtype=int), np.array(list(scored.by_name.values()))))
    order = best_first(offers, np.ones(len(numbers)))
    return [shortlist[i] for _, i in zip(range(n), order, strict=False)]


def _writer(output: Path, tool: str | None, overwrite: bool) -> Writer:
    tool = tool or ("label-studio" if suffix_of(output) == ".json" else "prodigy")
    check_choice("--tool", tool, tuple(TOOLS))
    if output.suffix.lower() != TOOLS[tool]:
        raise InputError(
            "name a .json file for Label Studio, or a .jsonl file for Prodigy or doccano", output
        )
    if output.exists() and not overwrite:
        raise InputError("already exists. Pass --overwrite to replace it.", output)
    if tool == "label-studio":
        return LabelStudioWriter("ner-grammar select")
    return DoccanoWriter() if tool == "doccano" else JsonlWriter()


def _labelled_texts(nlp: Language, skip: Iterable[str | Path]) -> list[str]:
    """The texts of those files, and of the corpus that `train` left beside the model."""
    own = gold_beside(nlp.path) if nlp.path else []
    return [doc.text for path in [*own, *skip] for doc in read_docs(Path(path), nlp)[0]]


def select(
    model: Teacher,
    texts: Texts,
    output: str | Path | None = None,
    *,
    n: int = 200,
    skip: str | Path | Iterable[str | Path] = (),
    tool: str | None = None,
    labels: Labels = None,
    lang: str | None = None,
    text_field: str = "text",
    input_format: str | None = None,
    overwrite: bool = False,
) -> Selection:
    """Choose `n` varied passages that the model is unsure of, with its entities, for a person to correct.

    model: anything that `annotate` runs.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    output: a file for the annotation `tool`: "label-studio" (.json), "prodigy" or "doccano" (.jsonl).
    skip: annotated files, whose texts are left out, as are those that the model was trained on.
    """
    if n < 1:
        raise InputError(f"--n is {n}, but must be 1 or more")
    skip = [skip] if isinstance(skip, str | Path) else list(skip)
    inputs = [*skip, texts] if isinstance(texts, str | Path) else skip
    if output and any(Path(path).resolve() == Path(output).resolve() for path in inputs):
        raise InputError("the output would replace an input; choose another name.", output)
    writer = _writer(Path(output), tool, overwrite) if output else None
    with open_texts(texts, text_field, InputFormat(input_format) if input_format else None) as collection:
        nlp = load_teacher(model, lang=lang)
        passages = _NewPassages(collection.records(), _labelled_texts(nlp, skip))
        scored = _score(nlp, passages, labels)
        shortlist = heapq.nlargest(_SHORTLIST * n, scored, key=lambda item: sum(item.by_name.values()))
    if not shortlist:
        raise InputError(f"there is no text to choose from, beyond {passages.n_skipped:,} passages skipped")
    chosen = _varied(shortlist, n)
    predictor = Predictor(nlp, AnnotationOptions(labels=str(parse_labels(labels)) or None))
    found = predictor.annotate([item.record.text for item in chosen])
    rows = [Annotated(item.record, spans, doc) for item, (doc, spans) in zip(chosen, found, strict=True)]
    if output and writer:
        with replacing(Path(output)) as temporary:
            writer.join(lambda: iter([writer.encode(rows)]), temporary)
    selected = [
        Selected(record.text, record.file, record.line, item.doubt, spans)
        for item, (record, spans, _) in zip(chosen, rows, strict=True)
    ]
    return Selection(selected, passages.n_read, passages.n_skipped)
