"""The learning rate's schedule, and fitting the length of training to a corpus."""

from collections.abc import Iterable, Mapping
from itertools import count
from math import ceil
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Config

from ..errors import InputError
from .corpus import READER
from .silver_corpus import SilverCorpus

_LEAST_STEPS = 300
_LEAST_EVAL_STEPS = 25
_SILVER_EVALUATIONS = 20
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


def _epoch_lengths(settings: Config, docs: list[Doc], nlp: Language) -> list[int]:
    """The length of each example that the config's reader gives in one epoch."""
    if settings["corpora"]["train"]["@readers"] != READER:
        return [len(doc) for doc in docs]
    corpus = registry.resolve({"corpus": settings["corpora"]["train"]})["corpus"]
    seed = settings["training"].get("seed") or 0
    return [len(example) for example in corpus.draw(corpus.make_examples(nlp, docs, seed), seed, 0)]


def _gold_length(training: dict[str, Any], epoch_steps: int, fixed: Mapping[str, Any]) -> dict[str, int]:
    """The step counts for gold alone. With `max_epochs` 0 or -1, the config's `max_steps` holds."""
    eval_steps = fixed.get("training.eval_frequency", max(epoch_steps, _LEAST_EVAL_STEPS))
    if eval_steps < 1:
        raise InputError(f"training.eval_frequency is {eval_steps}, but must be at least 1")
    steps = training["max_epochs"] * epoch_steps if training["max_epochs"] > 0 else training["max_steps"]
    if steps and "training.max_epochs" not in fixed:
        steps = ceil(max(steps, _LEAST_STEPS) / eval_steps) * eval_steps
    patience = training["patience"] * eval_steps // training["eval_frequency"]
    return {"max_steps": steps, "eval_frequency": eval_steps, "patience": patience}


def _silver_length(
    corpus: SilverCorpus, pass_steps: int, gold_length: dict[str, int], fixed: Mapping[str, Any]
) -> dict[str, int]:
    """The step counts that cover the silver's passes. The last steps matter most, so it never stops early."""
    steps = max(gold_length["max_steps"], ceil(corpus.passes * pass_steps / (1 - corpus.gold_finish)))
    if fixed.get("training.max_epochs", 0) > 0:
        steps = fixed["training.max_epochs"] * pass_steps
    steps = fixed.get("training.max_steps", steps)
    eval_steps = max(ceil(steps / _SILVER_EVALUATIONS), min(gold_length["eval_frequency"], 100))
    return {"max_steps": steps, "eval_frequency": eval_steps, "patience": 0}


def fit_schedule(config: Config, docs: list[Doc], nlp: Language, fixed: Mapping[str, Any]) -> None:
    """Turn the config's epochs into steps for these gold documents. The `fixed` settings stay as given."""
    settings, training = config.interpolate(), config["training"]
    batcher = registry.resolve({"batcher": settings["training"]["batcher"]})["batcher"]
    lengths = _epoch_lengths(settings, docs, nlp)
    epoch_steps = sum(1 for _ in batcher([range(length) for length in lengths]))
    if not epoch_steps:
        raise InputError("the training corpus gives no examples")
    length = _gold_length(training, epoch_steps, fixed)
    if "silver" in settings["corpora"]:
        silver = registry.resolve({"corpus": settings["corpora"]["silver"]})["corpus"]
        epoch_steps = silver.count_steps(lengths, batcher)
        length = _silver_length(silver, epoch_steps, length, fixed)
    training.update({key: fixed.get(f"training.{key}", value) for key, value in length.items()}, max_epochs=0)

    schedule = training.get("optimizer", {}).get("learn_rate")
    if isinstance(schedule, dict) and schedule.get("@schedules") == "spacy_ner_grammar.Rate.v1":
        for key, value in ("total_steps", training["max_steps"]), ("epoch_steps", epoch_steps):
            schedule[key] = fixed.get(f"training.optimizer.learn_rate.{key}", value)
