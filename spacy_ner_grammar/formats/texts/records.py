"""The good and bad records of a collection, and the limits that tell them apart."""

import re
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

MAX_TEXT = 1_000_000
MAX_LINE = 20_000_000
MAX_NESTING = 64

LONG_TEXT = f"the text is longer than {MAX_TEXT:,} characters"
LONG_LINE = f"the line is longer than {MAX_LINE:,} characters"

# Reading turns each byte that is not UTF-8 into a lone surrogate.
_UNDECODED = re.compile("[\ud800-\udfff]")


class TextRecord(NamedTuple):
    """`line` counts from 1: the line on which the record starts, or its row in a Parquet file."""

    file: str
    line: int
    fields: dict[str, Any]
    text_field: str

    @property
    def text(self) -> str:
        return self.fields[self.text_field]


class Reject(NamedTuple):
    """`content` is what could be read. `field_names` is set if the text field is not among them."""

    file: str
    line: int
    reason: str
    content: Any = None
    field_names: tuple[str, ...] | None = None
    has_text_field: bool = False


Item = TextRecord | Reject


def encoding_fault(raw: str) -> str | None:
    if _UNDECODED.search(raw):
        return "not UTF-8 text; save the file as UTF-8"
    if "\0" in raw:
        return "not plain text: it has a NUL character, as UTF-16 does; remove it, or save the file as UTF-8"
    return None


def matching_names(names: Iterable[str], wanted: str) -> list[str]:
    """The names that equal `wanted` or, failing that, differ only in case and outer spaces."""
    names = list(names)
    if exact := [name for name in names if name == wanted]:
        return exact
    return [name for name in names if name.strip().casefold() == wanted.strip().casefold()]


def free_name(name: str, taken: Container[str]) -> str:
    """A name under which an input field survives when the output needs its own."""
    while name in taken:
        name = f"input_{name}"
    return name


def with_field(fields: dict[str, Any], name: str, value: Any) -> dict[str, Any]:
    if name in fields:
        moved = free_name(name, fields)
        fields = {moved if key == name else key: old for key, old in fields.items()}
    return {**fields, name: value}


def make_item(file: str, line: int, fields: dict[str, Any], text_field: str) -> Item:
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
        reason = LONG_TEXT
    else:
        return TextRecord(file, line, fields, names[0])
    return Reject(file, line, reason, fields, has_text_field=True)
