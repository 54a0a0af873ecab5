"""The learning rate's schedule, and fitting a config's length to a corpus."""

from collections.abc import Iterable
from itertools import count
from math import ceil
from typing import Any

from spacy.util import registry
from thinc.api import Config

from ...errors import InputError

_LEAST_STEPS = 300
_LEAST_EVAL_STEPS = 25
_LEAST_COOLED_SHARE = 0.02


@registry.schedules("spacy_ner_grammar.Rate.v1")
def rate_schedule(
    rate: float,
    *,
    total_steps: int,
    epoch_steps: int,
    warmup: float = 0.0,
    cooldown: float = 0.0,
    decay: float = 0.0,
) -> Iterable[float]:
    """`rate` / (1 + `decay` * epoch), rising over the first `warmup` of the steps, falling over the last
    `cooldown`. With `total_steps` 0 it neither rises nor falls.

    The first value is `rate` itself. `nlp.update` never steps a schedule, so a hand-written loop stays there.
    """
    if total_steps < 0 or epoch_steps < 1:
        raise InputError(
            f"total_steps must be 0 or more and epoch_steps above 0, but are {total_steps} and {epoch_steps}"
        )
    yield rate
    for step in count(1):
        rising = (step + 1) / (warmup * total_steps) if warmup * total_steps else 1.0
        falling = (total_steps - step) / (cooldown * total_steps) if cooldown * total_steps else 1.0
        yield rate / (1 + decay * (step // epoch_steps)) * min(1.0, rising, max(falling, _LEAST_COOLED_SHARE))


def fit_schedule(config: Config, lengths: list[int], overrides: dict[str, Any]) -> None:
    """Turn the config's epochs into steps, for a corpus whose epoch has examples of these lengths.

    With `max_epochs` 0 or -1, which spaCy takes as no limit, the config's `max_steps` holds.
    """
    training = config["training"]
    batcher = registry.resolve({"batcher": config.interpolate()["training"]["batcher"]})["batcher"]
    epoch_steps = sum(1 for _ in batcher([range(length) for length in lengths]))
    if not epoch_steps:
        raise InputError("the training corpus gives no examples")
    eval_steps = overrides.get("training.eval_frequency", max(epoch_steps, _LEAST_EVAL_STEPS))
    if eval_steps < 1:
        raise InputError(f"training.eval_frequency is {eval_steps}, but must be at least 1")
    steps = training["max_epochs"] * epoch_steps if training["max_epochs"] > 0 else training["max_steps"]
    if steps and "training.max_epochs" not in overrides:
        steps = ceil(max(steps, _LEAST_STEPS) / eval_steps) * eval_steps
    fitted = {
        "patience": training["patience"] * eval_steps // training["eval_frequency"],
        "eval_frequency": eval_steps,
        "max_steps": steps,
    }
    training.update({key: overrides.get(f"training.{key}", value) for key, value in fitted.items()})
    training["max_epochs"] = 0
    schedule = training.get("optimizer", {}).get("learn_rate")
    if isinstance(schedule, dict) and schedule.get("@schedules") == "spacy_ner_grammar.Rate.v1":
        for key, value in ("total_steps", training["max_steps"]), ("epoch_steps", epoch_steps):
            schedule[key] = overrides.get(f"training.optimizer.learn_rate.{key}", value)
