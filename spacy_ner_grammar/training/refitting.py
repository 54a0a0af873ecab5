"""Refitting: once a first run has been scored and calibrated on dev, a second trains on dev too.

A small model starts again. A transformer or a student would take too long for that, so it goes on from the
first run's weights for a few steps.
"""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

from thinc.api import Config

from .config import set_path
from .gazetteer import gather_names
from .options import TrainingOptions
from .splits import Splits

# In those few steps, dev is this share of the gold. The rest keeps the model from forgetting.
_DEV_SHARE = 0.4
_RATE_SCALE, _WARMUP = 0.5, 0.2


def prepare(
    options: TrainingOptions, config: Config, splits: Splits, labels: Sequence[str], first: Path, steps: int
) -> tuple[Splits, int]:
    """Change the first run's config into the second's. Returns the second's splits and number of steps.

    first, steps: the pipeline that the first run saved, and the steps that it had trained for.
    """
    calibration = config["training"].get("before_to_disk") or {}
    if calibration.get("@callbacks") == "spacy_ner_grammar.calibrate.v1":
        set_path(config, calibration, "like", first.resolve())
    if options.names:
        names = gather_names(options, splits.train + splits.dev, labels)
        set_path(config, config["initialize"]["after_init"], "path", names.resolve())

    growth = sum(map(len, splits.dev)) / sum(map(len, splits.train))
    is_slow = options.config == "transformer" or config["corpora"].get("silver", {}).get("passes")
    if options.from_model or not is_slow:
        return Splits(splits.train + splits.dev, splits.dev), max(1, ceil(steps * (1 + growth)))
    _go_on_from(config, first)
    repeats = max(1, round(_DEV_SHARE / (1 - _DEV_SHARE) / growth))
    return Splits(splits.train + splits.dev * repeats, splits.dev), max(1, ceil(steps * growth))


def _go_on_from(config: Config, first: Path) -> None:
    """Start from the weights of the first run, and gently, so as not to shake them."""
    block = {
        "@callbacks": "spacy_ner_grammar.load_weights.v1",
        "then": config["initialize"].get("after_init"),
    }
    set_path(config, block, "pipeline", first.resolve())
    config["initialize"]["after_init"] = block
    schedule = config["training"]["optimizer"]["learn_rate"]
    if isinstance(schedule, dict) and schedule.get("@schedules") == "spacy_ner_grammar.Rate.v1":
        schedule.update(rate=_RATE_SCALE * schedule["rate"], warmup=_WARMUP)
