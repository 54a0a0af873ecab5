"""JSONL: each record with its spans."""

from dataclasses import dataclass
from pathlib import Path

from ..texts.records import with_field
from .base import Annotated, Payloads, open_output, to_json

# JSON may hold these raw, but `str.splitlines` and some editors take them for the end of a line.
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")


@dataclass(frozen=True)
class JsonlWriter:
    field: str = "spans"

    def encode(self, rows: list[Annotated]) -> bytes:
        lines = "".join(to_json(with_field(row.record.fields, self.field, row.spans)) + "\n" for row in rows)
        for character in _LINE_BREAKS:
            lines = lines.replace(character, f"\\u{ord(character):04x}")
        return lines.encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        with open_output(path) as stream:
            for payload in payloads():
                stream.write(payload)
