"""A collection of texts: its files in a fixed order, and their records."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..outputs.base import plain
from .files import SUFFIXES, InputFile, format_from_content, read_file, suffix_of
from .kinds import InputFormat
from .records import Item, Reject, TextRecord

_KNOWN = f"The known extensions are {', '.join(SUFFIXES)}; name any other file's format with --input-format"
_LISTED_FIELDS = 50

Texts = str | Path | Iterable[Any]
"""A file or folder, or texts in memory: strings, Docs, or records with a text field."""


@dataclass(frozen=True)
class Collection:
    """`skipped` names the files of a folder whose format is unknown."""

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
    """`name` differs from the path's own where the file is a copy of standard input."""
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
            try:
                stream.write(json.dumps(record) + "\n")
            except TypeError:
                stream.write(json.dumps(plain(record) if record is value else {text_field: None}) + "\n")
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
