"""Fitting a training config to silver labels."""

import inspect
import random
from collections.abc import Collection, Sequence
from itertools import chain, cycle, islice
from math import ceil
from pathlib import Path
from typing import Any

from spacy.util import registry
from thinc.api import Config

from ...errors import InputError
from ..config.fitting import set_path
from .reader import create_silver_reader
from .sources import gather_silver, read_silver

_EVALUATIONS = 20
_SAMPLED_EXAMPLES = 20_000


def check_labels(labels: Collection[str], gold_labels: Collection[str], source: Path) -> None:
    """Refuse a teacher's labels unless the gold has them all."""
    if not set(labels) <= set(gold_labels):
        raise InputError(
            f"gives the labels {sorted(labels)}, but the gold data has {sorted(gold_labels)}. "
            "Rename the teacher's labels, or leave some out, with --labels on `annotate` or `distill`.",
            source,
        )


def add_silver(config: Config, paths: Sequence[Path], folder: Path, gold_labels: Collection[str]) -> None:
    """Gather the silver labels in `folder`, and have the config train on them beside its gold."""
    path, labels = gather_silver(chain.from_iterable(read_silver(Path(path)) for path in paths), folder)
    try:
        if not labels:
            raise InputError("the silver data has no entities", paths[0])
        check_labels(labels, gold_labels, paths[0])
    except InputError:
        path.unlink()
        raise
    parameters = inspect.signature(create_silver_reader).parameters
    config["corpora"]["silver"] = {
        "@readers": "spacy_ner_grammar.Silver.v1",
        "gold": "${corpora.train}",
        **{name: item.default for name, item in parameters.items() if item.default is not item.empty},
    }
    set_path(config, config["corpora"]["silver"], "path", path.resolve())
    config["training"]["train_corpus"] = "corpora.silver"


def fit_silver_schedule(config: Config, gold_lengths: list[int], overrides: dict[str, Any]) -> None:
    """Lengthen a schedule that was fitted to the gold alone, so that it covers the silver's passes."""
    settings = config.interpolate()
    blocks = {"corpus": settings["corpora"]["silver"], "batcher": settings["training"]["batcher"]}
    resolved = registry.resolve(blocks)
    corpus, batcher = resolved["corpus"], resolved["batcher"]
    gold = [range(length) for length in random.Random(0).sample(gold_lengths, len(gold_lengths))]
    sample = list(islice(corpus.mix(cycle(gold), sum(gold_lengths), 0), _SAMPLED_EXAMPLES))
    batch_words = sum(map(len, sample)) / sum(1 for _ in batcher(sample))
    pass_steps = ceil(corpus.index.n_words / (1 - corpus.share_of_gold(sum(gold_lengths))) / batch_words)

    training = config["training"]
    steps = max(training["max_steps"], ceil(corpus.passes * pass_steps / (1 - corpus.gold_finish)))
    if "training.max_epochs" in overrides and overrides["training.max_epochs"] > 0:
        steps = overrides["training.max_epochs"] * pass_steps
    steps = overrides.get("training.max_steps", steps)
    # There is no early stopping, because the last steps matter most.
    fitted = {"max_steps": steps, "patience": 0}
    fitted["eval_frequency"] = max(ceil(steps / _EVALUATIONS), min(training["eval_frequency"], 100))
    training.update({key: overrides.get(f"training.{key}", value) for key, value in fitted.items()})
    schedule = training.get("optimizer", {}).get("learn_rate")
    if isinstance(schedule, dict) and "epoch_steps" in schedule:
        for key, value in ("total_steps", steps), ("epoch_steps", pass_steps):
            schedule[key] = overrides.get(f"training.optimizer.learn_rate.{key}", value)
