"""`train --refit`: let dev choose the length and the calibration, and then train on dev too."""

from dataclasses import replace
from math import ceil
from typing import Any

import srsly
from spacy.language import Language
from spacy.util import load_meta
from thinc.api import Config

from ..files import replacing
from .config.fitting import set_path
from .data.gold import Splits
from .options import TrainingJob
from .result import BEST, HistoryRow, saved_row
from .stage import train_stage

HELD_OUT = "held-out"


def train_and_refit(
    job: TrainingJob, config: Config, splits: Splits, nlp: Language, *, meta: dict[str, Any], keep_last: bool
) -> list[HistoryRow]:
    """Train twice. Returns the history of the first run, since only its scores are on unseen text."""
    first = job.output / HELD_OUT
    history = train_stage(
        job, config.copy(), splits, first, nlp, overrides=job.overrides, meta=meta, keep_last=keep_last
    )

    everything = Splits(splits.train + splits.dev, splits.dev)
    growth = sum(map(len, everything.train)) / sum(map(len, splits.train))
    steps = ceil(saved_row(history)["step"] * growth)
    job.say(f"Training again for {steps:,} steps, on dev too.")
    calibration = config["training"].get("before_to_disk") or {}
    if calibration.get("@callbacks") == "spacy_ner_grammar.calibrate.v1":
        set_path(config, calibration, "like", (first / BEST).resolve())
    overrides = job.overrides | {"training.max_steps": steps, "training.patience": 0}
    unscored = replace(job, quiet=True)
    train_stage(unscored, config, everything, job.output, nlp, overrides=overrides, meta=meta, keep_last=True)

    path = job.output / BEST / "meta.json"
    honest = load_meta(path) | {"performance": load_meta(first / BEST / "meta.json")["performance"]}
    with replacing(path) as temporary:
        srsly.write_json(temporary, honest)
    job.say(f"Saved {job.output / BEST}. It has seen dev, so the score above stands for it.")
    return history
