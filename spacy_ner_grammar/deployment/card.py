"""A pipeline's model card, and the name and version under which it is packaged."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from packaging.version import InvalidVersion, Version
from spacy.language import Language

from ..errors import InputError
from ..evaluation.given import INPUT_NAMES
from ..pipeline.base import EntityPipe
from ..runtime.exported.component import ExportedPipe


def name_package(nlp: Language, version: str) -> str:
    """Fill in the version and licence in the pipeline's meta. Returns the name that it will load by."""
    try:
        nlp.meta["version"] = str(Version(version))
    except InvalidVersion:
        raise InputError(f"the version is {version!r}, but must be a version such as 1.0.0") from None
    nlp.meta["name"] = re.sub(r"[\W_]+", "_", nlp.meta["name"], flags=re.ASCII).strip("_") or "pipeline"
    licences = dict.fromkeys(filter(None, (source.get("license") for source in nlp.meta.get("sources", []))))
    nlp.meta["license"] = nlp.meta.get("license") or "; ".join(licences)
    return f"{nlp.lang}_{nlp.meta['name']}"


def trained_on(nlp: Language) -> str:
    """What the pipeline was given of each dev sentence: "text", "tokens" or "grammar"."""
    dev = nlp.meta.get("export") or nlp.config["corpora"].get("dev", {})
    return dev.get("given", "text")


def _cell(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(text.split()))


def _scores(nlp: Language, folder: Path) -> Iterator[tuple[str, str, list[float]]]:
    """An export's check; or the dev scores that chose the model, and the test scores left beside it."""
    given = INPUT_NAMES.get(trained_on(nlp), trained_on(nlp))
    if "export" in nlp.meta:
        check = nlp.meta["export"]["check"]
        if check:
            yield nlp.meta["export"]["data"], given, [check[key] for key in ("precision", "recall", "f1")]
        return
    performance = nlp.meta.get("performance", {})
    for key, weight in nlp.config["training"]["score_weights"].items():
        if weight and key.endswith("_f") and key in performance:
            yield "dev", given, [performance[key[:-1] + end] for end in "prf"]
    for path in sorted(folder.parent.glob("test-*.json")):
        if path.stat().st_mtime >= (folder / "meta.json").stat().st_mtime:
            figures = json.loads(path.read_text(encoding="utf-8"))
            yield "test", figures["input"], [figures["overall"][key] for key in ("precision", "recall", "f1")]


def _max_width(pipe: Any) -> int:
    if isinstance(pipe, ExportedPipe):
        return pipe.exported.parts.description["max_width"] or 0
    return pipe.model.shim.cfg.get("max_width", 0) if isinstance(pipe, EntityPipe) else 0


def model_card(nlp: Language, folder: Path, requirements: tuple[str, ...] = ("spacy-ner-grammar",)) -> str:
    """The card, in Markdown, of the pipeline that is stored in `folder`."""
    pipes = {name: pipe for name, pipe in nlp.pipeline if hasattr(pipe, "likely_entities")}
    if not pipes:
        raise InputError("has no norg, bem_ner or tcaa component: use `spacy package`", folder)
    windows = [
        pipe.features.windowing for pipe in pipes.values() if isinstance(pipe, EntityPipe | ExportedPipe)
    ]
    environment = jinja2.Environment()
    environment.filters["cell"] = _cell
    template = files(__package__).joinpath("model_card.md.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=f"{nlp.lang}_{nlp.meta['name']}",
        meta=nlp.meta,
        requirements=requirements,
        components={name: getattr(pipe, "labels", ()) for name, pipe in pipes.items()},
        scores=list(_scores(nlp, folder)),
        max_width=max(map(_max_width, pipes.values())),
        by_sentence=not all(each.whole_documents for each in windows),
        gold_grammar=trained_on(nlp) == "grammar",
    )
