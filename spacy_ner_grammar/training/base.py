"""The base pipeline: the pretrained one that supplies vectors, tokenizer and grammar."""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from spacy.util import load_config, load_meta
from thinc.api import Config

from ..errors import InputError
from ..models.table import MODELS
from ..pipeline.loading import find_pipeline

_NEWS = "ca da de el es fi fr hr it ja ko lt mk nb nl pl pt ro ru sl sv uk"
BASES = {lang: f"{lang}_core_news_md" for lang in _NEWS.split()} | {
    "en": "en_core_web_md",
    "zh": "zh_core_web_md",
    "nn": "nb_core_news_md",
}
_ENTITY_FACTORIES = {"ner", "beam_ner", "entity_ruler", "entity_linker", "spancat"}


def _usual_base(lang: str) -> Path:
    if lang == "en":
        # Its table has a vector for each word, where the md pipeline shares 20,000 among them.
        with suppress(InputError):
            return find_pipeline("en_core_web_lg")
    if lang not in BASES:
        raise InputError(
            f"spaCy has no pretrained pipeline for {lang!r}. Name one with --base, or train without one: "
            "--base none."
        )
    return find_pipeline(BASES[lang])


def find_base(lang: str, name: str | os.PathLike[str] | None) -> Path | None:
    """The folder of the pipeline `name`, or of the language's usual one. The name "none" asks for none."""
    if name == "none":
        return None
    return (find_pipeline(os.fspath(name)) if name else _usual_base(lang)).resolve()


def base_config(base: Path) -> Config:
    """A saved pipeline's config, with its variables unresolved."""
    return load_config(base / "config.cfg")


def has_vectors(base: Path | None) -> bool:
    """Whether there is a pipeline, and it has word vectors."""
    return base is not None and bool(load_meta(base / "meta.json")["vectors"]["width"])


def credits(base: Path) -> list[dict[str, str]]:
    """The pipeline and its own sources, as items of a meta.json's `sources`."""
    meta = load_meta(base / "meta.json")
    name = f"{meta['lang']}_{meta['name']} {meta['version']}"
    own = {"name": name, "author": meta.get("author", ""), "license": meta.get("license", "")}
    return [own, *meta.get("sources", [])]


def enabled_components(config: Config) -> list[str]:
    """The names of the components that run, in order."""
    return [name for name in config["nlp"]["pipeline"] if name not in config["nlp"]["disabled"]]


def last_component(config: Config, factories: Container[str]) -> str | None:
    """The last enabled component that one of these factories makes."""
    names = reversed(enabled_components(config))
    return next((name for name in names if config["components"][name]["factory"] in factories), None)


def added_component(pipeline: Path) -> str | None:
    """The name of the component that `train --from` added to the others of this saved pipeline, if any."""
    blocks = base_config(pipeline)["components"].items()
    return next((name for name, block in blocks if block.get("replace_threshold") is not None), None)


def grammar_components(base: Path) -> list[str]:
    """The components to run before norg: all that are enabled, but for the base's own entity components."""
    config = base_config(base)
    names = enabled_components(config)
    finders = _ENTITY_FACTORIES | {model.factory for model in MODELS.values()}
    return [name for name in names if config["components"][name]["factory"] not in finders]
