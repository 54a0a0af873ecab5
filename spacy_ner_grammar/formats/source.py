"""One input file: its bytes within the size limit, its text, and where its faults are reported."""

import gzip
import re
import reprlib
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..errors import InputError
from .labels import LabelMap
from .report import Repair, Report, with_id

MAX_BYTES = 256 * 2**20
MAX_NESTING = 100

_short = reprlib.Repr()
_short.maxstring = 70
show = _short.repr


@dataclass(frozen=True)
class Options:
    """`spaced` says whether tokens are joined by spaces where a file records no spacing."""

    format: str | None = None
    spaced: bool = True
    offsets: str | None = None
    sentences: bool = False
    spans_key: str | None = None
    text_field: str | None = None
    tag_names: tuple[str, ...] = ()
    labels: LabelMap = field(default_factory=LabelMap)


@dataclass
class Source:
    """`path` is what messages call the file. `unpacked` is where it is, if it came out of an archive.

    `record` is the id of the record or document being read, which messages then give.
    """

    path: Path
    options: Options
    report: Report
    unpacked: Path | None = None
    record: str | None = None

    @property
    def name(self) -> str:
        return plain_name(self.path)

    @property
    def file(self) -> Path:
        return self.unpacked or self.path

    @property
    def is_zip(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    def about(self, record: str | None) -> "Source":
        """A source for reporting on one record. It does not hold on to the file's content."""
        return Source(self.path, self.options, self.report, self.unpacked, record)

    def load(self) -> bytes:
        """Read the bytes now, while the file is there."""
        return self.data

    @cached_property
    def data(self) -> bytes:
        with self.file.open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                self.check_size(self.file.stat().st_size)
                data = file.read(MAX_BYTES + 1)
            else:
                try:
                    data = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
                except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                    raise self.error(f"the gzip file is damaged or cut short ({error})") from None
        self.check_size(len(data))
        return data

    @cached_property
    def text(self) -> str:
        if self.is_zip:
            raise self.error("this is an archive or a spreadsheet inside an archive: unpack the outer one")
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.error("the text is not UTF-8: save the file as UTF-8", line) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self.error("the file has NUL bytes, so it is not UTF-8 text: save it as UTF-8", line)
        return text

    @cached_property
    def lines(self) -> list[str]:
        # Files joined with `cat` keep their byte order marks.
        return re.split(r"(?:\r*\n|\r)(?:\ufeff(?![ \t]))?", re.sub(r"\r{3,}", "\n\n", self.text))

    @cached_property
    def sample(self) -> list[str]:
        """The first lines that are neither blank nor comments, to recognise the format by."""
        return list(islice((line for line in self.lines if line.strip() and line[:2] != "# "), 200))

    def check_size(self, size: int) -> None:
        if size > MAX_BYTES:
            raise self.error(
                f"larger than the limit of {MAX_BYTES // 2**20} MB a file, after decompression: "
                "split it, and give the folder"
            )

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(message + with_id(self.record), self.path, line)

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


def plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz")
