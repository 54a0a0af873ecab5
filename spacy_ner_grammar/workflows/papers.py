"""The tables and the plots of the papers' ablations, from the finished runs' predictions on dev."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..evaluation.scoring.counting import SENTENCE_LENGTHS, bucket
from ..files import replacing
from ..training.result import read_history
from .ablations import PAPERS, PLOTTED, Ablation, paper_runs
from .experiments import Entities
from .tables import difference_cell, f1_cell, strict_f1, write_rows

_LEAST_ENTITIES = 30


def _found(run: Ablation) -> list[Entities]:
    return [seed.entities("dev", run.inputs[0]) for seed in run.finished_seeds()]


def _untyped(sentences: Entities) -> Entities:
    return [{entity._replace(label="") for entity in entities} for entities in sentences]


def group_rows(group: Sequence[Ablation], *, published: bool) -> list[list[str]]:
    gold = [set(sentence.entities) for sentence in group[0].sentences("dev")]
    found, rows = list(map(_found, group)), []
    for run, seeds in zip(group, found, strict=True):
        figure = "" if run.published is None else f"{run.published:.2f}"
        cells = f1_cell(_untyped(gold), list(map(_untyped, seeds))), f1_cell(gold, seeds)
        difference = "" if run is group[0] else difference_cell(gold, seeds, found[0])
        rows.append([run.title, *[figure] * published, *cells, difference])
    return rows


def plot_runs(runs: Sequence[Ablation], path: Path) -> None:
    """Strict F1 by sentence length, over all seeds, and by epoch, for the first."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    by_length, by_epoch = figure.subplots(1, 2, sharey=True)
    sentences = runs[0].sentences("dev")
    buckets: dict[str, list[int]] = {name: [] for name in SENTENCE_LENGTHS}
    for i, sentence in enumerate(sentences):
        buckets[bucket(len(sentence.starts), SENTENCE_LENGTHS)].append(i)
    golds = {name: [set(sentences[i].entities) for i in indices] for name, indices in buckets.items()}
    names = [name for name, gold in golds.items() if sum(map(len, gold)) >= _LEAST_ENTITIES]
    for run in runs:
        seeds, history = _found(run), read_history(run.finished_seeds()[0].output)
        f1 = [
            [strict_f1(golds[name], [found[i] for i in buckets[name]]) for found in seeds] for name in names
        ]
        by_length.plot(names, list(map(np.mean, f1)), marker="o")
        by_epoch.plot(range(1, len(history) + 1), [100 * row["score"] for row in history], label=run.title)
    by_length.set(xlabel="Tokens in the sentence", ylabel="Strict F1 on dev")
    by_epoch.set(xlabel="Epoch")
    by_epoch.legend(fontsize="small")
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)


def write_paper(model: str, page: Path) -> None:
    """Write the paper's finished runs into the page's tables, and its plots beside the page."""
    for name, groups in PAPERS[model].items():
        rows = [row for group in groups for row in group_rows(group, published=name == model)]
        write_rows(page, name, rows, keep_cells=True)
    plotted = [run for run in paper_runs(model, 0) if run.name in PLOTTED.get(model, ())]
    if plotted and all(run.finished_seeds() for run in plotted):
        plot_runs(plotted, page.with_name(f"{model}-curves.png"))
