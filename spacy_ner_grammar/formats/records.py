"""From text or bytes to records, for gold and raw text alike: JSON, CSV and TSV, Parquet and Arrow.

A bad record is yielded as `Malformed`. Reading gold stops at the first, and reading raw text goes on.
"""

from __future__ import annotations

import base64
import csv
import datetime
import json
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from . import streams
from .streams import MAX_LINE, MAX_NESTING, bounded_lines, encoding_fault

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq

SEARCHED_LINES = 50
"""A table's header lies within this many lines of its top."""
PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1\0", b"\xff\xff\xff\xff"
"""The bytes with which each kind of file starts."""

# A table of one column has no separator, so its commas are text.
_NO_SEPARATOR = "\x1f"
_JSON = json.JSONDecoder(strict=False)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"the JSON is nested more than the limit of {MAX_NESTING} levels deep"
_BATCH_ROWS = 256


class Record(NamedTuple):
    """Named values, and the line on which they start, from 1. In Parquet, that is the number of the row."""

    fields: dict[str, Any]
    line: int

    @property
    def id(self) -> str | None:
        """The id of the record or its document, if it has one under a usual key."""
        key = first_key(self.fields, ("doc_id", "doc_key", "orig_id", "org_id", "id"), (str, int, float))
        if key is None:
            return None
        value = self.fields[key]
        # A data frame with a gap in the column saves 1 as 1.0.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Malformed(NamedTuple):
    """A record that cannot be read. `content` is as much of it as is worth showing."""

    line: int
    reason: str
    content: str | None = None
    is_too_long: bool = False


def lower_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields with their keys in lower case, and without outer spaces."""
    return {key.strip().lower(): value for key, value in fields.items()}


def first_key(fields: dict[str, Any], keys: tuple[str, ...], kind: type | tuple[type, ...]) -> str | None:
    """The first of these keys whose value is of this type."""
    return next((key for key in keys if isinstance(fields.get(key), kind)), None)


def matching_names(names: Iterable[str], wanted: str) -> list[str]:
    """The names that equal `wanted` or, failing that, differ only in case and outer spaces."""
    names = list(names)
    if exact := [name for name in names if name == wanted]:
        return exact
    return [name for name in names if name.strip().casefold() == wanted.strip().casefold()]


def plain(value: Any) -> Any:
    """The nearest JSON value: Parquet also has dates, decimals, bytes and NaN."""
    match value:
        case Mapping():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case str() | int() | None:
            return value
        case bytes():
            return base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
    # NumPy's numbers and arrays have `tolist`.
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def unreadable(number: int, line: str) -> Malformed | None:
    """What is wrong with one of `bounded_lines`, whatever its format, or None."""
    if len(line) > MAX_LINE and not line.endswith("\n"):
        return Malformed(number, f"the line is longer than {MAX_LINE:,} characters", line[:1000], True)
    if fault := encoding_fault(line):
        return Malformed(number, fault, line.removesuffix("\n"))
    return None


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


def decode_json(text: str, start: int = 0) -> tuple[Any, int, bool]:
    """The value at `start`, where it ends, and whether half of a surrogate pair in it became U+FFFD.

    Raises a JSONDecodeError for bad syntax, and another ValueError for a value past a limit.
    """
    try:
        value, end = _JSON.raw_decode(text, start)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING and too_deep(value):
        raise ValueError(_TOO_DEEP)
    if not _SURROGATE_ESCAPE.search(text, start, end):
        return value, end, False
    mended, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
    return json.loads(mended), end, count > 0


def read_json_lines(stream: IO[str]) -> Iterator[Record | Malformed]:
    """The object on each line that is not blank."""
    for number, line in bounded_lines(stream):
        if malformed := unreadable(number, line):
            yield malformed
        # Files joined with `cat` carry their byte-order marks into the middle.
        elif line := line.removeprefix("\ufeff").strip():
            try:
                yield Record(_json_object(line), number)
            except json.JSONDecodeError as error:
                yield Malformed(number, f"not one JSON object: {error.msg}: column {error.colno}", line)
            except ValueError as error:
                yield Malformed(number, str(error), line)


def _json_object(line: str) -> dict[str, Any]:
    if line.startswith("["):
        raise ValueError("a JSON array, but JSONL has one object a line; `jq -c '.[]'` converts it")
    value, end, _ = decode_json(line)
    if end < len(line):
        raise json.JSONDecodeError("Extra data", line, end)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


class Header(NamedTuple):
    """The header takes the lines from `start` up to `end`, counted from 0."""

    start: int
    end: int
    cells: list[str]
    separator: str
    padded: bool

    @property
    def width(self) -> int:
        """How many of the columns have a name."""
        return sum(bool(cell.strip()) for cell in self.cells)


def find_header(lines: list[str], text_field: str) -> Header | None:
    """The first row that names the text field and has only titles above it; else the widest row."""
    tables = [_candidate_rows(lines, separator) for separator in ",;\t|"]
    named = [row for rows in tables if (row := _first_naming(rows, text_field))]
    if named:
        header = min(named, key=lambda row: (row.start, -len(row.cells)))
    else:
        filled = [row for rows in tables for row in rows if row.width]
        if not filled:
            return None
        header = min(filled, key=lambda row: (row.width < 2, row.start, -row.width))
    return header if len(header.cells) > 1 else header._replace(separator=_NO_SEPARATOR)


def _candidate_rows(lines: list[str], separator: str) -> list[Header]:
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


class _Lines:
    """Numbered lines that can be put back, so that an unclosed quote costs one row and no more."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self._waiting: deque[tuple[int, str]] = deque()
        self.taken: list[tuple[int, str]] = []

    def take(self) -> Iterator[str]:
        """The lines from the start of the next row."""
        self.taken, size = [], 0
        while size <= MAX_LINE:
            item = self._waiting.popleft() if self._waiting else next(self._lines, None)
            if item is None:
                return
            self.taken.append(item)
            size += len(item[1])
            yield item[1]

    def keep_only_first(self) -> None:
        """Put back all but the first line of the row."""
        self._waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def read_table(
    numbered: Iterable[tuple[int, str]], header: Header, *, tsv: bool = False, quoted: bool = True
) -> Iterator[Record | Malformed]:
    """The rows below the header, less empty ones and repeats of it. A short row lacks its last fields.

    tsv: whether the file's name says so, which a table of one column cannot show.
    quoted: whether a quotation mark may enclose a cell.
    """
    lines, names = _Lines(islice(numbered, header.end, None)), column_names(header.cells)
    bare = header.separator == "\t" or (tsv and header.separator == _NO_SEPARATOR)
    while (cells := _next_row(lines, header, bare=bare, quoted=quoted)) is not None:
        number, raw = lines.taken[0][0], "".join(line for _, line in lines.taken)
        if malformed := unreadable(number, raw):
            yield malformed
        elif isinstance(cells, str):
            yield Malformed(number, cells, raw.removesuffix("\n"))
        elif any(cell.strip() for cell in cells[len(names) :]):
            reason = f"{len(cells)} cells under {len(names)} columns; quote text that holds the separator"
            yield Malformed(number, reason, raw.removesuffix("\n"))
        elif any(cell.strip() for cell in cells) and not (header.width > 1 and cells == header.cells):
            columns = zip(names, header.cells, cells, strict=False)
            yield Record({name: cell for name, title, cell in columns if cell or title.strip()}, number)


def _next_row(lines: _Lines, header: Header, *, bare: bool, quoted: bool) -> list[str] | str | None:
    """The next row's cells, why it is malformed, or None at the end. `bare` rows may lack quoting."""
    reader = csv.reader(
        lines.take(),
        delimiter=header.separator,
        skipinitialspace=header.padded,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    try:
        cells = next(reader, None)
    except csv.Error as error:
        problem = f"not valid CSV: a quoted cell is not closed properly, or is too long ({error})"
    else:
        if not bare or len(lines.taken) < 2 or not _are_whole_rows(lines.taken, header):
            return cells
    lines.keep_only_first()
    # Many programs write TSV with no quoting, so there a stray quote is just a character.
    return lines.taken[0][1].rstrip("\r\n").split(header.separator) if bare else problem


def _are_whole_rows(lines: list[tuple[int, str]], header: Header) -> bool:
    """Whether what looks like one cell across lines is really rows between two stray quotes."""
    separators = len(header.cells) - 1
    return separators > 0 and all(line.count(header.separator) == separators for _, line in lines)


def open_arrow(stream: IO[bytes]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The schema and the rows of a Parquet or Arrow file.

    Such a file may store a long value once for many rows, and so expand without bound. Each batch has
    those values written out, so that its size can be counted, and few enough rows to fit in memory.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    start = stream.read(len(ARROW_FILE))
    stream.seek(0)
    if start.startswith(ARROW_FILE):
        file = pa.ipc.open_file(stream)
        schema, batches = file.schema, _sliced(map(file.get_batch, range(file.num_record_batches)))
    elif start.startswith(ARROW_STREAM):
        file = pa.ipc.open_stream(stream)
        schema, batches = file.schema, _sliced(file)
    else:
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        schema, batches = file.schema_arrow, _parquet_batches(file)
    expanded = pa.schema(map(_expanded, schema))
    return schema, batches if expanded == schema else (batch.cast(expanded) for batch in batches)


def _rows_that_fit(row_bytes: int) -> int:
    return max(1, min(_BATCH_ROWS, streams.MAX_BYTES // max(row_bytes, 1)))


def _sliced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        size = _rows_that_fit(batch.nbytes)
        yield from (batch.slice(start, size) for start in range(0, len(batch), size))


def _parquet_batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        n_rows = max(group.num_rows, 1)
        columns = [group.column(i) for i in range(group.num_columns)]
        n_values = sum(column.num_values for column in columns)
        if max(group.total_byte_size, n_values) > n_rows * streams.MAX_BYTES:
            raise OverflowError(f"a row is larger than the limit of {streams.MAX_BYTES // 2**20} MB")
        # No value is longer than all that its column stores.
        longest = sum(column.total_uncompressed_size * column.num_values // n_rows for column in columns)
        yield from file.iter_batches(_rows_that_fit(longest), row_groups=[number], use_threads=False)


def _expanded(column: pa.Field) -> pa.Field:
    """The column with its categories, at any depth, as plain values."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        return column.with_type(kind.value_type)
    if pa.types.is_struct(kind):
        return column.with_type(pa.struct(map(_expanded, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        inner = _expanded(kind.value_field)
        return column if inner == kind.value_field else column.with_type(pa.large_list(inner))
    return column


def read_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Record | Malformed]:
    """The rows of the batches that `open_arrow` gives."""
    for number, row in enumerate(chain.from_iterable(map(_python_rows, batches)), 1):
        yield row._replace(line=number) if isinstance(row, Malformed) else Record(row, number)


def _python_rows(batch: pa.RecordBatch) -> list[dict[str, Any] | Malformed]:
    """A batch that fails is halved, until only the rows at fault are lost."""
    try:
        if batch.nbytes <= MAX_LINE:
            return batch.to_pylist()
        malformed = Malformed(0, f"the row is larger than the limit of {MAX_LINE:,} bytes", None, True)
    except (ValueError, OverflowError) as error:
        malformed = Malformed(0, f"a value cannot be read: {error}")
    half = len(batch) // 2
    return _python_rows(batch.slice(0, half)) + _python_rows(batch.slice(half)) if half else [malformed]
