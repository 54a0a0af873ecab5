"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from .header import NO_SEPARATOR, SEARCHED_LINES, Header, column_names, find_header
from .records import MAX_LINE, Item, Reject, encoding_fault, make_item, matching_names
from .text import bounded_lines, unreadable


class _Lines:
    """Numbered lines that can be put back, so that an unclosed quote costs one row and no more."""

    def __init__(self, stream: IO[str]) -> None:
        self._lines = bounded_lines(stream)
        self.waiting = deque(islice(self._lines, SEARCHED_LINES))
        self.taken: list[tuple[int, str]] = []

    def take(self) -> Iterator[str]:
        self.taken, size = [], 0
        while size <= MAX_LINE:
            item = self.waiting.popleft() if self.waiting else next(self._lines, None)
            if item is None:
                return
            self.taken.append(item)
            size += len(item[1])
            yield item[1]

    def keep_only_first(self) -> None:
        self.waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def read_table(stream: IO[str], file: str, text_field: str, *, tsv: bool) -> Iterator[Item]:
    lines = _Lines(stream)
    header = find_header([line for _, line in lines.waiting], text_field)
    if header is None:
        return
    number = header.start + 1
    if fault := encoding_fault("".join(header.cells)):
        yield Reject(file, number, f"the whole file is left out: its header is {fault}")
        return
    if len(found := matching_names(header.cells, text_field)) > 1:
        yield Reject(file, number, f"the whole file is left out: it has {len(found)} columns {text_field!r}")
        return
    for _ in range(header.end):
        lines.waiting.popleft()
    bare = header.separator == "\t" or (tsv and header.separator == NO_SEPARATOR)
    names = column_names(header.cells)
    unnamed = {name for name, cell in zip(names, header.cells, strict=True) if not cell.strip()}
    while (cells := _next_row(lines, header, bare=bare)) is not None:
        number, raw = lines.taken[0][0], "".join(line for _, line in lines.taken)
        if reject := unreadable(file, number, raw):
            yield reject
        elif isinstance(cells, str):
            yield Reject(file, number, cells, raw.removesuffix("\n"))
        elif any(cell.strip() for cell in cells[len(names) :]):
            reason = f"{len(cells)} cells under {len(names)} columns; quote text that holds the separator"
            yield Reject(file, number, reason, raw.removesuffix("\n"))
        elif any(cell.strip() for cell in cells) and not (header.width > 1 and cells == header.cells):
            pairs = zip(names, cells, strict=False)
            fields = {name: cell for name, cell in pairs if cell or name not in unnamed}
            if found and found[0].strip() in fields:
                fields |= {name: "" for name in names[len(cells) :] if name not in unnamed}
            yield make_item(file, number, fields, text_field)


def _next_row(lines: _Lines, header: Header, *, bare: bool) -> list[str] | str | None:
    """The next row's cells, why it is malformed, or None at the end. `bare` rows may lack quoting."""
    reader = csv.reader(lines.take(), delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    try:
        cells = next(reader, None)
    except csv.Error as error:
        problem = f"a quoted cell is not closed properly ({error})"
    else:
        if not bare or len(lines.taken) < 2 or not _are_whole_rows(lines.taken, header):
            return cells
    lines.keep_only_first()
    # Many programs write TSV with no quoting, so there a stray quote is just a character.
    return lines.taken[0][1].removesuffix("\n").split(header.separator) if bare else problem


def _are_whole_rows(lines: list[tuple[int, str]], header: Header) -> bool:
    """Whether what looks like one cell across lines is really rows between two stray quotes."""
    separators = len(header.cells) - 1
    return separators > 0 and all(line.count(header.separator) == separators for _, line in lines)
