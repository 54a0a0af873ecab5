"""One input file: its format, its compression and its reader."""

import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from .header import find_header
from .jsonl import read_jsonl
from .kinds import InputFormat
from .records import MAX_LINE, Item, Reject, matching_names
from .table import read_table
from .text import read_document, read_lines

SUFFIXES = {
    ".txt": InputFormat.lines,
    ".jsonl": InputFormat.jsonl,
    ".ndjson": InputFormat.jsonl,
    ".json": InputFormat.jsonl,
    ".csv": InputFormat.csv,
    ".tsv": InputFormat.tsv,
    ".parquet": InputFormat.parquet,
}


class InputFile(NamedTuple):
    """`name` is what records and messages call the file."""

    path: Path
    name: str
    format: InputFormat


def allow_long_cells() -> None:
    """Lift the `csv` module's limit of 128 KB a cell. It is process-wide, so only commands call this."""
    csv.field_size_limit(MAX_LINE)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".xz")).suffix


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        start = stream.read(6)
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(path))
    return lzma.open(path) if start == b"\xfd7zXZ\0" else path.open("rb")


def _as_text(stream: IO[bytes]) -> IO[str]:
    # Undecodable bytes survive as surrogates, so that they cost their record and not the job.
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")


def format_from_content(path: Path, text_field: str) -> InputFormat:
    """For input with no extension, such as standard input."""
    try:
        with open_bytes(path) as stream:
            start = _as_text(stream).read(65536).lstrip()
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile):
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
    """A file that is damaged partway yields its good records, then one reject for the rest."""
    line = 0
    with open_bytes(file.path) as stream:
        try:
            for item in _read(stream, file, text_field, in_folder):
                line = item.line
                yield item
        except (EOFError, zlib.error, lzma.LZMAError, ValueError, NotImplementedError, OSError) as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise  # The disk failed, not the file: a later run may get further.
            yield Reject(file.name, line + 1, f"the file cannot be read from here on: {error}")


def _read(stream: IO[bytes], file: InputFile, text_field: str, in_folder: bool) -> Iterator[Item]:
    match file.format:
        case InputFormat.parquet:
            from .parquet import read_parquet

            return read_parquet(stream, file.name, text_field)
        case InputFormat.jsonl:
            return read_jsonl(_as_text(stream), file.name, text_field)
        case InputFormat.csv | InputFormat.tsv:
            return read_table(_as_text(stream), file.name, text_field, tsv=file.format == InputFormat.tsv)
        case InputFormat.lines:
            return read_lines(_as_text(stream), file.name, text_field, named=in_folder)
        case InputFormat.text:
            return read_document(_as_text(stream), file.name, text_field)
