"""Reading silver labels from wherever a teacher left them, and gathering them in one file."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from spacy.tokens import DocBin
from spacy.vocab import Vocab

from ...annotation.workspace import Workspace
from ...errors import InputError
from ...files import replacing
from ...formats.texts.collection import open_collection
from ...formats.texts.jsonl import read_jsonl
from ...formats.texts.kinds import InputFormat
from ...formats.texts.records import Item, Reject
from ...pipeline.soft import SOFT_KEY
from ...runtime.entities import GOLD_KEY, read_entities
from .labelled import Labelled, from_json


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


def gather_silver(texts: Iterable[Labelled], folder: Path) -> tuple[Path, set[str]]:
    """Write the texts, cut into passages, to a file named after its contents. Returns it and its labels."""
    labels: set[str] = set()
    digest = hashlib.sha256()
    with replacing(folder / "silver.jsonl") as temporary, temporary.open("wb") as stream:
        for labelled in texts:
            for passage in labelled.passages():
                line = json.dumps(passage.to_json(), ensure_ascii=False).encode() + b"\n"
                stream.write(line)
                digest.update(line)
                labels.update(entity.label for entity in passage.candidates)
    return (folder / "silver.jsonl").replace(folder / f"silver-{digest.hexdigest()[:12]}.jsonl"), labels
