"""Recognising a table of records, and finding its header or else its columns of sentences and tags."""

import csv
import io
import re

from ..source import Source
from ..texts.header import SEARCHED_LINES, Header, column_names, find_header
from .cells import split_tags
from .keys import TEXT_KEYS
from .spans import EDGE_KEYS, SPAN_KEYS
from .with_tokens import TAG_KEYS, TOKEN_KEYS

_KNOWN_COLUMNS = tuple(dict.fromkeys((*TEXT_KEYS, *TOKEN_KEYS, *TAG_KEYS, *SPAN_KEYS, "annotation_id")))
_LIST_CELL = re.compile(
    r"""(?:^|[,;\t|])[ ]?"?(?:
        \[[ ]?\{[ ]?["']+\w+["']+:                          # [{"start":
        | \[[ ]?[\[(][0-9]+,[ ]?[0-9]+,                     # [[0, 4,
        | \[[ ]?[\[(]?["']+[^\t]{1,99}?["'](?:,?[ ]?["']|\])  # ['Kari', '
        | \{[ ]?["']+\w+["']+:[ ]?\[                        # {"PER": [
    )""",
    re.VERBOSE,
)
EDGE_COLUMNS = {name for pair in EDGE_KEYS for name in pair}


def _header(source: Source) -> Header | None:
    lines = io.StringIO(source.text[: 1 << 20], newline="").readlines()[:SEARCHED_LINES]
    cells = {cell.strip(' "') for line in lines for cell in re.split(r"[,;\t|\r\n]", line.lower())}
    found = []
    for name in _KNOWN_COLUMNS:
        header = find_header(lines, name) if name in cells else None
        if header and len(header.cells) > 1 and name in names_of(header):
            found.append(header)
    return min(found, key=lambda header: header.start, default=None)


def names_of(header: Header) -> list[str]:
    """Distinct names in lower case, with _ for a space."""
    return column_names(["_".join(cell.lower().split()) for cell in header.cells])


def _cells(line: str, separator: str) -> list[str]:
    """Those of one line alone, cut to stay within the `csv` module's limit on a cell."""
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def sentence_columns(source: Source) -> tuple[str, int, int] | None:
    """The separator, and the columns of the sentence and its tags, if most rows have both."""
    lines = source.sample[:SEARCHED_LINES]
    for separator in "\t,;|":
        fitting = []
        for line in lines:
            cells = _cells(line, separator)
            tags = [split_tags(cell) or [] for cell in cells]
            at = max(range(len(cells)), key=lambda i: len(tags[i]))
            texts = [i for i, cell in enumerate(cells) if cell.strip() and not tags[i]]
            if len(tags[at]) > 1 and texts:
                text = max(texts, key=lambda i: len(cells[i]))
                in_characters = not cells[text].isascii() and len(cells[text]) == len(tags[at]) > 2
                if " " in cells[text].strip() or in_characters:
                    fitting.append((separator, text, at))
        if fitting and 2 * len(fitting) >= len(lines) - 2:
            return fitting[0]
    return None


def looks_like_table(source: Source) -> bool:
    header = _header(source)
    names = set(names_of(header)) if header else set()
    # A column file may also give each token's offsets, but it has a tag on each line.
    by_entity = len(names & EDGE_COLUMNS) > 1 and not any(
        "O" in re.split(r"[,;\t|]", line) for line in source.sample
    )
    if by_entity or "annotation_id" in names or sentence_columns(source):
        return True
    return bool(header) and any("[" in line and _LIST_CELL.search(line) for line in source.lines)


def find_columns(source: Source) -> Header:
    """The header. A file of sentences and their tags needs none, or may name its columns anything."""
    header, sentences = _header(source), sentence_columns(source)
    names = set(names_of(header)) if header else set()
    if header and (sentences is None or (names & set(TAG_KEYS) and names & {*TEXT_KEYS, *TOKEN_KEYS})):
        return header
    if sentences is None:
        raise source.error("expected a header row with a column named text or tokens", 1)
    separator, text, tags = sentences
    for top, line in enumerate(source.lines):
        cells = _cells(line, separator)
        if len(cells) > max(text, tags) and split_tags(cells[tags]):
            cells = [{text: "text", tags: "tags"}.get(i, "") for i in range(len(cells))]
            return Header(max(top - 1, 0), top, cells, separator, padded=False)
    raise source.error("expected a sentence and its tags on each row", 1)
