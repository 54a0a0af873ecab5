"""Working out which columns of a column file hold the tokens, the tags and the sentence numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..source import MAX_NESTING, Source, show
from .rows import Row
from .tags import UNKNOWN, are_chunks, is_tag, label_of

_TOKEN_NAME = re.compile(r"(tokens?|words?|form|text|char(acter)?s?)(_?text)?", re.IGNORECASE)
_TAG_NAME = re.compile(
    r"(.*[ _-])?(tags?|labels?|ner?|bio|iob2?|entity|entities|type)[ _-]?\d*", re.IGNORECASE
)
SENTENCE_NAME = re.compile(r"sent(ence)?[ _-]?(#|id|idx|no\.?|nr|num|number|index)?", re.IGNORECASE)
_DOCUMENT_NAME = re.compile(r"doc(ument)?[ _-]?(#|id|idx|no\.?|nr|num|number|index)?", re.IGNORECASE)
# A spreadsheet or a data frame may save 1 as 1.0 or 1E+00.
NUMBER = re.compile(r"[0-9]+(\.0+|(\.[0-9]+)?E\+[0-9]+)?")
_NOT_GOLD_NAME = re.compile(r".*(chunk|pred|guess).*", re.IGNORECASE)


class Layout(NamedTuple):
    """Column numbers. `counter` counts tokens; `sentence` and `document` change where a new one starts."""

    token: int
    tags: list[int]
    width: int
    counter: int | None = None
    sentence: int | None = None
    document: int | None = None


def is_header(cells: Sequence[str]) -> bool:
    return (
        any(map(_TOKEN_NAME.fullmatch, cells))
        and not any(map(is_tag, cells[1:]))
        and (any(map(_TAG_NAME.fullmatch, cells)) and not cells[0].startswith("#"))
    )


def _named(header: Sequence[str], name: re.Pattern[str]) -> int | None:
    return next((i for i, cell in enumerate(header) if name.fullmatch(cell)), None)


def _is_numeric(column: Counter[str]) -> bool:
    return sum(count for value, count in column.items() if NUMBER.fullmatch(value)) >= 0.8 * column.total()


def _tag_columns(columns: list[Counter[str]], first: int) -> list[int]:
    found = []
    for i, column in enumerate(columns[first:], first):
        tags = [value for value in column if is_tag(value)]
        # A column of nothing but - or _ is filler, not a column of unknown tags.
        if any(tag not in UNKNOWN for tag in tags) and 2 * sum(column[tag] for tag in tags) > column.total():
            found.append(i)
    last = columns[-1]
    if not found and len(columns) > first and (last["O"] or last["o"] or any(map(label_of, last))):
        return [len(columns) - 1]
    return found


def _gold_columns(
    tags: list[int], columns: list[Counter[str]], header: Sequence[str], source: Source
) -> list[int]:
    """Those of the columns of tags that hold neither chunks nor predictions."""
    named = {i for i, name in enumerate(header) if _NOT_GOLD_NAME.fullmatch(name)}
    gold = [i for i in tags if i not in named and not are_chunks(columns[i])]
    # A file may be meant to teach chunks, but only if they are its last word on each token.
    if not gold or (tags[-1] not in {*gold, *named} and not any(map(label_of, columns[gold[-1]]))):
        return tags[-1:]
    for i in tags:
        if i not in gold:
            source.leave_out("a column of chunks or predictions", detail=f"column {i + 1}")
    return gold


def find_layout(rows: Sequence[Row], header: Sequence[str], source: Source) -> Layout:
    """`rows` are the lines that are surely tokens."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    widest = max(rows, key=lambda row: len(row.cells))
    if len(widest.cells) > MAX_NESTING:
        raise source.error(f"the line has more than the limit of {MAX_NESTING} columns", widest.line)
    columns: list[Counter[str]] = [Counter() for _ in range(width)]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            if cell:
                column[cell] += 1
    token = _named(header, _TOKEN_NAME)
    tags = _tag_columns(columns, 1 if token is None else 0)
    tags = [i for i in tags if i != token]
    if not tags:
        raise source.error(
            f"found no column of tags such as O and B-PER in {show(rows[0].text)}. A column file has a token "
            "and its tag on each line; for tags that are numbers, give --tag-names, and for another kind of "
            "file, --format",
            rows[0].line,
        )
    first_tags, tags = tags[0], _gold_columns(tags, columns, header, source)
    index, sentence = None, _named(header, SENTENCE_NAME)
    if token is None:
        token = 0
        while token + 1 < first_tags and _is_numeric(columns[token]):
            token += 1
        if token + 1 < first_tags and all(
            re.fullmatch(r"Sentence:? ?\d+", value) for value in columns[token]
        ):
            sentence, token = token, token + 1
    values = columns[token] if token < width else Counter[str]()
    if values.total() > 5 and all(v == "O" or label_of(v) or v.isdecimal() for v in values):
        raise source.error(
            f"found only tags and numbers, and no tokens, in {show(rows[0].text)}", rows[0].line
        )
    document = _named(header, _DOCUMENT_NAME)
    for i in range(min(token, width)):
        if i not in (sentence, document) and columns[i] and _is_numeric(columns[i]):
            repeats = sum(a.cells[i : i + 1] == b.cells[i : i + 1] for a, b in pairwise(rows))
            if 2 * repeats >= len(rows) and sentence is None:
                sentence = i
            else:
                index = i
    if (index, width, tags) == (0, 5, [2, 3]):
        # Universal NER: the tag, an older corpus's tag, and the annotator.
        source.leave_out("the fourth column, where Universal NER keeps an older corpus's tags", rows[0].line)
        tags = [2]
    return Layout(token, tags, width, index, sentence, document)
