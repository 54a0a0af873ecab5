"""Building a run's config: a shipped or a user's file, fitted to the language, the base and the data."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from math import ceil
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.util import load_config
from thinc.api import Config

from ..errors import InputError, check_choice
from ..files import replacing
from ..models.hub import revision
from ..models.table import MODELS, ModelDescription
from ..runtime.entities import GOLD_KEY
from .base import base_config, grammar_components, has_vectors, last_component
from .gazetteer import gather_names
from .options import VARIANTS, PathLike, TrainingOptions, as_list, paths_among
from .silver_corpus import silver_block
from .splits import Splits, copy_gold, count_labels, suitable_model, treebank_of
from .tokenizer import add_infixes, count_unreachable, learn_infixes

BASE = "${paths.base}"
_PKUSEG_MODEL = f"{BASE}/tokenizer/pkuseg_model"
ENCODERS = {"en": "FacebookAI/roberta-base", "zh": "google-bert/bert-base-chinese"}
"""The transformer for a language that has one of its own here. The others get a multilingual one."""
MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
# A pretrained parser does not pay for its time in these languages, nor on small data in any.
_WITHOUT_PARSER = {"en"}
SMALL_DATA_TOKENS = 60_000
_SWAP_SHARE = 0.3
# After reading this many, a model of small data only learns it by heart.
_SMALL_DATA_TOKENS_READ = 400_000
_CHARACTERS_A_WORD = 2
NARROW_BEM = {
    "input_norm": True,
    "input_width": 96,
    "hidden_width": 96,
    "word_width": 64,
    "attention_width": 32,
}
"""The settings of a `bem_ner` with a third of the usual products."""
_SMALL_DATA_MODELS = {"norg": {"input_norm": True}, "bem_ner": NARROW_BEM}


def choose_model(
    options: TrainingOptions, splits: Splits, nlp: Language, trained: Path | None
) -> TrainingOptions:
    """The options with their model settled: one that they name in some way, or else the one that suits."""
    if options.model is None:
        if trained:
            blocks = [block.get("factory") for block in base_config(trained)["components"].values()]
        else:
            own = {} if options.config in VARIANTS else shipped_config("norg", options.config)["components"]
            blocks = [
                *own,
                *(key.split(".")[1] for key in options.overrides if key.startswith("components.")),
            ]
        named = [model.name for block in blocks for model in MODELS.values() if block == model.factory]
        suitable = suitable_model(splits.train + splits.dev, str(nlp.lang))
        if (suitable == "bem" and options.grammar) or "ner" in blocks:
            suitable = "norg"
        options = replace(options, model=named[-1] if named else "tcaa" if "spancat" in blocks else suitable)
        if options.model == "tcaa" and not (named or blocks) and options.config != "stock":
            # A program that names no model may read doc.ents.
            options.overrides = {"components.tcaa.set_ents": True, **options.overrides}
            options.say("The entities nest, so the model is tcaa. It writes them to doc.spans['sc'].")
    check_choice("--model", options.model, tuple(MODELS))
    if options.grammar and (options.config == "stock" or not options.description.reads_grammar):
        readers = " and ".join(model.name for model in MODELS.values() if model.reads_grammar)
        raise InputError(f"--grammar is for {readers}; {options.component} reads none")
    return options


def check_config(options: TrainingOptions) -> Config:
    """The config that the options name. A bad override fails here, before any parser is trained."""
    config = shipped_config(str(options.model), options.config)
    if not config["components"].keys() & {options.component, options.description.baseline}:
        raise InputError(f"has no [components.{options.component}] block", os.fspath(options.config))
    later = "corpora.silver.", "initialize.before_init."
    override(config, {key: value for key, value in options.overrides.items() if not key.startswith(later)})
    return config


def build_config(
    options: TrainingOptions,
    config: Config,
    splits: Splits,
    nlp: Language,
    base: Path | None,
    known_labels: list[str],
    *,
    keep_last: bool,
    keep_tokens: bool,
) -> Config:
    """Fit the config to the run, with the user's overrides last. Only its length is left for the schedule.

    keep_tokens: whether the tokenizer must stay as it is, because other components were trained with it.
    """
    if not options.from_model:
        is_ours = options.description.factory in config["components"]
        _use_encoder(
            options, config, options.component if is_ours else options.description.baseline, str(nlp.lang)
        )
        if is_ours and options.description.reads_grammar:
            _use_grammar(options, config, splits, str(nlp.lang), base)
        use_base(config, str(nlp.lang), base)
        if not keep_tokens:
            _learn_tokens(options, config, splits, nlp)
        if options.config == "default" and not options.silver:
            _fit_small_data(config, splits)
    if keep_last:
        config["training"]["patience"] = 0

    labels = sorted({*count_labels(splits.train, flat=options.description.flat), *known_labels})
    if options.silver:
        path, block = silver_block(paths_among(as_list(options.silver)), options.folder / "corpus", labels)
        set_path(config, block, "path", path.resolve())
        config["corpora"]["silver"], config["training"]["train_corpus"] = block, "corpora.silver"
    if options.names:
        block = {
            "@callbacks": "spacy_ner_grammar.add_names.v1",
            "first": config["initialize"].get("after_init"),
        }
        set_path(config, block, "path", gather_names(options, splits.train, labels).resolve())
        config["initialize"]["after_init"] = block

    config = override(config, options.overrides)
    if not options.description.flat:
        _use_spans_key(options, config, splits, base)
    return config


def shipped_text(name: str) -> str:
    """A file of the configs/ folder, which ships in the wheel."""
    return files("spacy_ner_grammar.configs").joinpath(name).read_text(encoding="utf-8")


def shipped_config(model: str, variant: PathLike = "default") -> Config:
    """`variant` is one of VARIANTS, or the path of the user's own config."""
    if variant not in VARIANTS:
        if not Path(variant).is_file():
            raise InputError(
                f"--config is {os.fspath(variant)!r}, but must be a file or one of {', '.join(VARIANTS)}"
            )
        return load_config(Path(variant))
    description = MODELS[model]
    name = {"default": model, "stock": f"stock_{description.baseline}"}.get(
        str(variant), f"{model}_{variant}"
    )
    if files("spacy_ner_grammar.configs").joinpath(f"{name}.cfg").is_file():
        return Config().from_str(shipped_text(f"{name}.cfg"), interpolate=False)
    if variant != "default":
        raise InputError(f"{model} has no {variant} config: give --config a file")
    # Another package's model trains as our model of its kind does.
    config = shipped_config("norg" if description.flat else "tcaa")
    block = {"factory": description.factory, "model": {"@architectures": description.architecture}}
    config["components"], config["nlp"]["pipeline"] = {description.factory: block}, [description.factory]
    use_upstream(config, None)
    config["training"]["score_weights"] = {"ents_f" if description.flat else "spans_sc_f": 1.0}
    return config


def parser_config(lang: str, base: Path | None) -> Config:
    """The config of the tagger, lemmatizer and parser that `--grammar treebank` trains."""
    config = Config().from_str(shipped_text("grammar.cfg"), interpolate=False)
    use_base(config, lang, base)
    return config


def override(config: Config, overrides: Mapping[str, Any]) -> Config:
    """A copy with these settings, whose keys are dotted as in `training.seed`."""
    return Config().from_str(config.to_str(interpolate=False), overrides=dict(overrides), interpolate=False)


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


def encoder_shape(name: str) -> tuple[int, int]:
    """A Hugging Face encoder's number of layers and their width."""
    from transformers import AutoConfig

    try:
        settings = AutoConfig.from_pretrained(name, revision=revision(name))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load this transformer: {error}", name) from error
    return settings.num_hidden_layers, settings.hidden_size


def encoder_settings(depth: int, width: int) -> dict[str, float]:
    """How to fine-tune an encoder of this shape. A narrow or shallow one takes larger steps."""
    scale = 0.04 * (768 / width) * min(1, 12 / depth)
    return {"frozen_layers": depth // 3 if depth > 6 else 0, "learn_rate_scale": round(min(scale, 0.1), 3)}


def _use_encoder(options: TrainingOptions, config: Config, component: str, lang: str) -> None:
    """Name the transformer under the component: that of `--encoder`, or the language's usual one."""
    block = config["components"][component].get("model", {}).get("tok2vec") or {}
    if not options.encoder:
        if options.config == "transformer":
            block["name"] = ENCODERS.get(lang, MULTILINGUAL_ENCODER)
        return
    if "name" not in block:
        raise InputError("--encoder needs a config with a transformer: add --config transformer")
    name = os.fspath(options.encoder)
    set_path(config, block, "name", Path(name).resolve() if Path(name).is_dir() else name)
    if block.get("n_layers"):
        # The config's number suits the config's own encoder.
        block["n_layers"] = None
    if options.config == "transformer" and not Path(name, "config.cfg").is_file():
        block.update(encoder_settings(*encoder_shape(name)))


def _count_words(config: Config, splits: Splits) -> float:
    """About how many words there are to train on. The tokens of `bem_ner` are characters."""
    return sum(map(len, splits.train)) / (_CHARACTERS_A_WORD if "bem_ner" in config["components"] else 1)


def _use_grammar(
    options: TrainingOptions, config: Config, splits: Splits, lang: str, base: Path | None
) -> None:
    """Set the config up for `--grammar`. For a treebank, `base` is the newly trained parser."""
    model, description = config["components"][options.component].setdefault("model", {}), options.description
    is_reading = reads_grammar(config, description)
    gains_nothing = lang in _WITHOUT_PARSER or _count_words(config, splits) < SMALL_DATA_TOKENS
    goes_without = options.config == "default" and (base is None or gains_nothing)
    source = options.grammar or ("pretrained" if is_reading and not goes_without else "none")
    if source == "none" or not is_reading:
        on, off = description.with_grammar, description.without_grammar
        on, off = (off, on) if source == "none" else (on, off)
        for name in off:
            model.pop(name, None)
        model.update(on)

    if source == "gold":
        treebank_of(options, splits)
        for name in splits._fields:
            config["corpora"][name]["given"] = "grammar"
    elif source == "pretrained":
        if base is None:
            raise InputError(
                f"{options.model} needs grammar: give --base, or --grammar treebank, gold or none"
            )
        has_lemmatizer = any("lemmatizer" in name for name in grammar_components(base))
        if "lemma_stamp" in description.without_grammar and not has_lemmatizer:
            options.say(
                f"The base pipeline has no lemmatizer, so {options.model} goes without the lemma stamp."
            )
            model["lemma_stamp"] = False
    use_upstream(config, None if source in ("gold", "none") else base)


def _fit_small_data(config: Config, splits: Splits) -> None:
    """Keep a model from learning a small corpus by heart. Names are swapped, so no parser may follow."""
    reader = config["corpora"]["train"]
    n_words = _count_words(config, splits)
    if n_words < SMALL_DATA_TOKENS and not reader["upstream"] and reader["given"] == "text":
        reader["swap_share"] = _SWAP_SHARE
        epochs = min(config["training"]["max_epochs"], ceil(_SMALL_DATA_TOKENS_READ / n_words))
        config["training"]["max_epochs"] = epochs
        for name in _SMALL_DATA_MODELS.keys() & config["components"]:
            config["components"][name]["model"].update(_SMALL_DATA_MODELS[name])


def _learn_tokens(options: TrainingOptions, config: Config, splits: Splits, nlp: Language) -> None:
    """Add to the tokenizer the splits that the training entities call for, and those at invisible marks."""
    unreachable = count_unreachable(splits.train, nlp)
    infixes = learn_infixes(splits.train, nlp) if unreachable else []
    first = config["initialize"].get("before_init")
    if infixes or (options.config in VARIANTS and options.config != "stock"):
        block = {"@callbacks": "spacy_ner_grammar.add_infixes.v1", "infixes": infixes, "invisible": True}
        config["initialize"]["before_init"] = block | {"first": first}
    if unreachable:
        add_infixes(nlp, infixes)
        rest = (
            f" With {len(infixes)} more rules for the tokenizer, {count_unreachable(splits.train, nlp):,} do."
        )
        options.say(f"{unreachable:,} training entities start or end inside a token.{rest * bool(infixes)}")


def _use_spans_key(options: TrainingOptions, config: Config, splits: Splits, base: Path | None) -> None:
    """Converted gold is under "sc". A component with another `spans_key` wants it, and its score, there."""
    block = config["components"].get(options.component, {})
    if options.from_model and base:
        block = base_config(base)["components"][last_component(base_config(base), [options.component])]
    spans_key = block.get("spans_key", GOLD_KEY)
    if spans_key != GOLD_KEY:
        copy_gold(splits.train + splits.dev, spans_key)
        weights = config["training"]["score_weights"]
        weights.update(dict.fromkeys(weights) | {f"spans_{spans_key}_f": 1.0})


def use_tokenizer(config: Config, tokenizer: dict[str, Any]) -> None:
    """Use the base pipeline's kind of tokenizer."""
    config["nlp"]["tokenizer"] = tokenizer
    if tokenizer.get("segmenter") == "pkuseg":
        # spaCy initialises pkuseg again after the tokenizer is copied, so it needs the model's folder too.
        config["initialize"]["tokenizer"] = {"pkuseg_model": _PKUSEG_MODEL}


def keep_user_dictionary(config: Config, folder: Path) -> None:
    """Write any user dictionary of the base's segmenter into `folder`, and name it: spaCy would drop it."""
    settings = config["initialize"].get("tokenizer") or {}
    if settings != {"pkuseg_model": _PKUSEG_MODEL}:
        return
    base = Path(config.interpolate()["paths"]["base"])
    entries, *_ = srsly.read_msgpack(base / "tokenizer" / "pkuseg_processors")
    if entries:
        path = folder.resolve() / "user-dictionary.txt"
        with replacing(path) as temporary:
            temporary.write_text("".join(f"{word}\t{tag}\n" for word, tag in entries), encoding="utf-8")
        set_path(config, settings, "pkuseg_user_dict", path)


def _go_without_vectors(config: Config) -> None:
    for block in config["components"].values():
        model = block.get("model", {})
        encoder = model.get("tok2vec") or model
        if model.get("@architectures", "").startswith("spacy_ner_grammar.BEM"):
            model["vectors"] = False
        elif "words" in model:
            model["words"]["vectors"] = False
            model["words"].pop("pieces", None)
        elif "embed" in encoder:
            encoder["embed"]["include_static_vectors"] = False


def _reads_characters(config: Config) -> bool:
    """A segmenter cuts names, and a component with no parser before it can as well read characters."""
    baselines = {model.baseline for model in MODELS.values()}
    nested = {model.factory for model in MODELS.values() if not model.flat}
    is_parsed = any("source" in block for block in config["components"].values())
    return not is_parsed and bool(config["components"].keys() & (baselines | nested))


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


def keep_components(
    config: Config, source: Path, names: list[str], trained: str, *, is_extending: bool
) -> None:
    """Make the config's pipeline `names`. All but the component `trained` comes from `source`, frozen.

    is_extending: whether that component competes with the entities of those before it, on dev too.
    """
    settings = base_config(source).interpolate()["nlp"]
    config["nlp"] = settings | {"pipeline": names}
    copied = {"@callbacks": "spacy.copy_from_base_model.v1", "tokenizer": BASE, "vocab": BASE}
    config["initialize"]["before_init"] = copied
    use_tokenizer(config, settings["tokenizer"])
    earlier = [name for name in names[: names.index(trained)] if name not in settings["disabled"]]
    is_new = "source" not in config["components"][trained]
    grammar = [] if is_new else [name for name in earlier if name in grammar_components(source)]
    freeze(config, source, [name for name in names if name != trained], grammar)
    if is_extending:
        config["corpora"]["dev"]["upstream"] = earlier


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
