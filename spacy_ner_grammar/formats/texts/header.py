"""Finding a table's header row and separator from its first lines."""

import csv
from typing import NamedTuple

from .records import matching_names

SEARCHED_LINES = 50
# A table of one column has no separator, so its commas are text.
NO_SEPARATOR = "\x1f"


class Header(NamedTuple):
    """The header takes the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    cells: list[str]
    separator: str
    padded: bool

    @property
    def width(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_header(lines: list[str], text_field: str) -> Header | None:
    """The first row that names the text field and has only titles above it; else the widest row."""
    tables = [_rows(lines, separator) for separator in ",;\t|"]
    named = [row for rows in tables if (row := _first_naming(rows, text_field))]
    if named:
        header = min(named, key=lambda row: (row.start, -len(row.cells)))
    else:
        filled = [row for rows in tables for row in rows if row.width]
        if not filled:
            return None
        header = min(filled, key=lambda row: (row.width < 2, row.start, -row.width))
    return header if len(header.cells) > 1 else header._replace(separator=NO_SEPARATOR)


def _rows(lines: list[str], separator: str) -> list[Header]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Header] = []
    start = 0
    try:
        for cells in reader:
            padded = len(cells) > 1 and lines[start].count(f"{separator} ") >= len(cells) - 1
            rows.append(Header(start, reader.line_num, cells, separator, padded))
            start = reader.line_num
    except csv.Error:
        pass  # An oversized cell ends the search. Reading the rows reports it.
    return rows


def _first_naming(rows: list[Header], text_field: str) -> Header | None:
    above = 0
    for row in rows:
        # Below a row as wide as this one, "text" is a value, as in a column of media types.
        if matching_names(row.cells, text_field) and above < max(row.width, 2):
            return row
        above = max(above, row.width) if row.width else 0
    return None


def column_names(cells: list[str]) -> list[str]:
    """Distinct names; a column without one is named after its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell.strip() or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
