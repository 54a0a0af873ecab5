"""Our models beside spaCy's own: a small record of each run, kept in git, and the table built from them."""

import base64
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np
from spacy.util import load_config, load_meta

from spacy_ner_grammar.runtime.scoring import Counts
from spacy_ner_grammar.training.result import BEST, HISTORY, read_history

from .corpora import CORPORA
from .runs import Run, count
from .writing import f1_text, mean_and_deviation, percent_f1, write_record_file, write_rows

BENCHMARK_CORPORA = "weibo", "dane", "turku", "norne-nob", "norne-nno", "genia"
COLUMNS = "stock", "default", "distilled", "transformer"
_ROWS = {"text": "raw text", "documents": "whole documents", "tokens": "gold tokens"}
_MERGED = {"GPE_LOC": "GPE", "GPE_ORG": "GPE"}


@dataclass(frozen=True)
class RunRecord:
    """One trained model's cost and its scores on test."""

    corpus: str
    config: str
    seed: int
    commit: str
    settings: str
    """A digest of the config without its seed and paths. Runs that share it are seeds of one model."""
    finished: str
    gpu: bool
    cpu_seconds: float
    parser_seconds: float
    peak_mb: int | None
    dev_curve: list[list[float]]
    """The CPU seconds and the dev F1 at each evaluation."""
    f1: dict[str, float]
    """By the table's name for the input."""
    counts: dict[str, str]
    """For the same inputs, each sentence's counts, as `pack_counts` writes them."""


@dataclass(frozen=True)
class CellRecord:
    """A cell of the table, for runs of which no more was kept."""

    corpus: str
    config: str
    row: str
    commit: str
    n_seeds: int
    f1: float
    deviation: float | None = None


def pack_counts(counts: Sequence[Counts]) -> str:
    """Each sentence's correct, missed and spurious entities, as 16-bit integers, deflated, in base 64."""
    rows = [(each.correct, each.gold - each.correct, each.predicted - each.correct) for each in counts]
    return base64.b64encode(zlib.compress(np.array(rows, "<u2").tobytes(), 9)).decode()


def unpack_counts(packed: str) -> list[Counts]:
    """The inverse of `pack_counts`."""
    rows = np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<u2").reshape(-1, 3).tolist()
    return [Counts(correct, correct + spurious, correct + missed) for correct, missed, spurious in rows]


def _test_counts(run: Run) -> dict[str, list[Counts]]:
    gold = [set(sentence.entities) for sentence in run.sentences("test")]
    counts = {}
    for given in [*run.inputs, "documents"]:
        found = run.entities("test", given)
        counts[_ROWS[given]] = count(found, gold)
        if any(entity.label in _MERGED for entities in gold for entity in entities):
            counts[f"{_ROWS[given]}, GPE merged"] = count(found, gold, _MERGED)
    return counts


def _settings_digest(output: Path) -> str:
    config = load_config(output / "config.cfg")
    training = config["training"]
    rate = training["optimizer"].get("learn_rate")
    parts = [
        config["components"],
        {name: {**block, "path": None} for name, block in config["corpora"].items()},
        {key: training.get(key) for key in ("dropout", "batcher")},
        # A seed also draws the passages, which moves the number of steps by a few. So count epochs.
        round(training["max_steps"] / training["eval_frequency"]),
        rate["rate"] if isinstance(rate, dict) else rate,
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def write_record(run: Run, folder: Path, commit: str | None = None) -> Path:
    """Score a finished run on test, and write its record. `commit` is for a run that did not note its own."""
    history, counts = read_history(run.output), _test_counts(run)
    has_parser = run.grammar_source == "treebank" and (run.parser / HISTORY).exists()
    finished = datetime.fromtimestamp((run.output / HISTORY).stat().st_mtime, UTC)
    record = RunRecord(
        corpus=run.corpus_name,
        config=run.variant,
        seed=run.seed,
        commit=commit or load_meta(run.output / BEST / "meta.json").get("commit", "unknown"),
        settings=_settings_digest(run.output),
        finished=finished.isoformat(timespec="seconds"),
        gpu=any(row.get("gpu") for row in history),
        cpu_seconds=history[-1]["seconds"],
        parser_seconds=read_history(run.parser)[-1]["seconds"] if has_parser else 0.0,
        peak_mb=max(row.get("peak_mb") or 0 for row in history) or None,
        dev_curve=[[row["seconds"], round(row["score"], 5)] for row in history],
        f1={row: round(percent_f1(each), 2) for row, each in counts.items()},
        counts={row: pack_counts(each) for row, each in counts.items()},
    )
    path = folder / record.corpus / f"{record.config}-{record.settings}-seed{record.seed}.json"
    if record.commit != "unknown" or not path.exists():
        write_record_file(path, asdict(record))
    return path


def record_finished_runs(run: Run, folder: Path) -> None:
    """Write the record of every finished run on the same corpus that has a column in the table."""
    for config in COLUMNS:
        for finished in replace(run, config=config).finished_seeds():
            write_record(finished, folder)


def _cell(runs: list[RunRecord], row: str) -> str:
    """The F1 of the newest run, together with the other seeds of its settings."""
    newest = max(runs, key=lambda run: run.finished)
    seeds = [unpack_counts(run.counts[row]) for run in runs if run.settings == newest.settings]
    return f1_text(*mean_and_deviation(seeds), len(seeds))


def benchmark_rows(folder: Path) -> list[list[str]]:
    """The table's rows, from the runs in CORPUS/*.json, or where there are none, the cells in *.jsonl."""
    cells: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for path in sorted(folder.glob("*.jsonl")):
        for kept in (CellRecord(**json.loads(line)) for line in path.read_bytes().splitlines()):
            cells[kept.corpus, kept.row][kept.config] = f1_text(kept.f1, kept.deviation, kept.n_seeds)
    for corpus, config in product(CORPORA, COLUMNS):
        found = (RunRecord(**json.loads(path.read_bytes())) for path in folder.glob(f"{corpus}/*.json"))
        runs = [run for run in found if run.config == config]
        for row in {row for run in runs for row in run.counts}:
            cells[corpus, row][config] = _cell([run for run in runs if row in run.counts], row)
    return [
        [f"`{corpus}`", row, *(figures.get(config, "") for config in COLUMNS)]
        for (corpus, row), figures in sorted(cells.items())
    ]


def write_table(folder: Path, page: Path) -> None:
    """Rewrite the page's table from the records in `folder`."""
    write_rows(page, "benchmark", benchmark_rows(folder))
