"""The layout of a column file: what parts its cells, and which hold the tokens, tags and sentences."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from ..source import Source, show
from ..streams import MAX_NESTING
from .tags import UNKNOWN, are_chunks, is_tag, label_of

_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_SAMPLE_LINES = 2000
_TOKEN_NAME = re.compile(r"(tokens?|words?|form|text|char(acter)?s?)(_?text)?", re.IGNORECASE)
_TAG_NAME = re.compile(
    r"(.*[ _-])?(tags?|labels?|ner?|bio|iob2?|entity|entities|type)[ _-]?\d*", re.IGNORECASE
)
SENTENCE_NAME = re.compile(r"sent(ence)?[ _-]?(#|id|idx|no\.?|nr|num|number|index)?", re.IGNORECASE)
_DOCUMENT_NAME = re.compile(r"doc(ument)?[ _-]?(#|id|idx|no\.?|nr|num|number|index)?", re.IGNORECASE)
# A spreadsheet or a data frame may save 1 as 1.0 or 1E+00.
NUMBER = re.compile(r"[0-9]+(\.0+|(\.[0-9]+)?E\+[0-9]+)?")
_NOT_GOLD_NAME = re.compile(r".*(chunk|pred|guess).*", re.IGNORECASE)


class Row(NamedTuple):
    """A line of a column file. `cells` is empty for a blank line, and never ends in an empty cell."""

    line: int
    text: str
    cells: list[str]


def _split(text: str, separator: str) -> list[str]:
    if separator == "\t" and "\t" in text:
        cells = text.split("\t")
    elif separator in " \t":
        cells = re.split(r"[ \t]+", text.strip(" \t"))
        if text[:1] == " " and is_tag(cells[0]) and all(map(is_tag, cells)) and len(cells) == 1:
            cells.insert(0, "")  # The token is itself a space.
    elif text.startswith(separator * 2) and text.strip(separator + " "):
        cells = [separator, *text[2:].split(separator)]  # The token is the separator, left unquoted.
    else:
        try:
            cells = next(csv.reader([text], delimiter=separator, strict=True, skipinitialspace=True), [])
        except csv.Error:
            cells = text.split(separator)
    cells = [cell.strip() or cell.strip(" ") for cell in cells]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _separator(lines: list[str]) -> str:
    """The separator that uncovers tags on the most lines."""
    sample = list(islice((line for line in lines if line.strip()), _SAMPLE_LINES))

    def score(separator: str) -> int:
        rows = (_split(line, separator) for line in sample if separator in line)
        return sum(len(cells) > 1 and any(is_tag(cell.strip('"')) for cell in cells) for cells in rows)

    scores = {separator: score(separator) for separator in "\t,;| "}
    if not any(scores.values()):
        return max(scores, key=lambda separator: sum(separator in line for line in sample))
    return max(scores, key=scores.__getitem__)


def _unquote(rows: list[Row]) -> None:
    """Undo a spreadsheet's quoting, unless quotation marks also stand bare, as they do in plain files."""
    quoted = {cell for row in rows if row.text[:2] != "# " for cell in row.cells if '"' in cell}
    if all(map(_QUOTED.fullmatch, quoted)) and any(
        re.search(r'[",;]', cell[1:-1]) or is_tag(cell[1:-1]) for cell in quoted
    ):
        for row in rows:
            row.cells[:] = [cell[1:-1].replace('""', '"') if cell in quoted else cell for cell in row.cells]


def _put_token_first(rows: list[Row]) -> None:
    """Some files begin each line with the tag. The token is then in the first column of other text."""
    rows = [row for row in rows if len(row.cells) > 1 and not row.cells[0].startswith(("#", "-DOC"))]
    sample = [row.cells for row in rows[:_SAMPLE_LINES]]
    if 2 * sum(is_tag(cells[0]) and cells[0] not in UNKNOWN for cells in sample) <= len(sample):
        return
    for i, column in enumerate(zip(*(cells for cells in sample if is_tag(cells[0])), strict=False)):
        if 2 * sum(is_tag(cell) or cell.isdecimal() for cell in column) <= len(column):
            for row in rows:
                row.cells[: i + 1] = row.cells[i : i + 1] + row.cells[:i]
            return


def _join_labels(rows: list[Row]) -> None:
    """Put a label with spaces in it back together, where spaces also part the columns.

    Words after a tag could be a remark instead. They are a label's if no O has any, and if the label's
    first word never stands alone. After Label Studio's two filler columns they always are.
    """
    for row in rows:
        if row.cells[1:3] == ["-X-", "_"] and len(row.cells) > 4:
            row.cells[3:] = [" ".join(row.cells[3:])]
    filled = [row.cells for row in rows if len(row.cells) > 1 and not row.text.startswith(("# ", "-DOC"))]
    widths = Counter(len(cells) for cells in filled if cells[-1] == "O")
    if not widths:
        return
    at = widths.most_common(1)[0][0] - 1
    longer = [cells for cells in filled if len(cells) > at + 1]
    alone = {label_of(cells[at]) for cells in filled if len(cells) == at + 1}
    if all(label_of(cells[at]) not in alone and not is_tag(cells[-1]) for cells in longer):
        for cells in longer:
            cells[at:] = [" ".join(cells[at:])]


def read_rows(lines: list[str]) -> list[Row]:
    """Split the lines into cells, whatever separates them, with the token before its tags."""
    separator = _separator(lines)
    rows = [Row(line, text, _split(text, separator)) for line, text in enumerate(lines, 1)]
    if separator in " \t":
        _unquote(rows)
    if separator == " ":
        _join_labels(rows)
    _put_token_first(rows)
    return rows


class Layout(NamedTuple):
    """Column numbers. `counter` counts tokens; `sentence` and `document` change where a new one starts."""

    token: int
    tags: list[int]
    width: int
    counter: int | None = None
    sentence: int | None = None
    document: int | None = None


def is_header(cells: Sequence[str]) -> bool:
    """Whether these cells name a column of tokens and one of tags."""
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
    """Work out what each column holds from `rows`, the lines that are surely tokens."""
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
