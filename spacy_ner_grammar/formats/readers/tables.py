"""Gold in CSV or TSV. A row holds a text or its tokens with their entities or tags, or else one entity."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from ..document import Document
from ..placing import offset
from ..records import (
    SEARCHED_LINES,
    Header,
    Record,
    column_names,
    find_header,
    matching_names,
    read_table,
    too_deep,
)
from ..source import Report, Source, show
from .fields import EDGE_KEYS, SPAN_KEYS, TEXT_KEYS, chosen_key, looks_like_spans
from .structured import read_documents
from .tags import split_tags
from .tokens import TAG_KEYS, TOKEN_KEYS

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
# NumPy parts items by whitespace alone, and Python would read two such strings as one.
_ITEM_END = re.compile(rf"""({_STRING}|[0-9\]}})])(\s++(?=['"0-9\[{{(-]))?""")
_KNOWN_COLUMNS = tuple(
    dict.fromkeys((*TEXT_KEYS, *TOKEN_KEYS, *TAG_KEYS, *SPAN_KEYS, "annotation_id", "begin offset"))
)
_CELL_START = r'(?:^|[,;\t|])[ ]?"?'
_SPANS_CELL = re.compile(
    _CELL_START
    + r"""(?:
        \[[ ]?\[?\{[ ]?["']+\w+["']+:     # [{"start":
        | \[[ ]?[\[(][0-9]+,[ ]?[0-9]+,  # [[0, 4,
    )""",
    re.VERBOSE,
)
_NAMES_CELL = re.compile(
    _CELL_START
    + r"""(?:
        \[[ ]?[\[(]?["']+[^\t]{1,99}?["'](?:,?[ ]?["']|\])  # ['Kari', '
        | \{[ ]?["']+\w+["']+:[ ]?\[                      # {"PER": [
    )""",
    re.VERBOSE,
)
_COMPREHEND_COLUMNS = {"file", "begin_offset", "end_offset", "type"}
EDGE_COLUMNS = {name for pair in EDGE_KEYS for name in pair}
_LITERAL = re.compile(r"""\[\s*(?:[{(\["']|-?[0-9]|\]$)|\{\s*(?:["']|\}$)""")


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


def _chosen_columns(source: Source) -> list[str]:
    return [name.strip().lower() for name in (source.options.text_field, source.options.spans_key) if name]


def _header(source: Source) -> Header | None:
    """The first row that names a known column. Above cells that hold spans, any names will do."""
    lines = io.StringIO(source.text[: 1 << 20], newline="").readlines()[:SEARCHED_LINES]
    cells = {cell.strip(' "') for line in lines for cell in re.split(r"[,;\t|\r\n]", line.lower())}
    found = []
    for name in (*_chosen_columns(source), *_KNOWN_COLUMNS):
        header = find_header(lines, name) if name in cells else None
        if header and len(header.cells) > 1 and matching_names(header.cells, name):
            found.append(header)
    if not found and any(map(_SPANS_CELL.search, lines)):
        header = find_header(lines, "text")
        return None if header is None or any(map(_LITERAL.match, header.cells)) else header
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
    """Whether the rows hold whole texts or entities, and not a token each."""
    header = _header(source)
    names = set(names_of(header)) if header else set()
    # A column file may also give each token's offsets, but it has a tag on each line.
    by_entity = len(names & EDGE_COLUMNS) > 1 and not any(
        "O" in re.split(r"[,;\t|]", line) for line in source.sample
    )
    if by_entity or "annotation_id" in names or sentence_columns(source):
        return True
    lines = (line for line in source.lines if "[" in line)
    return any(_SPANS_CELL.search(line) or (header and _NAMES_CELL.search(line)) for line in lines)


def find_columns(source: Source) -> Header:
    """The header. A file of sentences and their tags needs none, or may name its columns anything."""
    header, sentences = _header(source), sentence_columns(source)
    names = set(names_of(header)) if header else set()
    is_known = names & set(TAG_KEYS) and names & {*TEXT_KEYS, *TOKEN_KEYS}
    is_chosen = header and source.options.spans_key and matching_names(header.cells, source.options.spans_key)
    if header and (sentences is None or is_known or is_chosen):
        return header
    if sentences is None:
        raise source.error("expected a header row that names the columns, such as text,spans", 1)
    separator, text, tags = sentences
    for top, line in enumerate(source.lines):
        cells = _cells(line, separator)
        if len(cells) > max(text, tags) and split_tags(cells[tags]):
            cells = [{text: "text", tags: "tags"}.get(i, "") for i in range(len(cells))]
            return Header(max(top - 1, 0), top, cells, separator, padded=False)
    raise source.error("expected a sentence and its tags on each row", 1)


def _value(name: str, cell: str, line: int, source: Source) -> Any:
    if name in ("text", source.options.text_field) and not cell.startswith(("['", '["')):
        return cell
    if not _LITERAL.match(cell.strip()):
        return cell
    try:
        value = read_literal(cell)
    except ValueError:
        must_be_list = (
            name in (*TAG_KEYS, *SPAN_KEYS, "tokens", "words")
            or _SPANS_CELL.match(cell)
            or re.search(r"['\"]start['\"]", cell)
        )
        if must_be_list and name not in ("text", "sentence"):
            raise source.error(f"the {name!r} cell is not a whole list: {show(cell)}", line) from None
        return cell
    return cell if too_deep(value) else value


def _records(source: Source) -> Iterator[Record]:
    header = find_columns(source)
    for line, text in enumerate(source.lines[: header.start], 1):
        if text := text.strip("\t ,;"):
            source.repair("skipped a line above the header", line, show(text))
    # Many programs write sentences into TSV with no quoting, so that a quotation mark is just a character.
    quoted = (
        header.separator != "\t" or re.search(r'""|"\[|"\{|"\t"', source.text) or not sentence_columns(source)
    )
    lines = enumerate(io.StringIO(source.text, newline=""), 1)
    names = dict(zip(column_names(header.cells), names_of(header), strict=True))
    names |= {title: title.lower() for title in names if title.lower() in _chosen_columns(source)}
    for cells, line in source.well_formed(read_table(lines, header, quoted=bool(quoted))):
        fields = {name: _value(name, cells.get(title, ""), line, source) for title, name in names.items()}
        yield Record(fields, line)


def _gather_entities(records: list[Record], source: Source) -> list[Record]:
    """Make one record of the rows of each text, where a row is an entity."""
    key = source.options.text_field or next((key for key in TEXT_KEYS if key in records[0].fields), None)
    if key not in records[0].fields:
        raise source.error(
            "has a row for each entity, but no column named text with the text that the offsets count. "
            "From `ner-grammar annotate`, convert the .jsonl or .parquet output instead"
        )
    texts: dict[str, Record] = {}
    for fields, line in records:
        text = str(fields[key])
        record = texts.setdefault(text, Record({key: text, "spans": []}, line))
        if any(fields.get(name) for name in EDGE_COLUMNS):
            record.fields["spans"].append({name: value for name, value in fields.items() if name != key})
        else:
            source.repair("read a row with no offsets as a text with no entities", line, show(text))
    return list(texts.values())


def comprehend_texts(source: Source) -> set[str]:
    """The names of the text files that a table of Amazon Comprehend's annotates. Empty for any other file."""
    if not source.name.endswith((".csv", ".tsv")) or b"offset" not in source.data[:10_000].lower():
        return set()
    header = _header(source)
    if header is None or not set(names_of(header)) >= _COMPREHEND_COLUMNS or "text" in names_of(header):
        return set()
    return {_file_name(record) for record in _records(replace(source, report=Report()))}


def _file_name(row: Record) -> str:
    return PurePosixPath(str(row.fields["file"]).strip()).name


def _with_texts(rows: list[Record], source: Source) -> list[Record]:
    """Comprehend's rows name a file beside the table, and a line of it if each line is a text."""
    beside = {path.name: path for path in sorted(source.file.parent.glob("*/*")) if path.is_file()}
    beside |= {path.name: path for path in source.file.parent.iterdir() if path.is_file()}
    by_line = "line" in rows[0].fields
    texts: dict[str, list[Record]] = {}
    for row in rows:
        name = _file_name(row)
        if name not in texts:
            if name not in beside:
                raise source.error(f"the text file {show(name)} must lie beside this one", row.line)
            file = replace(source, path=source.path.with_name(name), unpacked=beside[name])
            parts = (
                re.split(r"\r?\n", file.text.removesuffix("\n").removesuffix("\r"))
                if by_line
                else [file.text]
            )
            ids = [f"{name}:{number}" for number in range(len(parts))] if by_line else [name]
            texts[name] = [
                Record({"text": text, "spans": [], "id": id}, 1) for text, id in zip(parts, ids, strict=True)
            ]
        number = offset(row.fields["line"], row.line, source) if by_line else 0
        if not 0 <= number < len(texts[name]):
            raise source.error(f"{name} has no line {number}: its lines count from 0", row.line)
        record = texts[name][number]
        if not record.fields["spans"]:
            texts[name][number] = record._replace(line=row.line)
        record.fields["spans"].append(row.fields)
    return [record for records in texts.values() for record in records]


def _fill_blank_lists(records: list[Record], source: Source) -> None:
    """A blank cell means no entities, unless the table writes that as [] or says who annotated the row."""
    names = (chosen_key(records, source), *SPAN_KEYS)
    for name in records[0].fields if "annotation_id" not in records[0].fields else ():
        cells = [record.fields[name] for record in records]
        if name not in names and not any(map(looks_like_spans, cells)):
            continue
        if [] not in cells and any(isinstance(cell, list) for cell in cells):
            for fields, line in records:
                if isinstance(fields[name], str) and not fields[name].strip():
                    source.repair(f"read a blank {name!r} cell as a text with no entities", line)
                    fields[name] = []


def parse_table(source: Source) -> Iterator[Document]:
    """Read a CSV or TSV file of records."""
    records = list(_records(source))
    if records and records[0].fields.keys() >= _COMPREHEND_COLUMNS and "text" not in records[0].fields:
        records = _with_texts(records, source)
    elif records and any(set(pair) <= records[0].fields.keys() for pair in EDGE_KEYS):
        lists = (value for record in records for name, value in record.fields.items() if name != "fragments")
        if not any(isinstance(value, list) for value in lists) or "entity" in records[0].fields:
            records = _gather_entities(records, source)
    if records:
        _fill_blank_lists(records, source)
    return read_documents(records, source)
