"""Writing results down: files that are never left half written, and the tables in the docs."""

import json
import re
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import srsly

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation.bootstrap import estimate_f1_gain
from spacy_ner_grammar.files import replacing
from spacy_ner_grammar.runtime.scoring import Counts

RECORDS = Path("benchmarks", "records")

Seeds = Sequence[Sequence[Counts]]
"""For each seed of a model, the counts of each sentence."""


def write_text(path: Path, text: str) -> None:
    """Write a file in one step."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_record_file(path: Path, record: dict[str, object]) -> None:
    """Write a record as JSON, with a line for each key."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    """Write a file of JSON lines in one step."""
    with replacing(path) as temporary:
        srsly.write_jsonl(temporary, records)


def current_commit() -> str:
    """The commit of the checkout that this code is in."""
    try:
        command, folder = ["git", "describe", "--always"], Path(__file__).parent
        return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def percent_f1(counts: Iterable[Counts]) -> float:
    """The strict F1 of all the sentences, in percent."""
    return 100 * Counts.total(counts).f1


def mean_and_deviation(seeds: Seeds) -> tuple[float, float | None]:
    """Of the seeds' F1. One seed has no standard deviation."""
    scores = list(map(percent_f1, seeds))
    return statistics.mean(scores), statistics.stdev(scores) if len(scores) > 1 else None


def f1_text(mean: float, deviation: float | None, n_seeds: int) -> str:
    """One seed's F1, or the mean of several with their standard deviation and their number."""
    return f"{mean:.1f}" if deviation is None else f"{mean:.1f} ± {deviation:.1f} ({n_seeds})"


def gain_text(ours: Seeds, baseline: Seeds) -> str:
    """The gain in F1, with each side's seeds pooled, and its interval from resampling the sentences."""
    pooled = ([Counts.total(sentence) for sentence in zip(*seeds, strict=True)] for seeds in (ours, baseline))
    gain = estimate_f1_gain(*pooled)
    return f"{100 * gain.value:+z.1f} [{100 * gain.low:z.1f}, {100 * gain.high:z.1f}]"


def write_rows(page: Path, name: str, rows: list[list[str]]) -> None:
    """Replace the rows of the table under the line `<!-- name -->`."""
    text = page.read_text(encoding="utf-8")
    table = re.search(rf"^<!-- {name} -->\n(?:\|.*\n){{2}}((?:\|.*\n)*)", text, re.M)
    if not table:
        raise InputError(f"has no table under a line `<!-- {name} -->`", page)
    lines = (f"| {' | '.join(row)} |\n" for row in rows)
    write_text(page, text[: table.start(1)] + "".join(lines) + text[table.end(1) :])
