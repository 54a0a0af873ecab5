"""Where in the user's files a Doc came from."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from pathlib import Path

from .document import Document


@dataclass(frozen=True)
class Origin:
    """A Doc's file, and the line where it starts. A DocBin has no lines, so there `line` is None.

    `id` is the id of the record or task, if it has one. The other fields serve `line_at`.
    """

    path: Path
    line: int | None = None
    id: str | None = None
    entity_lines: dict[int, int] = field(default_factory=dict, repr=False)
    sentence_lines: list[tuple[int, int]] = field(default_factory=list, repr=False)
    shift: int = field(default=0, repr=False)

    @classmethod
    def of(cls, document: Document, path: Path) -> Origin:
        """The origin of a parsed document."""
        entity_lines = {mention.fragments[0][0]: mention.line for mention in document.mentions}
        return cls(path, document.line, document.id, entity_lines, document.sentence_lines)

    def line_at(self, start_char: int) -> int | None:
        """The line of the gold entity that starts at this character, or else of the sentence there."""
        at = start_char + self.shift
        return self.entity_lines.get(at) or self._sentence_line(at)

    def after(self, start_char: int) -> Origin:
        """The origin of the part of the Doc that starts at this character."""
        shift = self.shift + start_char
        return replace(self, line=self._sentence_line(shift), shift=shift)

    def _sentence_line(self, at: int) -> int | None:
        started = bisect_right(self.sentence_lines, at, key=lambda pair: pair[0])
        return self.sentence_lines[started - 1][1] if started else self.line
