"""Silver labels: texts with a teacher's probabilities, their files, and the examples that they become."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH, ORTH, SPACY
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab

from ..annotation.teachers.candidates import write_likeliest
from ..annotation.workspace import Workspace
from ..errors import InputError
from ..files import scratch_beside
from ..formats.collection import InputFormat, Item, Reject, open_collection, read_jsonl
from ..formats.passages import Extent, cut_passages
from ..pipeline.targets import SOFT_KEY
from ..runtime.boundaries import split_tokens
from ..runtime.candidates import Candidates, as_json
from ..runtime.entities import GOLD_KEY, Entity, read_entities, write_entities

_LIKELY = 0.1


class Labelled(NamedTuple):
    """A text and its candidates, by character offsets."""

    text: str
    candidates: Candidates

    def likely_extents(self) -> list[Extent]:
        """Where the text must not be cut."""
        return [(entity.start, entity.end) for entity, p in self.candidates.items() if p > _LIKELY]

    def part(self, start: int, end: int) -> "Labelled":
        """These characters, less trailing whitespace, with the candidates that lie within them."""
        text = self.text[start:end].rstrip()
        candidates = {
            entity.shifted(-start): probability
            for entity, probability in self.candidates.items()
            if start <= entity.start and entity.end <= start + len(text)
        }
        return Labelled(text, candidates)

    def passages(self) -> Iterator["Labelled"]:
        """The text in passages. No likely entity is cut."""
        waiting = sorted(self.candidates, reverse=True)
        for start, end in cut_passages(self.text, self.likely_extents()):
            near = {}
            while waiting and waiting[-1].start < end:
                entity = waiting.pop()
                near[entity] = self.candidates[entity]
            yield Labelled(self.text, near).part(start, end)

    def to_json(self) -> dict[str, Any]:
        """A record as `annotate --candidates` writes it."""
        return {"text": self.text, "candidates": [as_json(*item) for item in self.candidates.items()]}


def _entity(span: Any, text: str) -> Entity:
    fragments = tuple((start, end) for start, end in span.get("fragments") or [(span["start"], span["end"])])
    edges = [0, *(edge for fragment in fragments for edge in fragment), len(text)]
    in_order = all(type(edge) is int for edge in edges) and all(a <= b for a, b in pairwise(edges))
    if not in_order or not all(text[start:end].strip() for start, end in fragments):
        raise ValueError("its offsets do not mark words of the text")
    if not isinstance(span["label"], str) or not span["label"]:
        raise ValueError("its label is not a name")
    return Entity(fragments, span["label"])


def from_json(fields: dict[str, Any], text: str) -> Labelled:
    """Read a record of `annotate`. Its `spans`, which come without their rivals, count as certain."""
    # The input may have had either field already. `annotate` puts its own last.
    names = [name for name in fields if name in ("spans", "candidates")]
    if not names or not isinstance(fields[names[-1]], list):
        raise ValueError("the record has no list of `candidates` or `spans`, as `annotate` writes")
    candidates = {}
    for span in fields[names[-1]]:
        try:
            entity = _entity(span, text)
            probability = float(span["score"]) if names[-1] == "candidates" else 1.0
            if not 0 <= probability <= 1:
                raise ValueError("its score is not from 0 to 1")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"the span {str(span)[:200]} cannot be used: {reason}") from None
        candidates[entity] = probability
    return Labelled(text, candidates)


def _reference(predicted: Doc, candidates: Candidates) -> Doc:
    """A Doc of the same tokens, cut where the teacher's tokens differed."""
    words, spaces = predicted.to_array([ORTH, SPACY]).T
    reference = Doc(predicted.vocab, words.tolist(), spaces.astype(bool).tolist())
    if candidates:
        starts, lengths = predicted.to_array([IDX, LENGTH]).view(np.int64).T
        edges = {edge for entity in candidates for fragment in entity.fragments for edge in fragment}
        missing = edges.difference(starts.tolist(), (starts + lengths).tolist())
        if missing:
            split_tokens(reference, missing)
    return reference


def soft_example(nlp: Language, labelled: Labelled) -> Example:
    """An example that holds the probabilities, which our components learn from."""
    predicted = nlp.make_doc(labelled.text)
    reference = _reference(predicted, labelled.candidates)
    write_entities(reference, SOFT_KEY, labelled.candidates)
    return Example(predicted, reference)


def hard_example(nlp: Language, labelled: Labelled, spans_key: str | None = None) -> Example:
    """An example that holds the likeliest entities as gold, which any component learns from.

    With no `spans_key`, it is for a component of flat entities.
    """
    predicted = nlp.make_doc(labelled.text)
    reference = _reference(predicted, {})
    write_likeliest(reference, labelled.candidates, spans_key or GOLD_KEY, flat=spans_key is None)
    return Example(predicted, reference)


def parse_record(item: Item) -> Labelled:
    """A record of `annotate`'s JSONL. A bad one raises, with its file and line."""
    if isinstance(item, Reject):
        raise InputError(item.reason, item.file, item.line)
    try:
        return from_json(item.fields, item.text)
    except ValueError as error:
        raise InputError(str(error), item.file, item.line) from None


def _from_docbin(path: Path) -> Iterator[Labelled]:
    for doc in DocBin().from_disk(path).get_docs(Vocab()):
        if SOFT_KEY in doc.spans:
            yield Labelled(doc.text, {e: p or 0.0 for e, p in read_entities(doc, SOFT_KEY).items()})
        else:
            entities = read_entities(doc, GOLD_KEY if GOLD_KEY in doc.spans else None)
            yield Labelled(doc.text, dict.fromkeys(entities, 1.0))


def _from_unfinished(workspace: Workspace) -> Iterator[Labelled]:
    for result in workspace.results() if workspace.is_resumable() else ():
        lines = io.StringIO(result.payload.decode(errors="surrogateescape"))
        yield from map(parse_record, read_jsonl(lines, f"{workspace.folder}, shard {result.number}", "text"))


def read_silver(path: Path) -> Iterator[Labelled]:
    """The texts of `annotate`'s JSONL, finished or not, or of a .spacy file, or of a folder of either."""
    if not path.exists() and Workspace(path).is_resumable():
        yield from _from_unfinished(Workspace(path))
    elif path.is_dir():
        for file in sorted(path.iterdir()):
            if file.name.endswith(".unfinished"):
                yield from _from_unfinished(Workspace(file.with_suffix("")))
            elif not file.name.startswith(".") and not file.name.endswith(".rejects.jsonl"):
                yield from read_silver(file)
    elif path.suffix == ".spacy" and path.exists():
        yield from _from_docbin(path)
    else:
        yield from map(parse_record, open_collection(path, input_format=InputFormat.jsonl))


def gather_silver(texts: Iterable[Labelled], folder: Path, check: Callable[[set[str]], None]) -> Path:
    """Write the texts, cut into passages, to a file that is named after its contents.

    `check` gets their labels first, and may refuse them.
    """
    labels: set[str] = set()
    digest = hashlib.sha256()
    with scratch_beside(folder / "silver") as scratch:
        with (scratch / "silver").open("wb") as stream:
            for passage in chain.from_iterable(labelled.passages() for labelled in texts):
                line = json.dumps(passage.to_json(), ensure_ascii=False).encode() + b"\n"
                stream.write(line)
                digest.update(line)
                labels.update(entity.label for entity in passage.candidates)
        check(labels)
        path = folder / f"silver-{digest.hexdigest()[:12]}.jsonl"
        return path if path.exists() else (scratch / "silver").replace(path)
