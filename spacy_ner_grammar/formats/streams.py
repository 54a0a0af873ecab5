"""From a file to bytes and text, for gold and raw text alike: compression, encoding and the limits."""

import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

MAX_BYTES = 256 * 2**20
"""The most that is held in memory from one file, after decompression."""
MAX_LINE = 20_000_000
"""The most characters in a line of raw text, and the most bytes in a row of Parquet."""
MAX_NESTING = 100
"""The deepest JSON or XML, and the most entities over one word."""

COMPRESSIONS = (".gz", ".xz")
DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)
"""What reading a damaged compressed file raises."""

_UNDECODED = re.compile("[\ud800-\udfff]")


def plain_name(name: str) -> str:
    """A file's name in lower case, without the extension of its compression."""
    return name.lower().removesuffix(".gz").removesuffix(".xz")


def suffix_of(path: Path) -> str:
    """The extension that tells a file's format, such as .csv for Data.CSV.gz."""
    return Path(plain_name(path.name)).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, decompressed if it is gzip or xz, whatever its name."""
    with path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            with gzip.open(file) as stream:
                yield cast(IO[bytes], stream)
        elif file.peek(6).startswith(b"\xfd7zXZ\0"):
            with lzma.open(file) as stream:
                yield cast(IO[bytes], stream)
        else:
            yield file


def as_text(stream: IO[bytes], newline: str | None = None) -> IO[str]:
    """Decode UTF-8. A bad byte survives as a lone surrogate, so that `encoding_fault` can blame its line."""
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline=newline)


def encoding_fault(text: str) -> str | None:
    """Why something that `as_text` gave is not text, or None if it is."""
    if _UNDECODED.search(text):
        return "not UTF-8 text; save the file as UTF-8"
    if "\0" in text:
        return "not UTF-8 text: it has a NUL character, as UTF-16 does; remove it, or save the file as UTF-8"
    return None


def bounded_lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    """Number the lines from 1. One past `MAX_LINE` is cut just above it, so it never fills memory."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = stream.readline(MAX_LINE)
        yield number, line
