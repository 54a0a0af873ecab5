"""The records of a JSON or JSONL file, each with the line where it starts."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..source import MAX_NESTING, Source, show

# Comments, and the fences that a language model puts around its answer.
_BETWEEN = re.compile(r"[\s,\ufeff]*(?:(?:#|//|```)[^\r\n]*[\s,\ufeff]*)*")
_LIST_OF_RECORDS = re.compile(r"\[\s*(?:[{\[\]]|null)")
_LINE_END = re.compile(r"\r\n?|\n")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WRAPPERS = ("annotations", "data", "documents", "examples", "items", "records", "rows", "tasks", "pubtator3")
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels"


class Record(NamedTuple):
    """The keys of `fields` are in lower case."""

    fields: dict[str, Any]
    line: int

    @property
    def id(self) -> str | None:
        key = first_key(self.fields, ("doc_id", "doc_key", "orig_id", "org_id", "id"), (str, int, float))
        if key is None:
            return None
        value = self.fields[key]
        # A data frame with a gap in the column saves 1 as 1.0.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def lower_keys(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in fields.items()}


def first_key(fields: dict[str, Any], keys: tuple[str, ...], kind: type | tuple[type, ...]) -> str | None:
    return next((key for key in keys if isinstance(fields.get(key), kind)), None)


def objects(fields: dict[str, Any], key: str, line: int, source: Source) -> list[dict[str, Any]]:
    """The list of objects under a key that may be absent."""
    value = fields.get(key)
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise source.error(f"expected a list of objects under {key!r}, not {show(value)}", line)
    return value or []


def too_deep(value: Any) -> bool:
    """Whether lists and objects are nested past the limit."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True


def _values(source: Source) -> Iterator[tuple[Any, int]]:
    """Values one after another, or the items of a list. Reading them singly gives each its line."""
    text, decoder = source.text, json.JSONDecoder(strict=False)
    at = counted = 0
    line, in_list = 1, False
    while (gap := _BETWEEN.match(text, at)) and (at := gap.end()) < len(text):
        line, counted = line + len(_LINE_END.findall(text, counted, at)), at
        if text[at] == "]" if in_list else _LIST_OF_RECORDS.match(text, at):
            at, in_list = at + 1, not in_list
            continue
        try:
            value, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            line += len(_LINE_END.findall(text, at, error.pos)) if in_list or "\n" in text[at : at + 3] else 0
            raise source.error(
                f"not valid JSON: {error.msg} near {show(text[error.pos : error.pos + 30])}", line
            ) from None
        except RecursionError:
            raise source.error(_TOO_DEEP, line) from None
        except ValueError:
            raise source.error("not valid JSON: a number is too long", line) from None
        if too_deep(value):
            raise source.error(_TOO_DEEP, line)
        if _SURROGATE_ESCAPE.search(text, at, end):
            cleaned, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
            if count:
                source.repair("replaced half of a surrogate pair with U+FFFD", line)
                value = json.loads(cleaned)
        yield value, line
        at = end
    if in_list:
        raise source.error("not valid JSON: the list is never closed. Is the file cut short?", line)


def _unwrap(value: Any) -> list[Any]:
    """The records in {"data": [...]} and its like, or the value itself."""
    if isinstance(value, dict):
        fields = lower_keys(value)
        own = {"text", "content", "tokens", "words", "sentence", "sentences", "passages"} & fields.keys()
        if (
            not own
            and not isinstance(fields.get("data"), dict)
            and (key := first_key(fields, _WRAPPERS, list))
        ):
            return fields[key]
    return [value]


def read_records(source: Source) -> Iterator[Record]:
    for value, line in _values(source):
        for item in _unwrap(value):
            match item:
                case dict():
                    yield Record(lower_keys(item), line)
                case [str(text), dict(fields)]:
                    yield Record({**lower_keys(fields), "text": text}, line)
                case None:
                    source.leave_out("a record that is null", line)
                case _:
                    raise source.error(f"expected a record in braces, not {show(item)}", line)
