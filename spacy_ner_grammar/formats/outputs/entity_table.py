"""CSV for spreadsheets: one row an entity."""

import csv
import io
import json
import re
from pathlib import Path
from typing import Any

from ..texts.records import free_name
from .base import Annotated, Payloads, open_output, plain, to_json

COLUMNS = ("file", "line", "entity", "label", "start", "end", "score", "fragments")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")


class EntityTableWriter:
    def encode(self, rows: list[Annotated]) -> bytes:
        # The columns are known only when every record has been seen, so a shard is JSON until then.
        return to_json([(_others(row), _entities(row)) for row in rows if row.spans]).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        names = {name: None for payload in payloads() for fields, _ in json.loads(payload) for name in fields}
        header = [free_name(name, {*COLUMNS, *names}) if name in COLUMNS else name for name in names]
        with open_output(path) as raw, io.TextIOWrapper(raw, encoding="utf-8-sig", newline="") as stream:
            # Quoting all text keeps it in one cell where the spreadsheet splits at semicolons too.
            table = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
            table.writerow([*COLUMNS, *map(_cell, header)])
            for payload in payloads():
                for fields, entities in json.loads(payload):
                    others = [_cell(fields.get(name)) for name in names]
                    table.writerows([*map(_cell, entity), *others] for entity in entities)


def _others(row: Annotated) -> dict[str, Any]:
    record = row.record
    shown = {record.text_field: record.text, "file": record.file, "line": record.line}
    return {name: plain(value) for name, value in record.fields.items() if (name, value) not in shown.items()}


def _entities(row: Annotated) -> list[list[Any]]:
    record, entities = row.record, []
    for span in row.spans:
        fragments = span.get("fragments")
        words = " … ".join(
            record.text[start:end] for start, end in fragments or [(span["start"], span["end"])]
        )
        values = [span["label"], span["start"], span["end"], span["score"], fragments]
        entities.append([record.file, record.line, words, *values])
    return entities


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return to_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
