"""The baselines and ablations of the three papers, and the tables and plots of their scores on dev."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from spacy_ner_grammar.evaluation.scores import SENTENCE_LENGTHS, bucket
from spacy_ner_grammar.files import replacing
from spacy_ner_grammar.models.table import MODELS, NO_GRAMMAR
from spacy_ner_grammar.training.result import read_history

from .runs import Entities, Run, count
from .writing import Seeds, f1_text, gain_text, mean_and_deviation, percent_f1, write_rows

Settings = dict[str, Any]
_LEAST_PLOTTED_ENTITIES = 30


@dataclass
class Ablation(Run):
    """A row of a paper's table, with the F1 that the paper gives it. With no `name`, it is a usual run."""

    name: str = ""
    title: str = ""
    published: float | None = None
    settings: Settings = field(default_factory=dict)
    """Overrides within the model's block of the config."""
    others: Settings = field(default_factory=dict)
    """Overrides elsewhere in the config."""

    @property
    def stem(self) -> Path:
        """The output folder of seed 0."""
        return Path("training", "ablations", f"{self.model}-{self.name}") if self.name else super().stem

    def overrides(self) -> Settings:
        """The settings in which the run differs from its config."""
        block = f"components.{MODELS[self.model].factory}.model"
        return super().overrides() | {f"{block}.{key}": to for key, to in self.settings.items()} | self.others


def _vary(whole: Ablation, *variants: tuple[str, str, float | None, Settings]) -> list[Ablation]:
    return [whole] + [
        replace(whole, name=name, title=title, published=published, settings=whole.settings | settings)
        for name, title, published, settings in variants
    ]


_LEARNED = {"words.vectors": False, "words.attributes": ["ORTH"]}
_NORG = Ablation(
    "norg", "norne-nob", "paper", "gold", 0, "whole", "NorG", 96.48, others={"training.max_epochs": 10}
)
_TCAA = Ablation("tcaa", "genia", title="The default", published=81.58)


def _fixed_fusion(*tasks: str) -> Settings:
    """A row of BEM-NER's Table 7: the attention plus these tasks' features, with no learned weights."""
    return {"fused": list(tasks), "fixed_fusion": ["attention", *tasks]}


# For each paper, its tables by name. A table is one or more groups, each compared with its first run.
PAPERS: dict[str, dict[str, list[list[Ablation]]]] = {
    "norg": {
        "norg": [
            _vary(
                _NORG,
                ("learned", "Learned embeddings", 94.00, _LEARNED),
                ("no-pos", "No part of speech", 75.73, {"pos_width": 0}),
                ("lower", "Lower-cased words", 94.04, {"words.lowercase": True}),
                ("no-stamp", "No lemma stamp", 94.38, {"lemma_stamp": False}),
                ("one-way", "One direction", 95.06, {"directions": ["down"]}),
                ("gcn", "GCN", 49.90, {"graph": "gcn"}),
                ("gcn-skip", "GCN with a skip connection", 95.84, {"graph": "gcn", "skip": True}),
                ("chebyshev", "Chebyshev filter", 94.23, {"graph": "chebyshev"}),
                ("lstm", "BiLSTM-CRF", 92.97, NO_GRAMMAR),
                ("gru", "BiGRU-CRF", None, NO_GRAMMAR | {"encoder": "gru"}),
                ("cnn", "CNN-CRF", None, NO_GRAMMAR | {"encoder": "cnn"}),
                ("lstm-learned", "BiLSTM-CRF, learned", None, NO_GRAMMAR | _LEARNED),
                ("gru-learned", "BiGRU-CRF, learned", None, NO_GRAMMAR | _LEARNED | {"encoder": "gru"}),
                ("cnn-learned", "CNN-CRF, learned", None, NO_GRAMMAR | _LEARNED | {"encoder": "cnn"}),
            )
        ],
        "grammar": [
            [
                replace(_NORG, grammar="none", name="none", title="`paper`, no grammar"),
                replace(_NORG, grammar="default", name="predicted", title="`paper`, predicted grammar"),
                replace(_NORG, title="`paper`, gold grammar"),
            ],
        ],
    },
    "bem": {
        "bem": [
            _vary(
                Ablation("bem", "weibo", "paper", title="BEM-NER", published=64.47),
                ("no-boundaries", "No boundary tasks", 62.60, {"boundary_tasks": False}),
                ("no-characters", "No characters", 61.11, {"character_width": 0}),
                ("neither", "Neither", 59.57, {"boundary_tasks": False, "character_width": 0}),
                ("bio", "BIO tags", 64.08, {"scheme": "BIO"}),
                ("bios", "BIOS tags", 64.29, {"scheme": "BIOS"}),
                ("only-start", "Start features only, fixed weights", 63.81, _fixed_fusion("start")),
                ("only-end", "End features only, fixed weights", 63.65, _fixed_fusion("end")),
                ("fixed", "Both, fixed weights", 64.03, _fixed_fusion("start", "end")),
            )
        ]
    },
    "tcaa": {
        "tcaa": [
            _vary(
                _TCAA,
                ("no-convolutions", "No convolutions", 81.18, {"dilations": []}),
                *((f"dilation-{n}", f"Only dilation {n}", None, {"dilations": [n]}) for n in (1, 2, 3)),
                ("no-mlp", "No MLP predictor", 81.35, {"mlp_predictor": False}),
                ("no-triaffine", "No triaffine attention", 80.96, {"triaffine_width": 0}),
            )
        ]
    },
}
_PLOTTED = {"norg": ("whole", "lstm", "cnn", "gcn")}


def paper_runs(model: str, seed: int) -> list[Ablation]:
    """Each run once, with the title that it has in its first table."""
    runs: dict[Path, Ablation] = {}
    for run in (run for groups in PAPERS[model].values() for group in groups for run in group):
        runs.setdefault(run.stem, replace(run, seed=seed))
    return list(runs.values())


def _dev_counts(run: Ablation, gold: Entities, *, typed: bool = True) -> Seeds:
    seeds = []
    for seed in run.finished_seeds():
        found = seed.entities("dev", run.inputs[0])
        ignored = {} if typed else {entity.label: "" for entities in found + gold for entity in entities}
        seeds.append(count(found, gold, ignored))
    return seeds


def _rows(group: Sequence[Ablation], *, published: bool) -> list[list[str]]:
    """A cell is empty while its run has not finished."""
    gold = [set(sentence.entities) for sentence in group[0].sentences("dev")]
    first, rows = _dev_counts(group[0], gold), []
    for run in group:
        untyped, strict = _dev_counts(run, gold, typed=False), _dev_counts(run, gold)
        figure = "" if run.published is None else f"{run.published:.2f}"
        scores = [f1_text(*mean_and_deviation(each), len(each)) if each else "" for each in (untyped, strict)]
        difference = gain_text(strict, first) if strict and first and run is not group[0] else ""
        rows.append([run.title, *[figure] * published, *scores, difference])
    return rows


def _plot(runs: Sequence[Ablation], path: Path) -> None:
    """Strict F1 by sentence length, over all seeds, and by epoch, for the first."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    by_length, by_epoch = figure.subplots(1, 2, sharey=True)
    sentences = runs[0].sentences("dev")
    gold = [set(sentence.entities) for sentence in sentences]
    lengths: dict[str, list[int]] = {name: [] for name in SENTENCE_LENGTHS}
    for i, sentence in enumerate(sentences):
        lengths[bucket(len(sentence.starts), SENTENCE_LENGTHS)].append(i)
    names = [name for name in lengths if sum(len(gold[i]) for i in lengths[name]) >= _LEAST_PLOTTED_ENTITIES]
    for run in runs:
        seeds, history = _dev_counts(run, gold), read_history(run.finished_seeds()[0].output)
        f1 = [statistics.mean(percent_f1(seed[i] for i in lengths[name]) for seed in seeds) for name in names]
        by_length.plot(names, f1, marker="o")
        by_epoch.plot(range(1, len(history) + 1), [100 * row["score"] for row in history], label=run.title)
    by_length.set(xlabel="Tokens in the sentence", ylabel="Strict F1 on dev")
    by_epoch.set(xlabel="Epoch")
    by_epoch.legend(fontsize="small")
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)


def write_paper(model: str, page: Path) -> None:
    """Write the paper's finished runs into the page's tables, and its plots beside the page."""
    for name, groups in PAPERS[model].items():
        rows = [row for group in groups for row in _rows(group, published=name == model)]
        write_rows(page, name, rows, keep_cells=True)
    plotted = [run for run in paper_runs(model, 0) if run.name in _PLOTTED.get(model, ())]
    if plotted and all(run.finished_seeds() for run in plotted):
        _plot(plotted, page.with_name(f"{model}-curves.png"))
