"""What a job says of its progress, and its closing summary."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..formats.texts.collection import Collection
from ..formats.texts.kinds import InputFormat
from .shards import Counts

_READ_AS = {
    InputFormat.text: "one document a file",
    InputFormat.lines: "one document a line",
    InputFormat.jsonl: "JSONL",
    InputFormat.csv: "CSV",
    InputFormat.tsv: "TSV",
    InputFormat.parquet: "Parquet",
}


_LOG_SECONDS = 60


class ProgressLog:
    """A line each minute, where there is no terminal to show a bar."""

    def __init__(self, total: int, done: int) -> None:
        self._total, self._done, self._done_before = total, done, done
        self._started = self._logged = time.monotonic()

    def update(self, n_records: int) -> None:
        """Count these records as done."""
        self._done += n_records
        now = time.monotonic()
        if sys.stderr.isatty() or now - self._logged < _LOG_SECONDS:
            return
        self._logged = now
        left = (now - self._started) * (self._total - self._done) / (self._done - self._done_before)
        print(f"{self._done:,} of {self._total:,} records, {left / 60:,.0f} min left", file=sys.stderr)


class Summary(NamedTuple):
    """What a job did. `resumed` is the part of `counts` that earlier runs did."""

    collection: Collection
    counts: Counts
    resumed: Counts
    output: Path
    rejects: Path
    seconds: float

    def __str__(self) -> str:
        return _describe(self)


def _many(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _describe(summary: Summary) -> str:
    collection, counts, resumed, output, _, seconds = summary
    formats = Counter(file.format for file in collection.files)
    read = ", ".join(f"{_many(n, 'file')} as {_READ_AS[kind]}" for kind, n in formats.items())
    lines = [f"Read {read}."]
    if skipped := collection.skipped:
        names = ", ".join(skipped[:3]) + (", …" if len(skipped) > 3 else "")
        lines.append(f"Skipped {_many(len(skipped), 'file')} of unknown format: {names}")
    if resumed.records:
        lines.append(f"Resumed after {_many(resumed.records, 'record')}.")
    speed = (counts.tokens - resumed.tokens) / seconds
    lines.append(
        f"Annotated {_many(counts.records, 'record')} ({_many(counts.tokens, 'token')}) "
        f"in {seconds:,.1f} s, {speed:,.0f} tokens a second."
    )
    lines.append(f"Wrote {_many(counts.entities, 'entity', 'entities')} to {output}")
    if counts.tokens and not counts.entities:
        lines.append(
            "If the pipeline keeps its entities in a span group of its own, name it with --spans-key."
        )
    if counts.rejects:
        lines.append(f"Rejected {_many(counts.rejects, 'record')}: see {summary.rejects}")
    return "\n".join(lines)
