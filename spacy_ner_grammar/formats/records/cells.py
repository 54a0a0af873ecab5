"""Lists that a table or a record holds as text: JSON, Python's or NumPy's notation, or a row of tags."""

import ast
import json
import re
import warnings
from typing import Any

from ..tagged.tags import UNKNOWN, is_tag

_NUMBER = re.compile(r"-?[0-9]{1,9}")
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
# NumPy parts items by whitespace alone, and Python would read two such strings as one.
_ITEM_END = re.compile(rf"""({_STRING}|[0-9\]}})])(\s++(?=['"0-9\[{{(-]))?""")


def read_literal(text: str) -> Any:
    """The list or dict that the text spells. Raises ValueError if there is none."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        with_commas = _ITEM_END.sub(lambda match: match[1] + ("," if match[2] else ""), text.strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            # Tuples become lists, and whatever JSON cannot hold is refused.
            return json.loads(json.dumps(ast.literal_eval(with_commas)))
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(text) from error


def split_tags(text: str) -> list[str] | None:
    """The tags in 'B-PER I-PER O' or 'B-PER,I-PER,O', or their numbers. None for any other text."""
    tags = text.replace(",", " ").split()
    if tags and all(map(_NUMBER.fullmatch, tags)):
        return tags
    return tags if all(map(is_tag, tags)) and not set(tags) <= set(UNKNOWN) else None
