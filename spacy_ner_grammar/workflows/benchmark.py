"""Our models beside spaCy's own, trained on the same data: the rows of the table in the docs."""

import statistics
from dataclasses import replace
from pathlib import Path

from ..training.result import HISTORY, read_history
from .runs import Entities, Run
from .tables import difference_cell, f1_cell

BENCHMARK_CORPORA = "weibo", "dane", "turku", "norne-nob", "norne-nno", "genia"
SIDES = "default", "stock"
TIERS = "default", "distilled", "frozen", "transformer"
_INPUTS = {"text": "raw text", "tokens": "gold tokens"}
_MERGED = {"GPE_LOC": "GPE", "GPE_ORG": "GPE"}


def _merge(sentences: Entities) -> Entities:
    return [{e._replace(label=_MERGED.get(e.label, e.label)) for e in entities} for entities in sentences]


def training_ratio(ours: Path, stock: Path, parser: Path) -> float | None:
    """Our CPU time until dev F1 first reaches the peer's best, over the peer's; None if it never does."""
    best = max(read_history(stock), key=lambda row: row["score"])
    reached = next((row["seconds"] for row in read_history(ours) if row["score"] >= best["score"]), None)
    if reached is not None and (parser / HISTORY).exists():
        reached += read_history(parser)[-1]["seconds"]
    return None if reached is None else reached / best["seconds"]


def time_cell(pairs: list[tuple[Path, Path]], parser: Path) -> str:
    """The mean ratio, over the seeds that both sides trained on a CPU."""
    on_cpu = [pair for pair in pairs if not any(row.get("gpu") for run in pair for row in read_history(run))]
    ratios = [ratio for pair in on_cpu if (ratio := training_ratio(*pair, parser)) is not None]
    parts = [f"{statistics.mean(ratios):.2f}×"] if ratios else []
    if missed := len(on_cpu) - len(ratios):
        parts.append(f"not reached in {missed} of {len(on_cpu)}")
    return "; ".join(parts)


def _cells(gold: Entities, stock: list[Entities], *tiers: list[Entities]) -> list[str]:
    ours = (f"{f1_cell(gold, x)}<br>{difference_cell(gold, x, stock)}" if x else "" for x in tiers)
    return [f1_cell(gold, stock), *ours]


def benchmark_rows(run: Run) -> list[list[str]]:
    """The rows of a corpus, from all its finished runs."""
    runs = {config: replace(run, config=config).finished_seeds() for config in ("stock", *TIERS)}
    pairs = [(a.output, b.output) for a in runs["default"] for b in runs["stock"] if a.seed == b.seed]
    gold, rows = [set(sentence.entities) for sentence in run.sentences("test")], []
    for given in run.inputs:
        sides = [[seed.entities("test", given) for seed in seeds] for seeds in runs.values()]
        rows.append([_INPUTS[given], *_cells(gold, *sides)])
        if _merge(gold) != gold:
            merged = (list(map(_merge, seeds)) for seeds in sides)
            rows.append([f"{_INPUTS[given]}, GPE merged", *_cells(_merge(gold), *merged)])
    time = time_cell(pairs, run.parser)
    return [[f"`{run.corpus_name}`", *row, "" if i else time] for i, row in enumerate(rows)]
