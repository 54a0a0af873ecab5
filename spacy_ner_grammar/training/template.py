"""The shipped configs, all rendered from one template. Run as a script, this writes them into a folder."""

import json
import re
import sys
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ..errors import InputError
from ..models.table import MODELS, ModelDescription
from .config.upstream import BASES

VARIANTS = ("default", "paper", "frozen", "transformer", "stock")

# Those of the Bokmål pipeline. `ner-grammar train` puts those of its own base in their place.
_GRAMMAR_COMPONENTS = ["tok2vec", "morphologizer", "parser", "lemmatizer", "attribute_ruler"]


def shipped_text(name: str) -> str:
    """A file of the configs/ folder, which ships in the wheel."""
    return files("spacy_ner_grammar.configs").joinpath(name).read_text(encoding="utf-8")


def _file_stem(model: ModelDescription, variant: str) -> str:
    if variant == "stock":
        return f"stock_{model.peer}"
    return model.name if variant == "default" else f"{model.name}_{variant}"


def _recipe(model: ModelDescription, variant: str) -> dict[str, Any]:
    tables = tomllib.loads(shipped_text("recipes.toml"))
    stem = _file_stem(model, variant)
    if variant == "paper" and stem not in tables:
        raise InputError(f"{model.name} has no paper config")
    names = ["all", variant, stem] if variant == "stock" else ["all", model.name, variant, stem]
    recipe: dict[str, Any] = {}
    for name in names:
        recipe |= tables.get(name, {})
    return recipe


def render_config(model: ModelDescription, variant: str) -> str:
    """The text of a model's config. `variant` is one of VARIANTS."""
    recipe = _recipe(model, variant)
    if model.reads_grammar and not recipe["grammar"]:
        recipe["settings"] = model.without_grammar | recipe["settings"]
    environment = jinja2.Environment(trim_blocks=True)
    environment.filters["json"] = json.dumps
    text = environment.from_string(shipped_text("template.cfg.j2")).render(
        recipe,
        model=model,
        component=model.peer if variant == "stock" else model.factory,
        base=BASES.get(model.lang),
        upstream=_GRAMMAR_COMPONENTS if model.reads_grammar and recipe["grammar"] else [],
    )
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def render_all() -> dict[str, str]:
    """The text of each config by its file's name. A peer's is in its first model's language."""
    texts: dict[str, str] = {}
    for model in MODELS.values():
        for variant in VARIANTS:
            texts.setdefault(f"{_file_stem(model, variant)}.cfg", render_config(model, variant))
    return texts


if __name__ == "__main__":
    for file_name, content in render_all().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8", newline="\n")
