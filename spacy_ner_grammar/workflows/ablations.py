"""The baselines and ablations of the three papers, with the F1 that each paper gives them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..models.table import MODELS, NO_GRAMMAR
from ..training.job import TrainingJob
from .experiments import Experiment


@dataclass
class Ablation(Experiment):
    """`settings` are the model's, and `training` the config's block of that name."""

    name: str = ""
    title: str = ""
    published: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def stem(self) -> Path:
        return Path("training", "ablations", f"{self.model}-{self.name}") if self.name else super().stem

    def job(self, gpu_id: int) -> TrainingJob:
        job, model = super().job(gpu_id), f"components.{MODELS[self.model].factory}.model"
        job.overrides |= {f"{model}.{key}": value for key, value in self.settings.items()}
        job.overrides |= {f"training.{key}": value for key, value in self.training.items()}
        return job


def _vary(whole: Ablation, *variants: tuple[str, str, float | None, dict[str, Any]]) -> list[Ablation]:
    return [whole] + [
        replace(whole, name=name, title=title, published=published, settings=whole.settings | settings)
        for name, title, published, settings in variants
    ]


_LEARNED = {"words.vectors": False, "words.attributes": ["ORTH"]}
_NORG = Ablation("norg", "norne-nob", "paper", "gold", 0, "whole", "NorG", 96.48, training={"max_epochs": 10})
_DEFAULT_NORG = Ablation("norg", "norne-nob")
# The paper's predictors on the default's CPU encoder, with larger batches and fewer epochs because it is
# trained seven times.
_TCAA = Ablation(
    "tcaa",
    "genia",
    name="whole",
    title="TCAA",
    published=81.58,
    settings={
        "span_width": 0,
        "mlp_predictor": True,
        "biaffine_width": 96,
        "words.pieces": None,
        "averaging": 0.995,
    },
    training={"max_epochs": 8, "batcher.size": 1500},
)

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
                replace(_DEFAULT_NORG, grammar="none", title="Default, no grammar"),
                replace(_DEFAULT_NORG, title="Default, predicted grammar"),
                replace(_DEFAULT_NORG, grammar="gold", title="Default, gold grammar"),
            ],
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
                ("fixed-start", "Fixed fusion of start", 63.81, {"fixed_fusion": ["start"]}),
                ("fixed-end", "Fixed fusion of end", 63.65, {"fixed_fusion": ["end"]}),
                ("fixed-both", "Fixed fusion of both", 64.03, {"fixed_fusion": ["start", "end"]}),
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
PLOTTED = {"norg": ("whole", "lstm", "cnn", "gcn")}


def paper_runs(model: str, seed: int) -> list[Ablation]:
    """Each run once, with the title that it has in its first table."""
    runs: dict[Path, Ablation] = {}
    for run in (run for groups in PAPERS[model].values() for group in groups for run in group):
        runs.setdefault(run.stem, replace(run, seed=seed))
    return list(runs.values())
