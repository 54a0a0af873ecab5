"""`select()`: the passages that a person should annotate next, by uncertainty sampling.

A person pays for each task as well as for each word in it, so a passage is worth the model's uncertainty
about it for that cost. The modules that need spaCy are imported once the arguments have been checked.
"""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...files import check_outputs
from ...formats import read_docs
from ...formats.collection import TextRecord, Texts, open_texts, with_field
from ...formats.labels import parse_labels
from ...formats.outputs.tasks import choose_tool, write_tasks
from ...formats.passages import cut_passages, sentence_starts, split_words
from ...progress import progress_bar
from ..options import SELECT_OPTIONS, AnnotationOptions, takes_options
from ..teachers.loading import (
    Teacher,
    ask_ahead,
    check_teachers,
    describe_teacher,
    find_teachers,
    is_pipeline,
    load_teacher,
)
from .diversity import Offer, Repeats, best_first, plain_words

if TYPE_CHECKING:
    from spacy.language import Language

TASK_WORDS = 20
"""Opening, judging and submitting a task is taken to cost as much as reading this many words."""
# A scrap has under this share of the median passage's words. No passage of _FULL_WORDS or more is one.
_SCRAP_SHARE, _FULL_WORDS = 1 / 3, 10
_WEB_ADDRESS = re.compile(r"(?:https?://|www\.)\S+")
# Variety is sought among this many of the most uncertain passages, for each one that is wanted.
_SHORTLIST = 20
# So that among texts with no uncertainty, those with different names are still preferred.
_LEAST_WORTH = 1e-6


class Selected(NamedTuple):
    """A passage, where it is from, the uncertainty for each token, and the entities that `annotate` gives."""

    text: str
    file: str
    line: int
    uncertainty: float
    spans: list[dict[str, Any]]

    @property
    def doubt(self) -> float:
        """Another name for `uncertainty`."""
        return self.uncertainty


@dataclass(frozen=True)
class Selection:
    """The chosen passages, best first, out of `n_read`. `n_skipped` more were labelled already or repeats.

    `lacks_corpus` is true if the model's training text could not be found, and nothing else was skipped.
    """

    passages: list[Selected]
    n_read: int
    n_skipped: int
    lacks_corpus: bool = False

    def __str__(self) -> str:
        n_words = sum(len(split_words(passage.text)) for passage in self.passages)
        lines = [
            f"Chose {len(self.passages):,} of {self.n_read:,} passages ({n_words:,} words), "
            f"after skipping {self.n_skipped:,} that were labelled already or repeats."
        ]
        if not any(passage.uncertainty for passage in self.passages):
            lines.append("The model shows no uncertainty, so they were chosen only for different names.")
        if self.lacks_corpus:
            lines.append(
                "The corpus that the model was trained on was not found, so some of them may be labelled "
                "already. Give your annotations to --skip to leave those out."
            )
        return "\n".join(lines)


@takes_options(*SELECT_OPTIONS)
def select(
    model: Teacher,
    texts: Texts,
    output: str | Path | None = None,
    *,
    n: int = 200,
    skip: str | Path | Iterable[str | Path] = (),
    tool: str | None = None,
    **options: Any,
) -> Selection:
    """Choose `n` varied passages that the model is unsure of, with its entities, for a person to correct.

    model: anything that `annotate` runs.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    output: a file for the annotation `tool`: "label-studio" (.json), "prodigy" or "doccano" (.jsonl).
    skip: annotated files, whose texts are left out, as are those that the model was trained on.
    """
    settings = AnnotationOptions(**options)
    if n < 1:
        raise InputError(f"--n is {n}, but must be 1 or more")
    skipped = [Path(path) for path in ([skip] if isinstance(skip, str | Path) else skip)]
    if missing := [path for path in skipped if not path.exists()]:
        raise InputError("no such file or folder, for --skip", missing[0])
    if isinstance(model, str | Path | Sequence):
        model = members = find_teachers(model)
    else:
        members = [model.path] if model.path else []
    source = Path(texts) if isinstance(texts, str | Path) else None
    if output:
        check_outputs([Path(output)], [source, *skipped, *members])
        tool = choose_tool(Path(output), tool)
        if Path(output).exists() and not settings.overwrite:
            raise InputError("already exists. Pass --overwrite to replace it.", output)

    check_teachers(members)
    with open_texts(texts, settings.text_field, settings.input_format) as collection:
        fewest_words = _fewest_words(collection.records())
        nlp = load_teacher(model, lang=settings.lang)
        corpora = [_corpus_of(member) for member in members if is_pipeline(member)]
        annotated = dict.fromkeys([*(file for files in corpora for file in files or ()), *skipped])
        labelled = [doc.text for path in annotated for doc in read_docs(path, nlp)[0]]
        ask_ahead(nlp, lambda: (record.text for record in _NewPassages(collection.records(), labelled)))
        passages = _NewPassages(collection.records(), labelled)
        scored = _score(nlp, passages, settings, fewest_words)
        shortlist = heapq.nlargest(_SHORTLIST * n, scored, key=_Scored.rank)
    if not shortlist:
        raise InputError(f"there is no text to choose from, beyond {passages.n_skipped:,} passages skipped")
    chosen = _varied(shortlist, n)

    from ..predictor import Predictor

    rows = Predictor(nlp, settings).annotate([item.record for item in chosen])
    if output:
        write_tasks(rows, Path(output), tool, "ner-grammar select")
    selected = [
        Selected(record.text, record.file, record.line, item.uncertainty, spans)
        for item, (record, spans, _) in zip(chosen, rows, strict=True)
    ]
    return Selection(selected, passages.n_read, passages.n_skipped, None in corpora and not skipped)


def _corpus_of(pipeline: Path) -> list[Path] | None:
    """The labelled files that a pipeline was made from, or None if it is ours and they are lost."""
    from ...pipeline.provenance import read_provenance

    provenance = read_provenance(pipeline)
    if provenance.train is None:
        return None if provenance.is_gold and describe_teacher(pipeline).component else []
    # Without gold, the corpus holds a teacher's labels, which no person has seen.
    return [file for file in (provenance.train, provenance.dev) if file and provenance.is_gold]


def _n_plain_words(text: str) -> int:
    """The number of words, apart from punctuation and web addresses."""
    return len(plain_words(split_words(_WEB_ADDRESS.sub(" ", text))))


def _fewest_words(records: Iterable[TextRecord]) -> float:
    """The length below which a passage is a scrap. It is lower where all texts are short, as titles are."""
    lengths = np.fromiter(filter(None, (_n_plain_words(record.text) for record in records)), dtype=int)
    return min(_SCRAP_SHARE * float(np.median(lengths)), _FULL_WORDS) if len(lengths) else 0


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


class _Scored(NamedTuple):
    """`worth_by_name` is the uncertainty that falls on each candidate's words, for the passage's cost."""

    record: TextRecord
    uncertainty: float
    worth_by_name: dict[str, float]
    is_scrap: bool

    def rank(self) -> tuple[bool, float]:
        return not self.is_scrap, sum(self.worth_by_name.values())


def _score(
    nlp: "Language", records: Iterable[TextRecord], options: AnnotationOptions, fewest_words: float
) -> Iterator[_Scored]:
    from spacy.util import minibatch

    from ...runtime.candidates import uncertainty
    from ..teachers.candidates import relabel_candidates, teacher_candidates

    labels = parse_labels(options.labels)
    for batch in minibatch(progress_bar("Reading", " passages", records), options.batch_size):
        found = teacher_candidates(nlp, [record.text for record in batch])
        for record, (doc, candidates) in zip(batch, found, strict=True):
            candidates = relabel_candidates(candidates, labels)
            worth: dict[str, float] = {}
            for entity, probability in candidates.items():
                name = record.text[entity.start : entity.end].casefold()
                worth[name] = worth.get(name, _LEAST_WORTH) + uncertainty(
                    [probability], len(doc) + TASK_WORDS
                )
            is_scrap = _n_plain_words(record.text) < fewest_words
            yield _Scored(record, uncertainty(candidates.values(), len(doc)), worth, is_scrap)


def _varied(shortlist: list[_Scored], n: int) -> list[_Scored]:
    """The best first, with a name counting for less each time that it is chosen. Scraps only fill up."""
    full = [scored for scored in shortlist if not scored.is_scrap]
    numbers: dict[str, int] = {}
    offers = []
    for scored in full:
        features = [numbers.setdefault(name, len(numbers)) for name in scored.worth_by_name]
        offers.append(Offer(np.array(features, dtype=int), np.array(list(scored.worth_by_name.values()))))
    chosen = [full[i] for i in islice(best_first(offers, np.ones(len(numbers))), n)]
    return [*chosen, *(scored for scored in shortlist if scored.is_scrap)][:n]
