"""Our models beside spaCy's own: the table in the docs, built from the records alone."""

import statistics
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .experiments import Experiment
from .records import CellRecord, RunRecord, f1_of, read_records, write_record
from .tables import gain_text, mean_text, write_rows

BENCHMARK_CORPORA = "weibo", "dane", "turku", "norne-nob", "norne-nno", "genia"
SIDES = "default", "stock"
COLUMNS = "stock", "default", "distilled", "frozen", "transformer"


class _Entry(NamedTuple):
    """One model's figures in a cell. `runs` is empty where only the summary was kept."""

    summary: CellRecord
    runs: list[RunRecord]

    def text(self) -> str:
        cell = self.summary
        parts = [mean_text(cell.f1, cell.deviation, cell.n_seeds), cell.gain, f"<sub>{cell.commit}</sub>"]
        return "<br>".join(filter(None, parts))


def training_ratio(ours: RunRecord, stock: RunRecord) -> float | None:
    """Our CPU time until dev F1 first reaches the peer's best, over the peer's; None if it never does."""
    stock_seconds, best = max(stock.dev_curve, key=lambda point: point[1])
    reached = next((seconds for seconds, score in ours.dev_curve if score >= best), None)
    return None if reached is None else (reached + ours.parser_seconds) / stock_seconds


def time_text(ours: list[RunRecord], stock: list[RunRecord]) -> str:
    """The mean ratio, over the seeds that both sides trained on a CPU."""
    pairs = [(a, b) for a in ours for b in stock if a.seed == b.seed and not (a.gpu or b.gpu)]
    ratios = [training_ratio(*pair) for pair in pairs]
    reached = [ratio for ratio in ratios if ratio is not None]
    parts = [f"{statistics.mean(reached):.2f}×"] if reached else []
    if len(reached) < len(pairs):
        parts.append(f"not reached in {len(pairs) - len(reached)} of {len(pairs)}")
    return "; ".join(parts)


def _gain(runs: list[RunRecord], f1: float, peer: _Entry, row: str) -> str:
    """With an interval, if both sides have counts for the same gold."""
    sides = [[run.sentence_counts(row) for run in side] for side in (runs, peer.runs)]
    golds = [counts[:, :2].sum(axis=1) for side in sides for counts in side]
    if peer.runs and all(np.array_equal(gold, golds[0]) for gold in golds):
        return gain_text(*sides)
    return f"{f1 - peer.summary.f1:+.1f}"


def _entry(runs: list[RunRecord], row: str, peer: _Entry | None) -> _Entry:
    scores = [f1_of(run.sentence_counts(row)) for run in runs]
    f1 = statistics.mean(scores)
    summary = CellRecord(
        corpus=runs[0].corpus,
        config=runs[0].config,
        row=row,
        commit=", ".join(sorted({run.commit for run in runs})),
        n_seeds=len(runs),
        f1=f1,
        deviation=statistics.stdev(scores) if len(scores) > 1 else None,
        gain=_gain(runs, f1, peer, row) if peer else "",
        training_time=time_text(runs, peer.runs) if peer else "",
    )
    return _Entry(summary, runs)


def _cell(runs: list[RunRecord], summaries: list[CellRecord], row: str, peer: _Entry | None) -> list[_Entry]:
    """The newest model, and under it each older one that has more seeds."""
    models: dict[str, list[RunRecord]] = {}
    for run in sorted(runs, key=lambda run: run.finished, reverse=True):
        models.setdefault(run.settings, []).append(run)
    entries = [_entry(seeds, row, peer) for seeds in models.values()]
    entries += [_Entry(summary, []) for summary in summaries]
    shown: list[_Entry] = []
    for entry in entries:
        if not shown or entry.summary.n_seeds > shown[-1].summary.n_seeds:
            shown.append(entry)
    return shown


def _row(corpus: str, row: str, runs: list[RunRecord], summaries: list[CellRecord]) -> list[str]:
    cells: dict[str, list[_Entry]] = {}
    for config in COLUMNS:
        own_runs = [run for run in runs if (run.corpus, run.config) == (corpus, config) and row in run.counts]
        own_summaries = [
            cell for cell in summaries if (cell.corpus, cell.config, cell.row) == (corpus, config, row)
        ]
        peer = cells["stock"][0] if cells.get("stock") else None
        cells[config] = _cell(own_runs, own_summaries, row, peer)
    timed = [entry.summary for entry in cells["default"] if entry.summary.training_time and row == "raw text"]
    time = f"{timed[0].training_time}<br><sub>{timed[0].commit}</sub>" if timed else ""
    return [
        f"`{corpus}`",
        row,
        *("<br>".join(entry.text() for entry in cell) for cell in cells.values()),
        time,
    ]


def benchmark_rows(records: Path) -> list[list[str]]:
    """The table's rows, from the folder of records."""
    runs, summaries = read_records(records)
    names = {(run.corpus, row) for run in runs if run.config in COLUMNS for row in run.counts}
    names |= {(cell.corpus, cell.row) for cell in summaries}
    return [_row(corpus, row, runs, summaries) for corpus, row in sorted(names)]


def record_finished_runs(run: Experiment, records: Path) -> None:
    """Write the record of every finished run on the same corpus that has a column in the table."""
    for config in COLUMNS:
        for finished in replace(run, config=config).finished_seeds():
            write_record(finished, records)


def write_table(records: Path, page: Path) -> None:
    """Rewrite the page's table."""
    write_rows(page, "benchmark", benchmark_rows(records))
