"""What a pipeline says of itself: its name and version, the scores measured for it, and its model card."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, cast

import jinja2
from spacy.language import Language

from ..errors import InputError
from ..evaluation.predicting import INPUT_NAMES
from ..pipeline.base import EntityPipe
from ..pipeline.provenance import META_KEY, read_provenance
from ..runtime.cascading import Cascade
from ..runtime.exported.component import ExportedPipe
from ..runtime.learned import Calibration
from ..runtime.scoring import METRICS
from ..runtime.thresholds import read_thresholds
from .arguments import normal_version
from .held_out import has_inherited_dev

DISTRIBUTION = "spacy-ner-grammar"
NO_VERSION = "0.0.0"
"""What spaCy puts in meta.json when nobody has chosen a version."""
_NAME_OF_SPACYS_OWN = re.compile(r"(core|dep|ent|sent)_\w+_(sm|md|lg|trf)")
# An absolute path, on any system. In a config, one with a dollar sign follows an empty variable.
_PATH = re.compile(r'("\$\{paths\.empty\})?(/[^/]+/|[A-Za-z]:[\\/]|\\\\\w|~/)')


class Measurement(NamedTuple):
    """Strict scores, from 0 to 1, on text that was not trained on. It is one row of a model card."""

    data: str
    given: str
    """What the pipeline got of each sentence: "text", "tokens" or "grammar"."""
    precision: float
    recall: float
    f1: float
    labels: Sequence[str]
    """The labels that were scored."""
    threshold: float | str
    is_gold: bool = True
    """False if the labels were a teacher's, so that the scores are only agreement with it."""
    before_refit: bool = False
    """True if it is of a run that held this data out, while the pipeline itself was trained on it too."""
    before_export: bool = False


def entity_pipes(nlp: Language) -> dict[str, EntityPipe | ExportedPipe | Cascade]:
    """The running components of this package, by name. A pipeline with none is refused."""
    kinds = EntityPipe | ExportedPipe | Cascade
    pipes = {name: pipe for name, pipe in nlp.pipeline if isinstance(pipe, kinds)}
    if not pipes:
        raise InputError(f"the pipeline has no trained norg, bem_ner or tcaa, only {nlp.pipe_names}")
    return pipes


def own_labels(nlp: Language) -> list[str]:
    """The labels of this package's components in the pipeline."""
    return sorted({label for pipe in entity_pipes(nlp).values() for label in pipe.labels})


def threshold_of(nlp: Language) -> float | str:
    """The least score of an entity that the pipeline's last component of ours writes."""
    return [*entity_pipes(nlp).values()][-1].decoder.thresholds.setting


def given_in_training(nlp: Language) -> str:
    """What the pipeline was given of each dev sentence: "text", "tokens" or "grammar"."""
    dev = nlp.meta.get("export") or nlp.config["corpora"].get("dev", {})
    return dev.get("given", "text")


def _has_borrowed_meta(nlp: Language) -> bool:
    """Whether the meta describes another pipeline, such as `en_core_web_md`, to which ours was added."""
    meta = nlp.meta
    is_from_train = META_KEY in meta or any(DISTRIBUTION in line for line in meta.get("requirements", ()))
    if is_from_train or "export" in meta or "cascade" in meta:
        return False
    has_ner = any(nlp.get_pipe_meta(name).factory == "ner" for name in nlp.component_names)
    was_scored = set(own_labels(nlp)) <= set(meta.get("performance", {}).get("ents_per_type") or ())
    return (has_ner and not was_scored) or bool(_NAME_OF_SPACYS_OWN.fullmatch(meta["name"]))


def disown_borrowed_meta(nlp: Language) -> None:
    """If the meta describes a pipeline that ours was added to, credit that one and drop its claims."""
    if not _has_borrowed_meta(nlp):
        return
    meta = nlp.meta
    if meta["version"] != NO_VERSION:
        credit = {key: meta[key] for key in ("author", "license")}
        name = f"{meta['lang']}_{meta['name']} {meta['version']}"
        meta["sources"] = [{"name": name, **credit}, *meta.get("sources", [])]
    if _NAME_OF_SPACYS_OWN.fullmatch(meta["name"]):
        # Under the same name, pip would replace spaCy's own pipeline.
        meta["name"] += "_" + [*entity_pipes(nlp)][-1]
    meta.update(dict.fromkeys(("description", "author", "email", "url", "license"), ""))
    meta.update(version=NO_VERSION, performance={})


def without_paths(value: object) -> object:
    """A setting, or a dict or list of them, with each absolute path cut down to its last name."""
    if isinstance(value, dict):
        return {key: without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    return re.sub(r'.*[/\\]|[$"]', "", value) if isinstance(value, str) and _PATH.match(value) else value


def name_package(nlp: Language, version: str) -> str:
    """Fill in the version and licence in the pipeline's meta. Returns the name that it will load by."""
    disown_borrowed_meta(nlp)
    nlp.meta["version"] = normal_version(version)
    nlp.meta["name"] = re.sub(r"[\W_]+", "_", nlp.meta["name"], flags=re.ASCII).strip("_") or "pipeline"
    licences = dict.fromkeys(filter(None, (source.get("license") for source in nlp.meta.get("sources", []))))
    nlp.meta["license"] = nlp.meta.get("license") or "; ".join(licences)
    return f"{nlp.lang}_{nlp.meta['name']}"


def record_measurements(nlp: Language, measurements: Sequence[Measurement]) -> None:
    """Put the scores in the pipeline's meta, in place of any that it had."""
    nlp.meta["performance"] = {}
    nlp.meta["measurements"] = [measurement._asdict() for measurement in measurements]


def read_measurements(nlp: Language, folder: Path | None) -> list[Measurement]:
    """The scores that `export`, `cascade` or training recorded for the pipeline stored in `folder`."""
    if "measurements" in nlp.meta:
        return [Measurement(**fields) for fields in nlp.meta["measurements"]]
    # In a cascade of version 0.1, any scores may be those of its first stage alone.
    if "cascade" in nlp.meta or _has_borrowed_meta(nlp):
        return []
    provenance = read_provenance(folder) if folder else None
    blank = Measurement("dev", given_in_training(nlp), 0, 0, 0, own_labels(nlp), threshold_of(nlp))
    dev = blank._replace(is_gold=provenance.is_gold) if provenance else blank
    is_refitted = bool(provenance and provenance.is_refitted)
    if export := nlp.meta.get("export"):
        # Version 0.1 kept an export's scores in its check, and checked on dev even after a refit.
        if not export["check"] or is_refitted:
            return []
        return [dev._replace(data=export["data"], **{key: export["check"][key] for key in METRICS})]
    found = [
        dev._replace(precision=precision, recall=recall, f1=f1, before_refit=is_refitted)
        for precision, recall, f1 in _dev_scores(nlp)
        if not (provenance and has_inherited_dev(nlp, provenance))
    ]
    return found + list(_test_scores(folder, blank)) if folder else found


def _dev_scores(nlp: Language) -> Iterator[list[float]]:
    """The precision, recall and F1 by which training chose the model."""
    performance = nlp.meta.get("performance", {})
    for key, weight in nlp.config["training"]["score_weights"].items():
        if weight and key.startswith(("ents_", "spans_")) and key.endswith("_f") and performance.get(key):
            yield [performance[key[:-1] + end] for end in "prf"]


def _test_scores(folder: Path, blank: Measurement) -> Iterator[Measurement]:
    """The scores that a workflow left beside the pipeline, unless they are older than it."""
    given_by_name = {name: given for given, name in INPUT_NAMES.items()}
    for path in sorted(folder.parent.glob("test-*.json")):
        if path.stat().st_mtime >= (folder / "meta.json").stat().st_mtime:
            figures = json.loads(path.read_text(encoding="utf-8"))
            scores = {key: figures["overall"][key] for key in METRICS}
            given = given_by_name.get(figures["input"], figures["input"])
            yield blank._replace(data="test", given=given, **scores)


def _labels_by_component(nlp: Language) -> dict[str, Sequence[str]]:
    """The labels of every component that writes entities, whether it is ours or not."""
    return {
        name: labels
        for name, pipe in nlp.pipeline
        if {"doc.ents", "doc.spans"}.intersection(nlp.get_pipe_meta(name).assigns)
        if (labels := getattr(pipe, "labels", ()))
    }


def _max_width(pipe: EntityPipe | ExportedPipe) -> int | None:
    """The most tokens in an entity, for a component that has such a limit."""
    settings = pipe.exported.parts.description if isinstance(pipe, ExportedPipe) else pipe.model.shim.cfg
    return settings.get("max_width")


def _as_text(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(text.split()))


def _in_words(threshold: float | str) -> str:
    """A threshold setting as a sentence gives it, as in "0.5 (0.7 for ORG)"."""
    others, by_label = read_thresholds(threshold)
    own = ", ".join(f"{score} for {_as_text(label)}" for label, score in by_label.items())
    return f"{others} ({own})" if own else str(others)


def model_card(nlp: Language, folder: Path, requirements: Sequence[str] = (DISTRIBUTION,)) -> str:
    """The card, in Markdown, of the pipeline that is stored in `folder`. It states only what was measured."""
    stages = [pipe.first if isinstance(pipe, Cascade) else pipe for pipe in entity_pipes(nlp).values()]
    pipes = cast(list[EntityPipe | ExportedPipe], stages)
    # A cascade is calibrated anew, and never on a teacher's labels.
    had_gold = "cascade" in nlp.meta or read_provenance(folder).is_gold
    components = _labels_by_component(nlp)
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters.update(as_text=_as_text, in_words=_in_words)
    template = files(__package__).joinpath("model_card.md.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=f"{nlp.lang}_{nlp.meta['name']}",
        meta=nlp.meta,
        sources=without_paths(nlp.meta.get("sources", [])),
        requirements=requirements,
        components=components,
        labels=sorted({label for labels in components.values() for label in labels}),
        measurements=read_measurements(nlp, folder),
        input_names=INPUT_NAMES,
        threshold=threshold_of(nlp),
        replace_threshold=pipes[-1].decoder.replace_threshold,
        is_calibrated=had_gold and all(pipe.learned.calibration != Calibration() for pipe in pipes),
        max_width=max(_max_width(pipe) or 0 for pipe in pipes),
        by_sentence=not all(pipe.features.windowing.whole_documents for pipe in pipes),
        gold_grammar=given_in_training(nlp) == "grammar",
    )
