"""CSV and TSV with a record on each row: a text or its tokens, and its entities or tags."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from ..document import Document
from ..source import Source, show
from ..texts.header import Header
from .cells import read_literal
from .documents import read_documents
from .json_values import Record, too_deep
from .keys import TEXT_KEYS
from .spans import EDGE_KEYS, SPAN_KEYS
from .table_layout import EDGE_COLUMNS, find_columns, names_of, sentence_columns
from .with_tokens import TAG_KEYS

_LITERAL = re.compile(r"""\[\s*(?:[{(\["']|-?[0-9]|\]$)|\{\s*(?:["']|\}$)""")


def _value(name: str, cell: str, line: int, source: Source) -> Any:
    if name == "text" and not cell.startswith(("['", '["')):
        return cell
    if not _LITERAL.match(cell.strip()):
        return cell
    try:
        value = read_literal(cell)
    except ValueError:
        must_be_list = name in (*TAG_KEYS, *SPAN_KEYS, "tokens", "words") or re.search(
            r"['\"]start['\"]", cell
        )
        if must_be_list and name not in ("text", "sentence"):
            raise source.error(f"the {name!r} cell is not a whole list: {show(cell)}", line) from None
        return cell
    return cell if too_deep(value) else value


def _rows(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    file = io.StringIO(source.text, newline="")
    for line in range(1, header.end + 1):
        text = file.readline().strip("\r\n\t ,;")
        if text and line <= header.start:
            source.repair("skipped a line above the header", line, show(text))
    # Many programs write sentences into TSV with no quoting, so that a quotation mark is just a character.
    bare = (
        header.separator == "\t"
        and not re.search(r'""|"\[|"\{|"\t"', source.text)
        and sentence_columns(source)
    )
    reader = csv.reader(
        file,
        delimiter=header.separator,
        strict=True,
        skipinitialspace=header.padded,
        quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL,
    )
    line = header.end + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row) and row != header.cells:
                yield line, row
            line = header.end + reader.line_num + 1
    except csv.Error as error:
        raise source.error(f"not valid CSV ({error}): export JSON instead", line) from None


def _records(source: Source) -> Iterator[Record]:
    header = find_columns(source)
    names = names_of(header)
    for line, row in _rows(source, header):
        if any(cell.strip() for cell in row[len(names) :]):
            raise source.error(f"the row has {len(row)} cells, but the header has {len(names)}", line)
        row += [""] * (len(names) - len(row))
        cells = zip(names, row, strict=False)
        yield Record({name: _value(name, cell, line, source) for name, cell in cells}, line)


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


def _fill_blank_lists(records: list[Record], source: Source) -> None:
    """A blank cell means no entities, unless the table writes that as [] or says who annotated the row."""
    for name in SPAN_KEYS if "annotation_id" not in records[0].fields else ():
        cells = [record.fields.get(name) for record in records]
        if [] not in cells and any(isinstance(cell, list) for cell in cells):
            for fields, line in records:
                if isinstance(fields[name], str) and not fields[name].strip():
                    source.repair(f"read a blank {name!r} cell as a text with no entities", line)
                    fields[name] = []


def parse_table(source: Source) -> Iterator[Document]:
    records = list(_records(source))
    if records and any(set(pair) <= records[0].fields.keys() for pair in EDGE_KEYS):
        lists = (value for record in records for name, value in record.fields.items() if name != "fragments")
        if not any(isinstance(value, list) for value in lists) or "entity" in records[0].fields:
            records = _gather_entities(records, source)
    if records:
        _fill_blank_lists(records, source)
    return read_documents(records, source)
