"""Splitting the lines of a column file into cells, whatever separates them."""

import csv
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from .tags import UNKNOWN, is_tag, label_of

_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_SAMPLE_LINES = 2000


class Row(NamedTuple):
    """`cells` is empty for a blank line, and never ends in an empty cell."""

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
    separator = _separator(lines)
    rows = [Row(line, text, _split(text, separator)) for line, text in enumerate(lines, 1)]
    if separator in " \t":
        _unquote(rows)
    if separator == " ":
        _join_labels(rows)
    _put_token_first(rows)
    return rows
