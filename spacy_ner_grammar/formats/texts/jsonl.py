"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from .records import MAX_NESTING, Item, Reject, make_item
from .text import bounded_lines, unreadable

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"


def read_jsonl(stream: IO[str], file: str, text_field: str) -> Iterator[Item]:
    for number, line in bounded_lines(stream):
        if reject := unreadable(file, number, line):
            yield reject
        # Files joined with `cat` carry their byte-order marks into the middle.
        elif line := line.removeprefix("\ufeff").strip():
            try:
                fields = _parse(line)
            except ValueError as error:
                yield Reject(file, number, str(error), line)
            else:
                yield make_item(file, number, fields, text_field)


def _parse(line: str) -> dict[str, Any]:
    if line.startswith("["):
        raise ValueError("a JSON array, but JSONL has one object a line; `jq -c '.[]'` converts it")
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not one JSON object: {error.msg}: column {error.colno}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    if line.count("{") + line.count("[") > MAX_NESTING and _is_too_deep(value):
        raise ValueError(_TOO_DEEP)
    if _SURROGATE_ESCAPE.search(line):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("holds half of a surrogate pair, which is not a character") from None
    return value


def _is_too_deep(value: dict[str, Any]) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
