"""Plain text: one document a line, or one a file."""

from collections.abc import Iterator
from typing import IO

from .records import LONG_LINE, LONG_TEXT, MAX_LINE, MAX_TEXT, Item, Reject, encoding_fault, make_item


def bounded_lines(stream: IO[str]) -> Iterator[tuple[int, str]]:
    """Number the lines. One past `MAX_LINE` is cut just above it, so it never fills memory."""
    number = 0
    while line := stream.readline(MAX_LINE + 1):
        number += 1
        rest = line
        while rest and not rest.endswith("\n"):
            rest = stream.readline(MAX_LINE)
        yield number, line


def unreadable(file: str, number: int, line: str) -> Reject | None:
    if len(line) > MAX_LINE and not line.endswith("\n"):
        return Reject(file, number, LONG_LINE, line[:1000], has_text_field=True)
    if fault := encoding_fault(line):
        return Reject(file, number, fault, line.removesuffix("\n"))
    return None


def read_lines(stream: IO[str], file: str, text_field: str, *, named: bool) -> Iterator[Item]:
    """With `named`, each record says which file and line it came from."""
    for number, line in bounded_lines(stream):
        place = {"file": file, "line": number} if named else {}
        fields = {**place, text_field: line.removesuffix("\n")}
        yield unreadable(file, number, line) or make_item(file, number, fields, text_field)


def read_document(stream: IO[str], file: str, text_field: str) -> Iterator[Item]:
    text = stream.read(MAX_TEXT + 1)
    if len(text) > MAX_TEXT:
        yield Reject(file, 1, LONG_TEXT, text[:1000], has_text_field=True)
    else:
        yield unreadable(file, 1, text) or make_item(file, 1, {"file": file, text_field: text}, text_field)
