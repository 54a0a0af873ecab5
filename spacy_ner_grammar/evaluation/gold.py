"""Gold data: read from files or memory, and cut into the sentences that are scored and resampled."""

import os
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example

from ..errors import InputError
from ..formats import read_docs, to_docs
from ..formats.labels import LabelMap
from ..formats.source import Origin
from ..formats.splitting import cut_document, cut_points
from ..runtime.entities import GOLD_KEY, Entity, entity_of, read_entities

GoldSource = str | Path | Doc | Iterable[str | Path | Doc | Example | Mapping | tuple[str, Mapping]]
"""Gold as a Python caller gives it: files and folders, or anything that `formats.to_docs` takes."""
ALL_LABELS = LabelMap()
RUN_LENGTH = 20
"""Where the data marks no documents, this many consecutive sentences stand for one."""


class GoldCorpus(NamedTuple):
    """Gold Docs, with the `paths` that were read, and where in them each Doc from a file came from."""

    name: str
    paths: list[Path]
    docs: list[Doc]
    origins: dict[Doc, Origin]
    warnings: list[str]


def read_gold(
    data: GoldSource, nlp: Language, *, sentences: bool = False, format: str | None = None
) -> GoldCorpus:
    """Read gold data, with the tokenizer of `nlp` where it has no tokens.

    With `sentences`, each Doc is one marked sentence.
    """
    name = str(data) if isinstance(data, str | os.PathLike) else "the gold data"
    gold = GoldCorpus(name, [], [], {}, [])
    for are_paths, items in groupby(_items(data), key=lambda item: isinstance(item, str | os.PathLike)):
        if are_paths:
            paths = list(map(Path, items))
            docs, report = read_docs(paths, nlp, sentences=sentences, format=format)
            gold.paths.extend(paths)
            gold.origins.update(zip(docs, report.origins, strict=True))
        else:
            docs, report = to_docs(items, nlp)
            docs = sentence_docs(docs) if sentences else docs
        gold.docs.extend(docs)
        if report.repairs:
            listed = ", which `ner-grammar convert --sentences` lists" if are_paths else ""
            gold.warnings.append(
                f"Repairs and losses in reading the gold: {len(report.repairs):,}{listed}. "
                f"The first: {report.repairs[0]}"
            )
    return gold


def _items(data: GoldSource) -> Iterable:
    if isinstance(data, str | os.PathLike | Doc | Example | Mapping):
        return [data]
    # A loop over a data frame would give the names of its columns, which look like paths.
    return data.to_dict("records") if hasattr(data, "columns") and hasattr(data, "to_dict") else data


def sentence_docs(docs: Iterable[Doc]) -> list[Doc]:
    """A Doc of its own for each of the sentences that `gold_sentences` finds."""
    return [part for doc in docs if len(doc) for part in cut_document(doc, cut_points(doc), strip=True)]


@dataclass(frozen=True)
class Sentence:
    """A gold sentence. The offsets of its tokens (`starts`, `ends`) and entities count characters of `text`.

    `number` counts from 1, and `unknown` holds the indices of the tokens that have no annotation.
    Consecutive sentences with the same `passage` go to the pipeline as one text, each followed by its `gap`.
    """

    number: int
    span: Span
    text: str
    starts: list[int]
    ends: list[int]
    entities: list[Entity]
    unknown: frozenset[int]
    passage: Hashable
    gap: str

    def tokens_under(self, start: int, end: int) -> range:
        """The indices of the tokens that overlap these characters."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def is_unknown(self, fragments: Iterable[tuple[int, int]]) -> bool:
        """Whether any of these character ranges touches a token that has no annotation."""
        return bool(self.unknown) and any(
            not self.unknown.isdisjoint(self.tokens_under(*fragment)) for fragment in fragments
        )


def entity_text(text: str, entity: Entity) -> str:
    """The entity's words, with a space between the fragments of a discontinuous one."""
    return " ".join(text[start:end] for start, end in entity.fragments)


def entity_columns(text: str, **entities: Entity | None) -> dict[str, str | int | None]:
    """The cells of a table's row for some entities of a text. `gold=` gives `gold_label` and so on."""
    cells: dict[str, str | int | None] = {}
    for name, entity in entities.items():
        values = (entity_text(text, entity), entity.label, entity.start, entity.end) if entity else [None] * 4
        cells.update(zip((f"{name}_{key}" for key in ("text", "label", "start", "end")), values, strict=True))
    return cells


def gold_entities(doc: Doc, labels: LabelMap = ALL_LABELS) -> list[Entity]:
    """A Doc's entities in order, from its gold span groups or else from `doc.ents`."""
    entities = read_entities(doc, GOLD_KEY)
    if not doc.spans.get(GOLD_KEY):
        entities.update(dict.fromkeys(map(entity_of, doc.ents)))
    return sorted(labels.entities(entities))


def gold_sentences(docs: Iterable[Doc], labels: LabelMap = ALL_LABELS) -> list[Sentence]:
    """The sentences of all the Docs, each a passage of its own."""
    docs = [doc for doc in docs if len(doc)]
    # Data made for spancat never sets `doc.ents`. Taking all its tokens as unknown would excuse every
    # spurious prediction.
    sets_ents = any(doc.has_annotation("ENT_IOB") for doc in docs)
    sentences: list[Sentence] = []
    for doc in docs:
        marks_unknown = doc.has_annotation("ENT_IOB") or (sets_ents and not doc.spans.get(GOLD_KEY))
        text = doc.text
        for span, entities in _sentences(doc, labels):
            shift = span.start_char
            sentence = Sentence(
                number=len(sentences) + 1,
                span=span,
                text=text[shift : span.end_char],
                starts=[token.idx - shift for token in span],
                ends=[token.idx + len(token) - shift for token in span],
                entities=[entity.shifted(-shift) for entity in entities],
                unknown=frozenset(i for i, token in enumerate(span) if marks_unknown and not token.ent_iob),
                passage=len(sentences),
                gap=span[-1].whitespace_,
            )
            sentences.append(sentence)
    if not any(sentence.entities for sentence in sentences):
        if present := sorted({entity.label for doc in docs for entity in gold_entities(doc)}):
            raise InputError(f"--labels {labels} keeps no gold entity. The gold has {', '.join(present)}")
        keys = sorted({key for doc in docs for key, group in doc.spans.items() if len(group)})
        found = f" (it has spans under {', '.join(map(repr, keys))})" if keys else ""
        raise InputError(f"the gold data has no entities in doc.spans[{GOLD_KEY!r}] or doc.ents{found}")
    return sentences


def _sentences(doc: Doc, labels: LabelMap) -> Iterator[tuple[Span, list[Entity]]]:
    """The marked sentences with their entities. Sentences that share an entity stay together."""
    entities = gold_entities(doc, labels)
    starts = [entity.start for entity in entities]
    for start, end in pairwise(cut_points(doc)):
        span = doc[start:end]
        yield span, entities[bisect_left(starts, span.start_char) : bisect_left(starts, span.end_char)]


def training_names(docs: Iterable[Doc], labels: LabelMap = ALL_LABELS) -> dict[str, str]:
    """The text of each gold entity, with the label that it has most often."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for doc in docs:
        text = doc.text
        for entity in gold_entities(doc, labels):
            counts[entity_text(text, entity)][entity.label] += 1
    return {name: found.most_common(1)[0][0] for name, found in counts.items()}


class Documents(NamedTuple):
    """Sentences whose passages are documents. `run_length` is None where the data marks its own."""

    sentences: list[Sentence]
    run_length: int | None


def in_documents(sentences: list[Sentence], *, spaced: bool) -> Documents:
    """Put the sentences of each document in one passage. `spaced`: the language parts words by spaces."""
    keys = _marked_documents(sentences)
    run_length = None
    if keys is None:
        run_length = RUN_LENGTH
        keys = [index // RUN_LENGTH for index in range(len(sentences))]
    joined = []
    for sentence, key in zip(sentences, keys, strict=True):
        ends_doc = sentence.span.end == len(sentence.span.doc)
        gap = " " if ends_doc and spaced else sentence.gap
        joined.append(replace(sentence, passage=key, gap=gap))
    return Documents(joined, run_length)


def _marked_documents(sentences: list[Sentence]) -> list[Hashable] | None:
    """A key for each sentence's document, or None if the data is only a list of sentences."""
    docs = [sentence.span.doc for sentence in sentences]
    has_several_sentences = any(sentence.span.start > 0 for sentence in sentences)
    # A record from an annotation tool has no sentence marks, and is a document however short.
    has_records = any(not doc.has_annotation("SENT_START") for doc in docs)
    if has_several_sentences or has_records:
        return list(accumulate(int(sentence.span.start == 0) for sentence in sentences))
    # `convert --sentences` leaves the document's id on each of its sentences.
    names = [doc.user_data.get("id") for doc in docs]
    if None not in names and len(set(names)) < len(names):
        return names
    return None
