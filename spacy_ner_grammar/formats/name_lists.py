"""Lists of names: a table of name and label, or the patterns of spaCy's `entity_ruler`."""

from pathlib import Path
from typing import Any

from ..errors import InputError
from .texts.files import InputFile, read_file
from .texts.kinds import InputFormat
from .texts.records import Reject, matching_names

NAME_LIST_SUFFIXES = (".csv", ".tsv", ".jsonl")
_NAME_FIELDS = ("pattern", "name", "text")
_EXPECTED = "A list of names has the columns `name` and `label`, or is JSONL with `pattern` and `label`"


def read_patterns(path: Path) -> list[dict[str, Any]]:
    """The list as patterns for an `entity_ruler`."""
    file = InputFile(path, str(path), InputFormat(path.suffix.lower().lstrip(".")))
    patterns = []
    for item in read_file(file, "label", in_folder=False):
        if isinstance(item, Reject):
            raise InputError(f"{item.reason}. {_EXPECTED}.", item.file, item.line)
        fields = [found for name in _NAME_FIELDS for found in matching_names(item.fields, name)]
        pattern = item.fields[fields[0]] if fields else None
        if isinstance(pattern, str):
            pattern = " ".join(pattern.split())
        if not pattern or not isinstance(pattern, str | list) or not item.text.strip():
            raise InputError(f"no name or no label. {_EXPECTED}.", item.file, item.line)
        patterns.append({"label": item.text.strip(), "pattern": pattern})
    if not patterns:
        raise InputError(f"holds no names. {_EXPECTED}.", path)
    return patterns
