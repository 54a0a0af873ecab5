"""One file of gold: its bytes and text, the options for reading it, and the report of what was found."""

from __future__ import annotations

import io
import re
import reprlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from . import streams
from .document import Document
from .labels import LabelMap
from .records import Malformed, Record
from .streams import DAMAGED, as_text, encoding_fault, open_bytes, plain_name

_SHOWN_IN_FULL = 5
_short = reprlib.Repr()
_short.maxstring = 70
show = _short.repr


def counted(count: int, noun: str, plural: str = "") -> str:
    """A number and its noun for a message, as in "1 file" and "2,000 files"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@dataclass(frozen=True)
class Origin:
    """A Doc's file, and the line where it starts. A DocBin has no lines, so there `line` is None.

    `id` is the id of the record or task, if it has one. The other fields serve `line_at`.
    """

    path: Path
    line: int | None = None
    id: str | None = None
    entity_lines: dict[int, int] = field(default_factory=dict, repr=False)
    sentence_lines: list[tuple[int, int]] = field(default_factory=list, repr=False)
    shift: int = field(default=0, repr=False)

    @classmethod
    def of(cls, document: Document, path: Path) -> Origin:
        """The origin of a parsed document."""
        entity_lines = {mention.fragments[0][0]: mention.line for mention in document.mentions}
        return cls(path, document.line, document.id, entity_lines, document.sentence_lines)

    def line_at(self, start_char: int) -> int | None:
        """The line of the gold entity that starts at this character, or else of the sentence there."""
        at = start_char + self.shift
        return self.entity_lines.get(at) or self._sentence_line(at)

    def after(self, start_char: int) -> Origin:
        """The origin of the part of the Doc that starts at this character."""
        shift = self.shift + start_char
        return replace(self, line=self._sentence_line(shift), shift=shift)

    def _sentence_line(self, at: int) -> int | None:
        started = bisect_right(self.sentence_lines, at, key=lambda pair: pair[0])
        return self.sentence_lines[started - 1][1] if started else self.line


def _with_id(record: str | None) -> str:
    """The end of a message about a record. A whole JSON export may be on one line."""
    return "" if record is None else f" (id {record})"


class Repair(NamedTuple):
    """A change, loss or warning, and its place. `record` is the id of the task or document, if it has one."""

    path: Path
    line: int | None
    message: str
    detail: str = ""
    record: str | None = None

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        detail = f": {self.detail}" if self.detail else ""
        return f"{place}: {self.message}{detail}{_with_id(self.record)}"


def _places(repairs: list[Repair]) -> str:
    """Their lines, or their ids where those tell more of them apart. A `.spacy` file may have neither."""
    lines = list(dict.fromkeys(str(repair.line) for repair in repairs if repair.line))
    ids = list(dict.fromkeys(repair.record for repair in repairs if repair.record))
    if len(ids) > len(lines) or (ids and lines == ["1"]):
        return f"ids {', '.join(ids)}"
    return f"lines {', '.join(lines)}" if lines else ""


@dataclass
class Report:
    """What was read, and every repair or loss on the way.

    `formats` counts files, and `nested` the contiguous entities that lie inside another. `origins` has one
    item for each Doc that was read, in the same order.
    """

    strict: bool = False
    formats: Counter[str] = field(default_factory=Counter)
    documents: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    nested: int = 0
    discontinuous: int = 0
    repairs: list[Repair] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        formats = ", ".join(f"{count:,} {name}" for name, count in self.formats.items())
        unknown = f" ({self.unknown_tokens:,} marked unknown)" if self.unknown_tokens else ""
        width = max(map(len, self.labels), default=0)
        lines = [
            f"Files: {formats}",
            f"Documents: {self.documents:,}",
            f"Tokens: {self.tokens:,}{unknown}",
            f"Entities: {self.labels.total():,} "
            f"({self.nested:,} nested, {self.discontinuous:,} discontinuous)",
            *(f"  {label:<{width}} {count:>7,}" for label, count in self.labels.most_common()),
            f"Repairs and losses: {len(self.repairs):,}",
        ]
        kinds: dict[tuple[Path, str], list[Repair]] = {}
        for repair in self.repairs:
            kinds.setdefault((repair.path, repair.message), []).append(repair)
        for repairs in kinds.values():
            lines += [f"  {repair}" for repair in repairs[:_SHOWN_IN_FULL]]
            rest = repairs[_SHOWN_IN_FULL:]
            if places := _places(rest):
                lines.append(f"    and {len(rest):,} more, at {places}")
            elif rest:
                lines.append(f"    and {len(rest):,} more")
                lines += [f"      {repair.detail}" for repair in rest if repair.detail]
        return "\n".join(lines)


@dataclass(frozen=True)
class Options:
    """The options of `convert`. `spaced` says whether to join tokens by spaces where a file does not say."""

    format: str | None = None
    spaced: bool = True
    offsets: str | None = None
    sentences: bool = False
    spans_key: str | None = None
    text_field: str | None = None
    tag_names: tuple[str, ...] = ()
    labels: LabelMap = field(default_factory=LabelMap)


@dataclass
class ArchiveSize:
    """What the files of an archive have expanded to so far. Each may be compressed again inside it."""

    total: int = 0
    by_file: Counter[Path] = field(default_factory=Counter)

    def add(self, file: Path, size: int) -> int:
        """Count the largest size that each file has had, and return the total."""
        growth = max(size - self.by_file[file], 0)
        self.by_file[file] += growth
        self.total += growth
        return self.total


@dataclass
class Source:
    """A file that is being read, and the way to report on it.

    `path` is what messages call it, and `unpacked` is where it is, if it came out of an archive. `record` is
    the id of the record or document being read, which messages then give.
    """

    path: Path
    options: Options
    report: Report
    unpacked: Path | None = None
    record: str | None = None
    archive: ArchiveSize | None = None

    @property
    def name(self) -> str:
        """The file's name in lower case, without .gz or .xz."""
        return plain_name(self.path.name)

    @property
    def file(self) -> Path:
        """Where the file is on disk."""
        return self.unpacked or self.path

    @property
    def is_zip(self) -> bool:
        """Whether the file is a zip archive."""
        return self.data.startswith(b"PK\x03\x04")

    def about(self, record: str | None) -> Source:
        """A source for reporting on one record. It does not hold on to the file's content."""
        return replace(self, record=record)

    @cached_property
    def data(self) -> bytes:
        """The file's bytes, after decompression."""
        self.check_size(self.file.stat().st_size)
        try:
            with open_bytes(self.file) as stream:
                data = stream.read(streams.MAX_BYTES + 1)
        except DAMAGED as error:
            raise self.error(f"the compressed file is damaged or cut short ({error})") from None
        self.check_size(len(data))
        return data

    @cached_property
    def text(self) -> str:
        """The file's text, with its line ends as they are."""
        if self.is_zip:
            raise self.error("this is an archive or a spreadsheet inside an archive: unpack the outer one")
        text = as_text(io.BytesIO(self.data), newline="").read()
        if encoding_fault(text):
            faults = enumerate(map(encoding_fault, text.split("\n")), 1)
            raise next(self.error(fault, line) for line, fault in faults if fault)
        return text

    @cached_property
    def lines(self) -> list[str]:
        """The file's lines, whatever ends them."""
        # Files joined with `cat` keep their byte order marks.
        return re.split(r"(?:\r*\n|\r)(?:\ufeff(?![ \t]))?", re.sub(r"\r{3,}", "\n\n", self.text))

    @cached_property
    def sample(self) -> list[str]:
        """The first lines that are neither blank nor comments, to recognise the format by."""
        return list(islice((line for line in self.lines if line.strip() and line[:2] != "# "), 200))

    def check_size(self, size: int) -> None:
        """Refuse the file if it expands to `size` bytes and that passes the limit, or its archive's."""
        limit = f"the limit of {streams.MAX_BYTES // 2**20} MB"
        if self.archive and self.archive.add(self.path, size) > streams.MAX_BYTES:
            raise self.error(
                f"with this file, the archive expands past {limit}: unpack it, and give the folder"
            )
        if size > streams.MAX_BYTES:
            raise self.error(
                f"larger than {limit} a file, after decompression: split it, and give the folder"
            )

    def well_formed(self, records: Iterable[Record | Malformed]) -> Iterator[Record]:
        """The records, up to a malformed one, which is an error."""
        for record in records:
            if isinstance(record, Malformed):
                raise self.error(record.reason, record.line)
            yield record

    def error(self, message: str, line: int | None = None) -> InputError:
        """An error that names the file, the line and the record."""
        return InputError(message + _with_id(self.record), self.path, line)

    def repair(self, message: str, line: int | None, detail: str = "") -> None:
        """Record a change to what the file says, or refuse it in strict mode."""
        if self.report.strict:
            detail = f": {detail}" if detail else ""
            raise self.error(f"needs a repair, which --strict forbids: {message}{detail}", line)
        self.warn(message, line, detail)

    def leave_out(self, what: str, line: int | None = None, detail: str = "") -> None:
        """Record something that is not gold entities. Strict mode allows it."""
        self.warn(f"left out {what}", line, detail)

    def warn(self, message: str, line: int | None = None, detail: str = "") -> None:
        """Record something that the user should know, and that strict mode allows."""
        self.report.repairs.append(Repair(self.path, line, message, detail, self.record))
