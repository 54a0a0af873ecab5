"""Letting dev decide the weight of silver labels, so that a model is never worse than on its gold alone."""

import gc
import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from spacy.tokens import DocBin
from spacy.vocab import Vocab

from ..files import claim_folder, replacing_folder
from ..training.options import TrainingOptions
from ..training.result import TrainingResult
from ..training.run import FINGERPRINT, run_folder, run_training
from ..training.splits import count_labels

_GOLD_ALONE, _LIGHT = "gold-alone", "light-silver"
_LIGHT_SETTINGS = {"corpora.silver.passes": 0, "corpora.silver.gold_finish": 0.4}
# With fewer entities in dev, even a gap of twenty points may be chance.
_FEWEST_ENTITIES = 20


def with_light_silver(options: TrainingOptions, overrides: Mapping[str, Any]) -> TrainingOptions:
    """The options for a run that is as long as one on the gold alone, and spends much of that on the gold.

    Like that run, it is refitted on a dev split that it held out itself. `overrides` are the user's own.
    """
    is_quick = options.dev is None and options.config == "default" and not options.from_model
    refit = is_quick if options.refit is None else options.refit
    return replace(options, overrides={**_LIGHT_SETTINGS, **overrides}, refit=refit)


def _count_dev_entities(result: TrainingResult) -> int:
    docs = DocBin().from_disk(result.output / "corpus" / "dev.spacy").get_docs(Vocab())
    return count_labels(docs, flat=False).total()


def _train_beside(options: TrainingOptions, name: str, doing: str) -> TrainingResult:
    """Train in a folder inside the output. The dev split is the same."""
    options.say(f"Training {doing}, to compare…")
    gc.collect()  # Reference cycles hold the pipeline that was trained before.
    return run_training(replace(options, output=options.folder / name, quiet=True, overwrite=True))


def train_with_silver(options: TrainingOptions, overrides: Mapping[str, Any]) -> TrainingResult:
    """Train with the silver, and without. If it harms, try less of it. The best on dev becomes model-best.

    overrides: those of the run's overrides that are the user's own, and so hold for the other runs too.
    """
    with run_folder(options, options.inputs):
        claim_folder(options.folder, [FINGERPRINT, _GOLD_ALONE, _LIGHT], options.inputs)
        first = run_training(options)
        if _count_dev_entities(first) < _FEWEST_ENTITIES:
            options.say("Dev is too small to tell whether the silver labels help, so they are kept.")
            return first

        for_gold = {key: value for key, value in overrides.items() if not key.startswith("corpora.silver.")}
        alone = _train_beside(
            replace(options, silver=(), overrides=for_gold), _GOLD_ALONE, "on the gold alone"
        )
        runs = {"with the silver labels": first}
        light = with_light_silver(options, overrides)
        if alone.score > first.score and light.overrides != options.overrides:
            runs["with less of the silver"] = _train_beside(light, _LIGHT, "with less of the silver")
        runs["on the gold alone"] = alone

        chosen = max(runs, key=lambda name: runs[name].score)
        if runs[chosen] is not first:
            with replacing_folder(first.path) as folder:
                shutil.copytree(runs[chosen].path, folder)
    scores = ", ".join(f"{100 * run.score:.2f} {name}" for name, run in runs.items())
    options.say(f"Dev F1 is {scores}. {first.path} is the model {chosen}; being chosen flatters its score.")
    return replace(first, history=runs[chosen].history)
