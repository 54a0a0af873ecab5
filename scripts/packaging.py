"""A trained or exported pipeline as an installable wheel with a model card."""

from pathlib import Path

from spacy.cli.package import package

from spacy_ner_grammar.deployment.assembly import has_trained_component
from spacy_ner_grammar.deployment.card import model_card, name_package
from spacy_ner_grammar.deployment.wheel import build_exported_wheel, save_for_shipping
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import scratch_beside
from spacy_ner_grammar.pipeline.loading import load_pipeline
from spacy_ner_grammar.runtime.exported.model import MANIFEST


def build_wheel(folder: Path, output: Path, version: str) -> Path:
    """Write the wheel of the pipeline in `folder` to `output`, with its model card beside it."""
    if not (folder / "meta.json").is_file():
        raise InputError("not a trained pipeline. Train one, or name one with --vars.pipeline", folder)
    nlp = load_pipeline(folder)
    if any(folder.rglob(MANIFEST)) and not has_trained_component(nlp):
        return build_exported_wheel(nlp, folder, output, version)
    name = name_package(nlp, version)
    card = model_card(nlp, folder)
    with scratch_beside(output.resolve() / name) as work:
        copy = work / "pipeline"
        save_for_shipping(nlp, copy)
        (copy / "README.md").write_text(card, encoding="utf-8")
        package(copy, work, create_sdist=False, create_wheel=True)
        (wheel,) = work.glob("*/dist/*.whl")
        (copy / "README.md").replace(output / f"{wheel.name.split('-')[0]}-{nlp.meta['version']}.md")
        return wheel.replace(output / wheel.name)
