"""What was read, and every repair or loss on the way."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .origins import Origin

_SHOWN_IN_FULL = 5


def with_id(record: str | None) -> str:
    """The end of a message about a record. A whole JSON export may be on one line."""
    return "" if record is None else f" (id {record})"


class Repair(NamedTuple):
    """`record` is the id of the task, record or document, if it has one."""

    path: Path
    line: int | None
    message: str
    detail: str = ""
    record: str | None = None

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        detail = f": {self.detail}" if self.detail else ""
        return f"{place}: {self.message}{detail}{with_id(self.record)}"


def _places(repairs: list[Repair]) -> str:
    """Their lines, or their ids where those tell more of them apart."""
    lines = list(dict.fromkeys(str(repair.line) for repair in repairs if repair.line))
    ids = list(dict.fromkeys(repair.record for repair in repairs if repair.record))
    if len(ids) > len(lines) or (ids and lines == ["1"]):
        return f"ids {', '.join(ids)}"
    return f"lines {', '.join(lines)}" if lines else ", ".join(repair.detail for repair in repairs)


@dataclass
class Report:
    """`nested` counts the contiguous entities that lie inside another; `formats` counts files.

    `origins` has one item for each Doc that was read, in the same order.
    """

    strict: bool = False
    formats: Counter[str] = field(default_factory=Counter)
    documents: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    nested: int = 0
    discontinuous: int = 0
    repairs: list[Repair] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        formats = ", ".join(f"{count:,} {name}" for name, count in self.formats.items())
        unknown = f" ({self.unknown_tokens:,} marked unknown)" if self.unknown_tokens else ""
        width = max(map(len, self.labels), default=0)
        lines = [
            f"Files: {formats}",
            f"Documents: {self.documents:,}",
            f"Tokens: {self.tokens:,}{unknown}",
            f"Entities: {self.labels.total():,} "
            f"({self.nested:,} nested, {self.discontinuous:,} discontinuous)",
            *(f"  {label:<{width}} {count:>7,}" for label, count in self.labels.most_common()),
            f"Repairs and losses: {len(self.repairs):,}",
        ]
        kinds: dict[tuple[Path, str], list[Repair]] = {}
        for repair in self.repairs:
            kinds.setdefault((repair.path, repair.message), []).append(repair)
        for repairs in kinds.values():
            lines += [f"  {repair}" for repair in repairs[:_SHOWN_IN_FULL]]
            if rest := repairs[_SHOWN_IN_FULL:]:
                lines.append(f"    and {len(rest):,} more, at {_places(rest)}")
        return "\n".join(lines)
