"""A trained pipeline as an installable wheel with a model card."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import jinja2
import srsly
from packaging.version import InvalidVersion, Version
from spacy.cli.package import package
from spacy.language import Language

from ..errors import InputError
from ..evaluation.given import INPUT_NAMES
from ..pipeline.base import EntityPipe
from ..pipeline.loading import load_pipeline


def _cell(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(text.split()))


def _scores(nlp: Language, folder: Path, given: str) -> Iterator[tuple[str, str, list[float]]]:
    """The dev scores that chose the model, and the test scores that a workflow left beside it."""
    performance = nlp.meta.get("performance", {})
    for key, weight in nlp.config["training"]["score_weights"].items():
        if weight and key.endswith("_f") and key in performance:
            yield "dev", INPUT_NAMES.get(given, given), [performance[key[:-1] + end] for end in "prf"]
    for path in sorted(folder.parent.glob("test-*.json")):
        if path.stat().st_mtime >= (folder / "meta.json").stat().st_mtime:
            figures = json.loads(path.read_text(encoding="utf-8"))
            yield "test", figures["input"], [figures["overall"][key] for key in ("precision", "recall", "f1")]


def model_card(nlp: Language, folder: Path) -> str:
    pipes = {name: pipe for name, pipe in nlp.pipeline if isinstance(pipe, EntityPipe)}
    if not pipes:
        raise InputError("has no norg, bem_ner or tcaa component: use `spacy package`", folder)
    given = nlp.config["corpora"].get("dev", {}).get("given", "text")
    environment = jinja2.Environment()
    environment.filters["cell"] = _cell
    template = files(__package__).joinpath("model_card.md.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=f"{nlp.lang}_{nlp.meta['name']}",
        meta=nlp.meta,
        components={name: pipe.labels for name, pipe in pipes.items()},
        scores=list(_scores(nlp, folder, given)),
        max_width=max(pipe.model.shim.cfg.get("max_width", 0) for pipe in pipes.values()),
        gold_grammar=given == "grammar",
    )


def build_wheel(folder: Path, output: Path, version: str) -> Path:
    if not (folder / "meta.json").is_file():
        raise InputError("not a trained pipeline. Train one, or name one with --vars.pipeline", folder)
    nlp = load_pipeline(folder)
    try:
        nlp.meta["version"] = str(Version(version))
    except InvalidVersion:
        raise InputError(f"--vars.version is {version!r}, but must be a version such as 1.0.0") from None
    nlp.meta["name"] = re.sub(r"[\W_]+", "_", nlp.meta["name"], flags=re.ASCII)
    licences = dict.fromkeys(filter(None, (source.get("license") for source in nlp.meta.get("sources", []))))
    nlp.meta["license"] = nlp.meta.get("license") or "; ".join(licences)
    card = model_card(nlp, folder)
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output, prefix=".partial-") as name:
        work = Path(name).resolve()
        copy = shutil.copytree(folder, work / "pipeline")
        (copy / "README.md").write_text(card, encoding="utf-8")
        srsly.write_json(copy / "meta.json", nlp.meta)
        package(copy, work, create_sdist=False, create_wheel=True)
        (wheel,) = work.glob("*/dist/*.whl")
        (copy / "README.md").replace(output / f"{wheel.name.split('-')[0]}-{nlp.meta['version']}.md")
        return wheel.replace(output / wheel.name)
