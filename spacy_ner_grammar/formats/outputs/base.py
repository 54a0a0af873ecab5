"""What a writer is, and the two that write plain rows: JSONL, and CSV with a row for each entity."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from ..collection import TextRecord, free_name, with_field
from ..records import plain

if TYPE_CHECKING:
    from spacy.tokens import Doc

Payloads = Callable[[], Iterator[bytes]]
# JSON may hold these raw, but `str.splitlines` and some editors take them for the end of a line.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")
COLUMNS = ("file", "line", "entity", "label", "start", "end", "score", "fragments", "entity_id")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")


class Annotated(NamedTuple):
    """A record, its entities as JSON objects with a start, an end and a label, and its Doc."""

    record: TextRecord
    spans: list[dict[str, Any]]
    doc: "Doc"


class Writer(Protocol):
    """Writes an output in two steps, so that workers can encode its shards apart."""

    def encode(self, rows: list[Annotated]) -> bytes:
        """Encode one shard. This runs in the workers, so it should do most of the work."""

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the output. Each call of `payloads` goes through the encoded shards in order."""


def fragments_of(span: dict[str, Any]) -> list[tuple[int, int]]:
    """The start and end of each part of an entity. A contiguous one has one."""
    return span.get("fragments") or [(span["start"], span["end"])]


def to_json(value: Any) -> str:
    """The value as strict JSON, with anything that JSON lacks as its nearest value."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        return json.dumps(plain(value), ensure_ascii=False)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, compressed if its name ends in .gz."""
    with path.open("wb") as stream:
        if path.suffix.lower() == ".gz":
            # With no time in the header, the same output is the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            yield stream


def json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    """The records as JSONL."""
    lines = "".join(to_json(record) + "\n" for record in records)
    for character in _LINE_BREAKS:
        lines = lines.replace(character, f"\\u{ord(character):04x}")
    return lines.encode()


@dataclass(frozen=True)
class JsonlWriter:
    """Adds the entities to each record, as its last field."""

    field: str = "spans"

    def encode(self, rows: list[Annotated]) -> bytes:
        """A line for each row."""
        return json_lines(with_field(row.record.fields, self.field, row.spans) for row in rows)

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the shards end to end."""
        with open_output(path) as stream:
            for payload in payloads():
                stream.write(payload)


class EntityTableWriter:
    """CSV for spreadsheets, with a row for each entity. No text in it can be taken for a formula."""

    def encode(self, rows: list[Annotated]) -> bytes:
        """Each record's other fields, and its entities."""
        # The columns are known only when every record has been seen, so a shard is JSON until then.
        return to_json([(_others(row), _entities(row)) for row in rows if row.spans]).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the table, with a column for each field that any record has."""
        names = {name: None for payload in payloads() for fields, _ in json.loads(payload) for name in fields}
        header = [free_name(name, {*COLUMNS, *names}) if name in COLUMNS else name for name in names]
        with open_output(path) as raw, io.TextIOWrapper(raw, encoding="utf-8-sig", newline="") as stream:
            # Quoting all text keeps it in one cell where the spreadsheet splits at semicolons too.
            table = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
            table.writerow([*COLUMNS, *map(_cell, header)])
            for payload in payloads():
                for fields, entities in json.loads(payload):
                    others = [_cell(fields.get(name)) for name in names]
                    table.writerows([*map(_cell, entity), *others] for entity in entities)


def _others(row: Annotated) -> dict[str, Any]:
    record = row.record
    shown = {record.text_field: record.text, "file": record.file, "line": record.line}
    return {name: plain(value) for name, value in record.fields.items() if (name, value) not in shown.items()}


def _entities(row: Annotated) -> list[list[Any]]:
    record, entities = row.record, []
    for span in row.spans:
        words = " … ".join(record.text[start:end] for start, end in fragments_of(span))
        values = [
            span["label"],
            span["start"],
            span["end"],
            span["score"],
            span.get("fragments"),
            span.get("id"),
        ]
        entities.append([record.file, record.line, words, *values])
    return entities


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return to_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
