"""Fitting a config to a language, a base pipeline and an encoder."""

import json
from pathlib import Path
from typing import Any

from spacy.util import load_config
from thinc.api import Config

from ...errors import InputError
from ...models.table import MODELS, ModelDescription
from ..template import VARIANTS, render_config, shipped_text
from .upstream import base_config, grammar_components, has_vectors

BASE = "${paths.base}"


def shipped_config(model: str, variant: str = "default") -> Config:
    """`variant` is one of VARIANTS, or the path of the user's own config."""
    if variant in VARIANTS:
        return Config().from_str(render_config(MODELS[model], variant), interpolate=False)
    if not Path(variant).is_file():
        raise InputError(f"--config is {variant!r}, but must be a file or one of {', '.join(VARIANTS)}")
    return load_config(variant)


def parser_config() -> Config:
    """The config of the tagger, lemmatizer and parser that `--grammar treebank` trains."""
    return Config().from_str(shipped_text("grammar.cfg"), interpolate=False)


def override(config: Config, overrides: dict[str, Any]) -> Config:
    """A copy with these settings, whose keys are dotted as in `training.seed`."""
    return Config().from_str(config.to_str(interpolate=False), overrides=overrides, interpolate=False)


def set_path(config: Config, block: dict[str, Any], key: str, path: Path | str | None) -> None:
    """Put a path in a block of `config`, so that a dollar sign in it stays one.

    confection's own escape does not survive the several times that spaCy writes and reads a config. But it
    keeps a value that names a variable as it is written, and in that, JSON can spell the sign.
    """
    block[key] = None if path is None else str(path)
    if "$" in str(path):
        config["paths"]["empty"] = ""
        block[key] = '"${paths.empty}' + json.dumps(str(path))[1:].replace("$", r"\u0024")


def reads_grammar(config: Config, model: ModelDescription) -> bool:
    """Whether a model that can read grammar does so in this config."""
    settings = config["components"][model.factory].get("model", {}).items()
    is_turned_off = bool(model.without_grammar) and model.without_grammar.items() <= settings
    return model.with_grammar.items() <= settings and not is_turned_off


def use_encoder(config: Config, component: str, encoder: str) -> None:
    """Name the transformer under a component: a Hugging Face model or a folder."""
    block = config["components"][component].get("model", {}).get("tok2vec") or {}
    block = block.get("encoder", block)
    if "name" not in block:
        raise InputError("--encoder needs a config with a transformer: add --config transformer or frozen")
    set_path(config, block, "name", Path(encoder).resolve() if Path(encoder).is_dir() else encoder)
    if block.get("n_layers"):
        # The config's number suits the config's own encoder.
        block["n_layers"] = None


def use_tokenizer(config: Config, tokenizer: dict[str, Any]) -> None:
    """Use the base pipeline's kind of tokenizer."""
    config["nlp"]["tokenizer"] = tokenizer
    if tokenizer.get("segmenter") == "pkuseg":
        # spaCy initialises pkuseg again after the tokenizer is copied, so it needs the model's folder too.
        config["initialize"]["tokenizer"] = {"pkuseg_model": "${paths.base}/tokenizer/pkuseg_model"}


def _go_without_vectors(config: Config) -> None:
    for block in config["components"].values():
        model = block.get("model", {})
        encoder = model.get("tok2vec") or model
        if model.get("@architectures", "").startswith("spacy_ner_grammar.BEM"):
            model.update(vectors=False, word_width=0)
        elif "words" in model:
            model["words"]["vectors"] = False
            model["words"].pop("pieces", None)
        elif "embed" in encoder:
            encoder["embed"]["include_static_vectors"] = False


def _reads_characters(config: Config) -> bool:
    """A segmenter cuts names, and a component with no parser before it can as well read characters."""
    peers = {model.peer for model in MODELS.values()}
    nested = {model.factory for model in MODELS.values() if not model.flat}
    is_parsed = any("source" in block for block in config["components"].values())
    return not is_parsed and bool(config["components"].keys() & (peers | nested))


def use_base(config: Config, lang: str, base: Path | None) -> None:
    """Take the vocabulary and vectors from `base`, and its tokenizer where the config asks for one.

    The config must have its upstream components by now, since a parser needs the base's words.
    """
    config["nlp"]["lang"] = lang
    set_path(config, config["paths"], "base", base)
    copied = config["initialize"].get("before_init")
    if base is None and copied:
        if config["nlp"].pop("tokenizer", {}).get("segmenter") == "pkuseg":
            raise InputError(
                "this config tags the words of the base pipeline's segmenter, so it needs --base"
            )
        config["initialize"]["before_init"] = None
    elif base and copied and copied.get("tokenizer"):
        settings = base_config(base)["nlp"]
        cuts_names = settings["tokenizer"].get("segmenter") == "pkuseg" and _reads_characters(config)
        if settings["lang"] == lang and not cuts_names:
            use_tokenizer(config, settings["tokenizer"])
        else:
            copied["tokenizer"] = None
    if not has_vectors(base):
        _go_without_vectors(config)


def freeze(config: Config, source: Path, frozen: list[str], upstream: list[str]) -> None:
    """Source the `frozen` components from the base. The reader runs those that are `upstream`."""
    sourced = base_config(source)
    config["components"].update({name: {"source": BASE} for name in frozen})
    config["training"]["frozen_components"] = frozen
    for corpus in "train", "dev":
        config["corpora"][corpus]["upstream"] = upstream
    # The sourced components bring their own score weights, which would otherwise pick the best model.
    weights = config["training"]["score_weights"]
    weights.update({key: None for key in sourced["training"]["score_weights"] if key not in weights})
    for name in frozen:
        if sourced["components"][name].get("factory") == "lemmatizer":
            # `spacy debug data` initialises frozen components too, and this one would want more tables.
            lookups = {"@misc": "spacy_ner_grammar.saved_lookups.v1", "pipeline": BASE, "component": name}
            config["initialize"].setdefault("components", {})[name] = {"lookups": lookups}


def use_upstream(config: Config, base: Path | None) -> None:
    """Put the grammar components of `base`, frozen, before the config's own; or with None, nothing."""
    own = {name: block for name, block in config["components"].items() if "source" not in block}
    names = grammar_components(base) if base else []
    config["nlp"]["pipeline"] = names + [name for name in config["nlp"]["pipeline"] if name in own]
    config["components"] = own
    config["training"]["frozen_components"] = []
    for corpus in "train", "dev":
        config["corpora"][corpus]["upstream"] = []
    if base:
        freeze(config, base, names, names)
