"""Our models beside spaCy's own: a small record of each run, kept in git, and the table built from them."""

import base64
import hashlib
import json
import statistics
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.util import load_config, load_meta

from spacy_ner_grammar.runtime.scoring import Counts
from spacy_ner_grammar.training.result import BEST, HISTORY, read_history

from .runs import Run, count
from .writing import f1_text, gain_text, mean_and_deviation, percent_f1, write_rows, write_text

BENCHMARK_CORPORA = "weibo", "dane", "turku", "norne-nob", "norne-nno", "genia"
COLUMNS = "stock", "default", "distilled", "frozen", "transformer"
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
    """A cell of the table. For some runs, this is all that was kept."""

    corpus: str
    config: str
    row: str
    commit: str
    n_seeds: int
    f1: float
    deviation: float | None = None
    gain: str = ""
    training_time: str = ""

    def __str__(self) -> str:
        parts = [f1_text(self.f1, self.deviation, self.n_seeds), self.gain, f"<sub>{self.commit}</sub>"]
        return "<br>".join(filter(None, parts))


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
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in asdict(record).items()]
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")
    return path


def record_finished_runs(run: Run, folder: Path) -> None:
    """Write the record of every finished run on the same corpus that has a column in the table."""
    for config in COLUMNS:
        for finished in replace(run, config=config).finished_seeds():
            write_record(finished, folder)


class _Model(NamedTuple):
    """One model's figures in a cell, and its seeds' records if they were kept."""

    cell: CellRecord
    runs: list[RunRecord]


def _time_ratio(ours: RunRecord, baseline: RunRecord) -> float | None:
    """Our CPU time until dev F1 first reaches the baseline's best, over its time; None if it never does."""
    baseline_seconds, best = max(baseline.dev_curve, key=lambda point: point[1])
    reached = next((seconds for seconds, score in ours.dev_curve if score >= best), None)
    return None if reached is None else (reached + ours.parser_seconds) / baseline_seconds


def time_text(ours: list[RunRecord], baseline: list[RunRecord]) -> str:
    """The mean ratio of training times, over the seeds that both sides trained on a CPU."""
    pairs = [(a, b) for a in ours for b in baseline if a.seed == b.seed and not (a.gpu or b.gpu)]
    reached = [ratio for pair in pairs if (ratio := _time_ratio(*pair)) is not None]
    parts = [f"{statistics.mean(reached):.2f}×"] if reached else []
    if len(reached) < len(pairs):
        parts.append(f"not reached in {len(pairs) - len(reached)} of {len(pairs)}")
    return "; ".join(parts)


def _summarise(runs: list[RunRecord], row: str, baseline: _Model | None) -> _Model:
    seeds = [unpack_counts(run.counts[row]) for run in runs]
    commits = ", ".join(sorted({run.commit for run in runs}))
    cell = CellRecord(runs[0].corpus, runs[0].config, row, commits, len(runs), *mean_and_deviation(seeds))
    if baseline:
        others = [unpack_counts(run.counts[row]) for run in baseline.runs]
        # An interval needs both sides' counts, for the same gold.
        is_paired = others and len({tuple(each.gold for each in seed) for seed in seeds + others}) == 1
        gain = gain_text(seeds, others) if is_paired else f"{cell.f1 - baseline.cell.f1:+.1f}"
        cell = replace(cell, gain=gain, training_time=time_text(runs, baseline.runs))
    return _Model(cell, runs)


def _shown(runs: list[RunRecord], cells: list[CellRecord], row: str, baseline: _Model | None) -> list[_Model]:
    """The newest model, and under it each older one that has more seeds."""
    by_settings: dict[str, list[RunRecord]] = {}
    for run in sorted(runs, key=lambda run: run.finished, reverse=True):
        by_settings.setdefault(run.settings, []).append(run)
    models = [_summarise(seeds, row, baseline) for seeds in by_settings.values()]
    shown: list[_Model] = []
    for model in models + [_Model(cell, []) for cell in cells]:
        if not shown or model.cell.n_seeds > shown[-1].cell.n_seeds:
            shown.append(model)
    return shown


def _row(corpus: str, row: str, runs: list[RunRecord], cells: list[CellRecord]) -> list[str]:
    columns: dict[str, list[_Model]] = {}
    for config in COLUMNS:
        own_runs = [run for run in runs if (run.corpus, run.config) == (corpus, config) and row in run.counts]
        own_cells = [cell for cell in cells if (cell.corpus, cell.config, cell.row) == (corpus, config, row)]
        columns[config] = _shown(own_runs, own_cells, row, next(iter(columns.get("stock", ())), None))
    timed = [cell for cell, _ in columns["default"] if cell.training_time and row == "raw text"]
    time = f"{timed[0].training_time}<br><sub>{timed[0].commit}</sub>" if timed else ""
    figures = ("<br>".join(str(model.cell) for model in models) for models in columns.values())
    return [f"`{corpus}`", row, *figures, time]


def benchmark_rows(folder: Path) -> list[list[str]]:
    """The table's rows, from the runs in CORPUS/*.json and the cells in *.jsonl."""
    runs = [RunRecord(**json.loads(path.read_bytes())) for path in sorted(folder.glob("*/*.json"))]
    lines = [line for path in sorted(folder.glob("*.jsonl")) for line in path.read_bytes().splitlines()]
    cells = [CellRecord(**json.loads(line)) for line in lines]
    names = {(run.corpus, row) for run in runs if run.config in COLUMNS for row in run.counts}
    names |= {(cell.corpus, cell.row) for cell in cells}
    return [_row(corpus, row, runs, cells) for corpus, row in sorted(names)]


def write_table(folder: Path, page: Path) -> None:
    """Rewrite the page's table from the records in `folder`."""
    write_rows(page, "benchmark", benchmark_rows(folder))
