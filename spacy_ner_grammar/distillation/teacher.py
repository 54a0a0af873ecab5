"""What a teacher's files say of it."""

from pathlib import Path
from typing import NamedTuple

from spacy.util import load_meta

from ..annotation.teachers.loading import is_pipeline
from ..training.base import base_config, last_component


class TeacherDescription(NamedTuple):
    labels: list[str]
    is_nested: bool
    lang: str | None
    component: str | None
    spans_key: str | None


def describe_teacher(paths: list[Path]) -> TeacherDescription:
    if not is_pipeline(paths[0]):
        return TeacherDescription([], False, None, None, None)
    config = base_config(paths[0])
    name = last_component(config, ["norg", "bem_ner", "tcaa"])
    block = config["components"].get(name, {})
    labels = load_meta(paths[0] / "meta.json")["labels"].get(name, [])
    factory = block.get("factory")
    return TeacherDescription(
        labels, factory == "tcaa", config["nlp"]["lang"], factory, block.get("spans_key")
    )
