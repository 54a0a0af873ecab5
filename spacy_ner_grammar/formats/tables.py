"""A table with a record on each row and its entities as JSON in a cell, as Label Studio's CSV export has."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from .document import Document
from .json_files import read_documents
from .records import Record
from .source import Source, show
from .text_json import TEXT_KEYS

_LIST = re.compile(r"""\[\s*(?:\{\s*["']|\[\s*[0-9]|\]$)""")
_LIST_CELL = re.compile(r"""(?:^|[,;\t]) ?"?\[ ?(?:\{ ?["']+\w+["']+:|\[[0-9]+, ?[0-9]+,)""")


def looks_like_table(lines: list[str]) -> bool:
    return any("[" in line and line[0] != "#" and _LIST_CELL.search(line) for line in lines)


def _header(source: Source) -> tuple[int, str, list[str]]:
    """The header's line, separator and names."""
    for line, text in enumerate(source.lines[:10], 1):
        for separator in ",;\t":
            names = [name.strip(' "').lower() for name in text.split(separator)]
            if len(names) > 1 and set(names) & set(TEXT_KEYS):
                return line, separator, names
    raise source.error("expected a header row with a column named text", 1)


def _value(name: str, cell: str, line: int, source: Source) -> Any:
    if name == "text" or not _LIST.match(cell.strip()):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise source.error(f"the {name!r} cell is not valid JSON: {show(cell)}", line) from None


def _records(source: Source) -> Iterator[Record]:
    top, separator, names = _header(source)
    file = io.StringIO(source.text, newline="")
    for line in range(1, top + 1):
        if (text := file.readline().strip("\r\n\t ,;")) and line < top:
            source.repair("skipped a line above the header", line, show(text))
    padded = f"{separator} " in source.lines[top - 1]
    reader, line = csv.reader(file, delimiter=separator, strict=True, skipinitialspace=padded), top + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row[len(names) :]):
                raise source.error(f"the row has {len(row)} cells, but the header has {len(names)}", line)
            if any(cell.strip() for cell in row):
                cells = zip(names, row, strict=False)
                yield Record({name: _value(name, cell, line, source) for name, cell in cells}, line)
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"not valid CSV ({error}): export JSON instead", line) from None


def parse_table(source: Source) -> Iterator[Document]:
    return read_documents(list(_records(source)), source)
