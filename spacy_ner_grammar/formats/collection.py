"""A collection of raw text: its files in a fixed order, and their good and bad records."""

import csv
import json
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import InputError
from .records import (
    SEARCHED_LINES,
    Malformed,
    Record,
    column_names,
    find_header,
    matching_names,
    open_arrow,
    plain,
    read_batches,
    read_json_lines,
    read_table,
    unreadable,
)
from .streams import DAMAGED, MAX_LINE, as_text, bounded_lines, encoding_fault, open_bytes, suffix_of

MAX_TEXT = 1_000_000
_LONG_TEXT = f"the text is longer than {MAX_TEXT:,} characters"
_LISTED_FIELDS = 50
Texts = str | Path | Iterable[Any]
"""A file or folder, or texts in memory: strings, Docs, or records with a text field."""


class InputFormat(StrEnum):
    """The kinds of file that hold raw text. `text` is one document a file, and `lines` one a line."""

    text = "text"
    lines = "lines"
    jsonl = "jsonl"
    csv = "csv"
    tsv = "tsv"
    parquet = "parquet"


class TextRecord(NamedTuple):
    """A good record, from the line on which it starts in `file`, or its row in a Parquet file, from 1."""

    file: str
    line: int
    fields: dict[str, Any]
    text_field: str

    @property
    def text(self) -> str:
        """The text to annotate."""
        return self.fields[self.text_field]


class Reject(NamedTuple):
    """A bad record. `content` is what could be read, and `field_names` is set if none is the text's."""

    file: str
    line: int
    reason: str
    content: Any = None
    field_names: tuple[str, ...] | None = None
    has_text_field: bool = False


Item = TextRecord | Reject


def free_name(name: str, taken: Container[str]) -> str:
    """A name under which an input field survives when the output needs its own."""
    while name in taken:
        name = f"input_{name}"
    return name


def with_field(fields: dict[str, Any], name: str, value: Any) -> dict[str, Any]:
    """The fields with `value` last, under `name`. An old field of that name is kept under a free one."""
    if name in fields:
        moved = free_name(name, fields)
        fields = {moved if key == name else key: old for key, old in fields.items()}
    return {**fields, name: value}


def _item(record: Record | Malformed, file: str, text_field: str) -> Item:
    """The record as a text, or the reason why it is none."""
    if isinstance(record, Malformed):
        return Reject(file, record.line, record.reason, record.content, has_text_field=record.is_too_long)
    fields, line = record
    names = [text_field] if text_field in fields else matching_names(fields, text_field)
    if not names:
        return Reject(file, line, f"no field {text_field!r}", fields, tuple(fields))
    text = fields[names[0]]
    if len(names) > 1:
        reason = f"the fields {names} could all be the text; give one to --text-field"
    elif not isinstance(text, str):
        found = "null" if text is None else type(text).__name__
        reason = f"the field {names[0]!r} is not a string but {found}"
    elif len(text) > MAX_TEXT:
        reason = _LONG_TEXT
    else:
        return TextRecord(file, line, fields, names[0])
    return Reject(file, line, reason, fields, has_text_field=True)


SUFFIXES = {
    ".txt": InputFormat.lines,
    ".jsonl": InputFormat.jsonl,
    ".ndjson": InputFormat.jsonl,
    ".json": InputFormat.jsonl,
    ".csv": InputFormat.csv,
    ".tsv": InputFormat.tsv,
    ".parquet": InputFormat.parquet,
}
_KNOWN = f"The known extensions are {', '.join(SUFFIXES)}; name any other file's format with --input-format"


class InputFile(NamedTuple):
    """A file of raw text and its format. `name` is what records and messages call it."""

    path: Path
    name: str
    format: InputFormat


def allow_long_cells() -> None:
    """Lift the `csv` module's limit of 128 KB a cell. It is process-wide, so only commands call this."""
    csv.field_size_limit(MAX_LINE)


def format_from_content(path: Path, text_field: str) -> InputFormat:
    """The format that a file with no extension, such as standard input, seems to have."""
    try:
        with open_bytes(path) as stream:
            start = as_text(stream).read(65536).lstrip()
    except DAMAGED:
        return InputFormat.lines  # Reading reports the damage.
    if start.startswith("PAR1\x15"):
        return InputFormat.parquet
    if start.startswith(("{", "[{", "[\n")):
        return InputFormat.jsonl
    header = find_header(start.split("\n")[:1], text_field)
    if header and header.width > 1 and matching_names(header.cells, text_field):
        return InputFormat.csv
    return InputFormat.lines


def read_file(file: InputFile, text_field: str, *, in_folder: bool) -> Iterator[Item]:
    """The file's records. One that is damaged partway yields its good ones, then a reject for the rest."""
    line = 0
    with open_bytes(file.path) as stream:
        try:
            for record in _records(stream, file, text_field, in_folder):
                line = record.line
                yield _item(record, file.name, text_field)
        except (*DAMAGED, ValueError, OverflowError, NotImplementedError, OSError) as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise  # The disk failed, not the file: a later run may get further.
            yield Reject(file.name, line + 1, f"the file cannot be read from here on: {error}")


def read_jsonl(stream: IO[str], file: str, text_field: str) -> Iterator[Item]:
    """The records of an open JSONL file, which messages call `file`."""
    return (_item(record, file, text_field) for record in read_json_lines(stream))


def _records(
    stream: IO[bytes], file: InputFile, text_field: str, in_folder: bool
) -> Iterator[Record | Malformed]:
    match file.format:
        case InputFormat.parquet:
            for row in read_batches(open_arrow(stream)[1]):
                if isinstance(row, Record):
                    row = Record(_with_empty_text(row.fields, text_field), row.line)
                yield row
        case InputFormat.jsonl:
            yield from read_json_lines(as_text(stream))
        case InputFormat.csv | InputFormat.tsv:
            yield from _table_records(as_text(stream), text_field, tsv=file.format == InputFormat.tsv)
        case InputFormat.lines:
            for number, line in bounded_lines(as_text(stream)):
                place = {"file": file.name, "line": number} if in_folder else {}
                fields = {**place, text_field: line.removesuffix("\n")}
                yield unreadable(number, line) or Record(fields, number)
        case InputFormat.text:
            text = as_text(stream).read(MAX_TEXT + 1)
            if len(text) > MAX_TEXT:
                yield Malformed(1, _LONG_TEXT, text[:1000], is_too_long=True)
            else:
                yield unreadable(1, text) or Record({"file": file.name, text_field: text}, 1)


def _with_empty_text(fields: dict[str, Any], text_field: str) -> dict[str, Any]:
    """A data frame has None, NaN or pandas' NA in an empty cell, where a CSV file has an empty text."""
    for name in matching_names(filter(lambda key: isinstance(key, str), fields), text_field):
        value = fields[name]
        if value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>")):
            return {**fields, name: ""}
    return fields


def _table_records(stream: IO[str], text_field: str, *, tsv: bool) -> Iterator[Record | Malformed]:
    lines = bounded_lines(stream)
    top = list(islice(lines, SEARCHED_LINES))
    header = find_header([line for _, line in top], text_field)
    if header is None:
        return
    found = matching_names(header.cells, text_field)
    if fault := encoding_fault("".join(header.cells)):
        yield Malformed(header.start + 1, f"the whole file is left out: its header is {fault}")
    elif len(found) > 1:
        reason = f"the whole file is left out: it has {len(found)} columns {text_field!r}"
        yield Malformed(header.start + 1, reason)
    else:
        titles = zip(column_names(header.cells), header.cells, strict=True)
        named = [name for name, title in titles if title.strip()]
        for row in read_table(chain(top, lines), header, tsv=tsv):
            if isinstance(row, Record) and found and found[0].strip() in row.fields:
                row.fields.update({name: "" for name in named if name not in row.fields})
            yield row


@dataclass(frozen=True)
class Collection:
    """Files of raw text, which iterate as their records. `skipped` names those of unknown format."""

    files: list[InputFile]
    text_field: str
    in_folder: bool = False
    skipped: Sequence[str] = ()

    def __iter__(self) -> Iterator[Item]:
        for file in self.files:
            yield from read_file(file, self.text_field, in_folder=self.in_folder)

    def records(self) -> Iterator[TextRecord]:
        """Every record, for a caller that stops at a bad one: that raises, with its file and line."""
        for item in self:
            if isinstance(item, Reject):
                count_records(self, self.text_field)  # It names the fields if the text's is in none.
                raise InputError(item.reason, item.file, item.line)
            yield item


def from_file(
    path: Path, name: str, text_field: str = "text", input_format: InputFormat | None = None
) -> Collection:
    """A collection of one file. `name` differs from the path's own where it is a copy of standard input."""
    suffix = suffix_of(Path(name))
    kind = input_format or SUFFIXES.get(suffix)
    if kind is None and suffix:
        raise InputError(f"unknown kind of file. {_KNOWN}.", name)
    kind = kind or format_from_content(path, text_field)
    return Collection([InputFile(path.absolute(), _printable(name), kind)], text_field)


def from_folder(
    folder: Path,
    text_field: str = "text",
    input_format: InputFormat | None = None,
    *,
    exclude: Iterable[Path] = (),
) -> Collection:
    """The files of a folder tree, in name order, less hidden ones and those in `exclude`."""
    files, skipped = [], []
    for path in _walk(folder, {path.resolve() for path in exclude}):
        name = _printable(path.relative_to(folder).as_posix())
        usual = SUFFIXES.get(suffix_of(path))
        kind = input_format or (InputFormat.text if usual == InputFormat.lines else usual)
        if kind and path.is_file():
            files.append(InputFile(path.absolute(), name, kind))
        else:
            skipped.append(name)
    if not files:
        raise InputError(f"the folder has no file to read. {_KNOWN}.", folder)
    return Collection(files, text_field, True, skipped)


def open_collection(
    path: Path, text_field: str = "text", input_format: InputFormat | None = None
) -> Collection:
    """The texts of a file or a folder."""
    if not path.exists():
        raise InputError("no such file or folder", path)
    if path.is_dir():
        return from_folder(path, text_field, input_format)
    return from_file(path, str(path), text_field, input_format)


def from_memory(texts: Iterable[Any], path: Path, text_field: str = "text") -> Collection:
    """Write strings, Docs or records to `path`, so that they are checked and read as a file's are."""
    if hasattr(texts, "columns"):
        raise InputError("give the table's column of texts, not the whole table")
    with path.open("w", encoding="utf-8") as stream:
        for item in texts:
            value = item.as_py() if hasattr(item, "as_py") else getattr(item, "text", item)
            record = value if isinstance(value, dict) else {text_field: value}
            record = _with_empty_text(record, text_field)
            try:
                stream.write(json.dumps(record) + "\n")
            except TypeError:
                stream.write(
                    json.dumps(plain(record) if isinstance(value, dict) else {text_field: None}) + "\n"
                )
    return Collection([InputFile(path.absolute(), "<texts>", InputFormat.jsonl)], text_field)


@contextmanager
def open_texts(
    texts: Texts, text_field: str = "text", input_format: InputFormat | None = None
) -> Iterator[Collection]:
    """The collection in a file or folder, or in memory."""
    if isinstance(texts, str | Path):
        yield open_collection(Path(texts), text_field, input_format)
        return
    with tempfile.TemporaryDirectory(prefix="ner-grammar-") as folder:
        yield from_memory(texts, Path(folder, "texts.jsonl"), text_field)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "_SUCCESS" or (real := path.resolve()) in seen:
            continue
        if path.is_dir():
            yield from _walk(path, seen | {folder.resolve(), real})
        else:
            yield path


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def count_records(items: Iterable[Item], text_field: str) -> int:
    """Count good and bad records alike. Raises if there are some, but the text field is in none."""
    count, usable = 0, False
    first: Reject | None = None
    names: dict[str, None] = {}
    for item in items:
        count += 1
        if isinstance(item, TextRecord) or item.has_text_field:
            usable = True
        elif not usable:
            first = first or item
            if item.field_names and len(names) <= _LISTED_FIELDS:
                names |= dict.fromkeys(item.field_names)
    if usable or first is None:
        return count
    if not names:
        raise InputError(f"{first.reason}. No record could be read.", first.file, first.line)
    listed = ", ".join(f"{name[:60]!r}" for name in list(names)[:_LISTED_FIELDS])
    more = ", …" if len(names) > _LISTED_FIELDS else ""
    raise InputError(
        f"no record has the field {text_field!r}. The fields found are {listed}{more}. "
        "Name the one that holds the text with --text-field.",
        first.file,
        first.line,
    )
