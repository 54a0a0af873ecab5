"""JSONL: each record with its spans."""

from dataclasses import dataclass
from pathlib import Path

from ..texts.records import with_field
from .base import Annotated, Payloads, open_output, to_json

# JSON may hold these raw, but `str.splitlines` and some editors take them for the end of a line.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")


@dataclass(frozen=True)
class JsonlWriter:
    """Adds the entities to each record, as its last field."""

    field: str = "spans"

    def entities(self, row: Annotated) -> list:
        """The value of that field."""
        return row.spans

    def encode(self, rows: list[Annotated]) -> bytes:
        records = (with_field(row.record.fields, self.field, self.entities(row)) for row in rows)
        lines = "".join(to_json(record) + "\n" for record in records)
        for character in _LINE_BREAKS:
            lines = lines.replace(character, f"\\u{ord(character):04x}")
        return lines.encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        with open_output(path) as stream:
            for payload in payloads():
                stream.write(payload)
