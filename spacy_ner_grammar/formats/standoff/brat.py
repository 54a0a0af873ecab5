"""brat's standoff format: the entities in NAME.ann, as offsets into NAME.txt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..document import Document, Mention
from ..source import Source, show
from .offsets import Quoted, Unplaced, place

_RANGE = r"[0-9]{1,12} +[0-9]{1,12}"
_ENTITY = re.compile(
    rf"(T\S*+)\s++(\S++(?: [^\s\d]\S*+)*+)\s++({_RANGE}(?: *; *{_RANGE})*+)(?:\s(.*))?", re.IGNORECASE
)
_OTHER = re.compile(r"([REAMN][0-9]\S*|#[0-9]+|\*)\s+(\S+)", re.IGNORECASE)
_KINDS = {"R": "a relation", "*": "a relation", "E": "an event", "N": "a link", "#": "a note"}


def twin(path: Path, suffix: str) -> Path | None:
    """The file beside this one whose name ends in `suffix` instead, gzipped or not."""
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    names = (stem + ending + packed for ending in (suffix, suffix.upper()) for packed in ("", ".gz"))
    return next((path.parent / name for name in names if (path.parent / name).is_file()), None)


def _entities(source: Source) -> list[Quoted]:
    entities: list[tuple[str, Quoted]] = []
    triggers = set()
    for line, row in enumerate(source.lines, 1):
        row = row.strip()
        if match := _ENTITY.fullmatch(row):
            edges = [int(number) for number in re.findall(r"\d+", match[3])]
            fragments = tuple(zip(edges[::2], edges[1::2], strict=True))
            entities.append((match[1], Quoted(Mention(fragments, match[2], line), match[4])))
        elif match := _OTHER.match(row):
            source.leave_out(_KINDS.get(row[0].upper(), "an attribute"), line)
            if row[0] in "Ee":
                triggers.add(match[2].rpartition(":")[2])
        elif row and not row.startswith("#"):
            raise source.error(f"expected an entity such as 'T1<tab>PER 0 4<tab>Kari', not {show(row)}", line)
    for name, (mention, _) in entities:
        if name in triggers:
            source.leave_out("an event's trigger", mention.line, mention.label)
    return [entity for name, entity in entities if name not in triggers]


def parse_brat(source: Source) -> Iterator[Document]:
    file = twin(source.file, ".txt")
    if file is None or file == source.file:
        raise source.error("brat needs a pair of files, NAME.ann and NAME.txt, in one folder")
    text = replace(source, path=source.path.with_name(file.name), unpacked=file).text
    document = Document(text, 1, id=file.name.rpartition(".txt")[0] or file.stem)
    place([Unplaced(document, _entities(source))], source)
    yield document
