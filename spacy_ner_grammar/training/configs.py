"""Fitting a shipped config to a language, a base pipeline and a corpus."""

from importlib.resources import files
from math import ceil, sqrt
from pathlib import Path
from typing import Any

from spacy.util import load_config, registry
from thinc.api import Config

from ..errors import InputError
from .upstream import base_config, enabled_components, grammar_components, has_vectors, last_component

COMPONENTS = {"norg": "norg", "bem": "bem_ner", "tcaa": "tcaa"}
PEERS = {"norg": "ner", "bem": "ner", "tcaa": "spancat"}
VARIANTS = ("default", "paper", "frozen", "transformer", "stock")
NO_GRAMMAR = {"lemma_stamp": False, "pos_width": 0, "dep_input": False, "graph": None}
_LEAST_STEPS, _LEAST_EVAL_STEPS = 300, 25


def shipped_config(model: str, variant: str = "default") -> Config:
    """`variant` is one of VARIANTS, or the path of the user's own config."""
    if variant not in VARIANTS:
        if not Path(variant).is_file():
            raise InputError(f"--config is {variant!r}, but must be a file or one of {', '.join(VARIANTS)}")
        return load_config(variant)
    name = {"default": model, "stock": f"stock_{PEERS.get(model)}"}.get(variant, f"{model}_{variant}")
    text = files("spacy_ner_grammar.configs").joinpath(f"{name}.cfg").read_text(encoding="utf-8")
    return Config().from_str(text, interpolate=False)


def override(config: Config, overrides: dict[str, Any]) -> Config:
    return Config().from_str(config.to_str(interpolate=False), overrides=overrides, interpolate=False)


def _use_tokenizer(config: Config, tokenizer: dict[str, Any]) -> None:
    config["nlp"]["tokenizer"] = tokenizer
    if tokenizer.get("segmenter") == "pkuseg":
        # spaCy initialises pkuseg again after the tokenizer is copied, so it needs the model's folder too.
        config["initialize"]["tokenizer"] = {"pkuseg_model": "${paths.base}/tokenizer/pkuseg_model"}


def use_base(config: Config, lang: str, base: Path | None) -> None:
    """Take the vocabulary and vectors from `base`, and its tokenizer where the config asks for one."""
    config["nlp"]["lang"] = lang
    config["paths"]["base"] = base and str(base)
    copied = config["initialize"].get("before_init")
    if base is None and copied:
        if config["nlp"].pop("tokenizer", {}).get("segmenter") == "pkuseg":
            raise InputError(
                "this config tags the words of the base pipeline's segmenter, so it needs --base"
            )
        config["initialize"]["before_init"] = None
    elif base and copied and copied.get("tokenizer"):
        settings = base_config(base)["nlp"]
        # A segmenter cuts names, and a component with no parser before it can as well read characters.
        alone = config["components"].keys() & {"tcaa", *PEERS.values()}
        cuts_names = settings["tokenizer"].get("segmenter") == "pkuseg" and alone
        if settings["lang"] == lang and not cuts_names:
            _use_tokenizer(config, settings["tokenizer"])
        else:
            copied["tokenizer"] = None
    if not has_vectors(base):
        for block in config["components"].values():
            model = block.get("model", {})
            if model.get("@architectures", "").startswith("spacy_ner_grammar.BEM"):
                model.update(vectors=False, word_width=0)
            elif "words" in model:
                model["words"]["vectors"] = False
            elif "embed" in (encoder := model.get("tok2vec", model)):
                encoder["embed"]["include_static_vectors"] = False


def _freeze(config: Config, source: Path, frozen: list[str], upstream: list[str]) -> None:
    config["components"].update({name: {"source": "${paths.base}"} for name in frozen})
    config["training"]["frozen_components"] = frozen
    for corpus in "train", "dev":
        config["corpora"][corpus]["upstream"] = upstream
    # The sourced components bring their own score weights, which would otherwise pick the best model.
    weights = config["training"]["score_weights"]
    weights.update(
        {key: None for key in base_config(source)["training"]["score_weights"] if key not in weights}
    )


def use_upstream(config: Config, base: Path | None) -> None:
    """Put the grammar components of `base`, frozen, before norg; or with None, nothing."""
    own = {name: block for name, block in config["components"].items() if "source" not in block}
    names = grammar_components(base) if base else []
    config["nlp"]["pipeline"] = names + [name for name in config["nlp"]["pipeline"] if name in own]
    config["components"] = own
    config["training"]["frozen_components"] = []
    config["corpora"]["train"]["upstream"] = config["corpora"]["dev"]["upstream"] = []
    if base:
        _freeze(config, base, names, names)


def fine_tuning_config(model: str, trained: Path, labels: list[str]) -> Config:
    """Source everything from a trained pipeline, and go on training its entity component."""
    old, config = base_config(trained), shipped_config(model)
    names = enabled_components(old)
    if (target := last_component(old, [COMPONENTS[model]])) is None:
        raise InputError(f"has no {COMPONENTS[model]} component to fine-tune, only {names}", trained)
    if "spacy_ner_grammar" in str(old["training"]["optimizer"]):
        config["training"]["optimizer"] = old["training"]["optimizer"]
    config["nlp"].update(lang=old["nlp"]["lang"], pipeline=names)
    config["paths"]["base"] = str(trained)
    config["components"] = {target: {"source": "${paths.base}"}}
    copy = {"tokenizer": "${paths.base}", "vocab": "${paths.base}"}
    config["initialize"] = {
        "before_init": {"@callbacks": "spacy.copy_from_base_model.v1", **copy},
        "after_init": {"@callbacks": "spacy_ner_grammar.add_labels.v1", "labels": labels},
    }
    _use_tokenizer(config, old["nlp"]["tokenizer"])
    upstream = [name for name in names[: names.index(target)] if name in grammar_components(trained)]
    _freeze(config, trained, [name for name in names if name != target], upstream)
    return config


def shorten_epochs(config: Config, n_gold: int, n_taught: int) -> None:
    """With a teacher's tokens added, the steps grow as the square root of the corpus."""
    training = config["training"]
    training["max_epochs"] = ceil(training["max_epochs"] * sqrt(n_gold / (n_gold + n_taught)))


def fit_schedule(config: Config, lengths: list[int], overrides: dict[str, Any]) -> None:
    """Turn the config's epochs into steps for a corpus whose examples have these lengths."""
    training = config["training"]
    batcher = registry.resolve({"batcher": config.interpolate()["training"]["batcher"]})["batcher"]
    per_epoch = sum(1 for _ in batcher([range(length) for length in lengths]))
    every = overrides.get("training.eval_frequency", max(per_epoch, _LEAST_EVAL_STEPS))
    steps = training["max_epochs"] * per_epoch or training["max_steps"]
    if "training.max_epochs" not in overrides:
        steps = ceil(max(steps, _LEAST_STEPS) / every) * every
    fitted = {
        "patience": training["patience"] * every // training["eval_frequency"],
        "eval_frequency": every,
        "max_steps": steps,
    }
    training.update({key: overrides.get(f"training.{key}", value) for key, value in fitted.items()})
    training["max_epochs"] = 0
    schedule = training.get("optimizer", {}).get("learn_rate")
    if isinstance(schedule, dict) and schedule.get("@schedules") == "spacy_ner_grammar.Rate.v1":
        for key, value in ("total_steps", training["max_steps"]), ("epoch_steps", per_epoch):
            schedule[key] = overrides.get(f"training.optimizer.learn_rate.{key}", value)
