"""Lists of names: a table of name and label, or the patterns of spaCy's `entity_ruler`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from .collection import SUFFIXES, InputFile, Reject, read_file
from .records import matching_names
from .streams import suffix_of

if TYPE_CHECKING:
    from ..runtime.gazetteer import Name

NAME_LIST_SUFFIXES = (".csv", ".tsv", ".jsonl")
_NAME_FIELDS = ("pattern", "name", "text")
_ID_FIELDS = ("kb_id", "id")
_EXPECTED = "A list of names has the columns `name` and `label`, or is JSONL with `pattern` and `label`"


class _Entry(NamedTuple):
    """`pattern` is a name, or a list with a pattern for each token. `id` is empty if it has none."""

    pattern: str | list
    label: str
    id: str
    line: int


def _field(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[found] for name in names for found in matching_names(fields, name)), None)


def _entries(path: Path) -> Iterator[_Entry]:
    if suffix_of(path) not in NAME_LIST_SUFFIXES:
        raise InputError(f"a list of names must end in one of {', '.join(NAME_LIST_SUFFIXES)}", path)
    is_empty = True
    for item in read_file(InputFile(path, str(path), SUFFIXES[suffix_of(path)]), "label", in_folder=False):
        if isinstance(item, Reject):
            raise InputError(f"{item.reason}. {_EXPECTED}.", item.file, item.line)
        pattern, name_id = _field(item.fields, _NAME_FIELDS), _field(item.fields, _ID_FIELDS)
        if isinstance(pattern, str):
            pattern = " ".join(pattern.split())
        if not pattern or not isinstance(pattern, str | list) or not item.text.strip():
            raise InputError(f"no name or no label. {_EXPECTED}.", item.file, item.line)
        is_empty = False
        yield _Entry(pattern, item.text.strip(), "" if name_id is None else str(name_id).strip(), item.line)
    if is_empty:
        raise InputError(f"holds no names. {_EXPECTED}.", path)


def read_patterns(path: Path) -> list[dict[str, Any]]:
    """The list as patterns for an `entity_ruler`."""
    return [
        {"label": entry.label, "pattern": entry.pattern} | ({"id": entry.id} if entry.id else {})
        for entry in _entries(path)
    ]


def _spelled_out(pattern: str | list) -> tuple[str, bool]:
    """The name that a pattern stands for, and whether it ignores case. Empty if it is more than words."""
    if isinstance(pattern, str):
        return pattern, False
    if not all(isinstance(token, dict) and len(token) == 1 for token in pattern):
        return "", False
    keys, words = zip(*((key.upper(), word) for token in pattern for key, word in token.items()), strict=True)
    if not set(keys) <= {"ORTH", "TEXT", "LOWER"} or not all(isinstance(word, str) for word in words):
        return "", False
    return " ".join(words), "LOWER" in keys


def read_names(path: Path) -> Iterator[Name]:
    """The list as a gazetteer's names. A token pattern that uses LOWER matches in any letter case."""
    from ..runtime.gazetteer import LONGEST_NAME, Name

    for pattern, label, name_id, line in _entries(path):
        text, any_case = _spelled_out(pattern)
        if not text.strip():
            message = "this pattern is more than words (ORTH, TEXT or LOWER): give it to an entity_ruler"
            raise InputError(message, path, line)
        if len(text) > LONGEST_NAME:
            raise InputError(f"a name may have {LONGEST_NAME} characters at most", path, line)
        yield Name(text, label, any_case, name_id)
