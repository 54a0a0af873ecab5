"""The one description of each model, which the commands, configs and workflows all read."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelDescription:
    name: str
    """What `--model` calls it."""
    factory: str
    """Its component's factory, and the pipe's name in a trained pipeline."""
    architecture: str
    """The registered architecture of its default config."""
    peer: str
    """The factory of spaCy's own component for the same job."""
    flat: bool
    """Whether its entities never overlap, and go to `doc.ents`."""
    reads_grammar: bool
    lang: str
    """The language of its shipped configs."""
    transformer: str
    """The pretrained encoder of its `frozen` and `transformer` configs."""


MODELS: dict[str, ModelDescription] = {}


def register_model(**description: Any) -> ModelDescription:
    """Add a model to the table. The arguments are the fields of `ModelDescription`."""
    model = ModelDescription(**description)
    MODELS[model.name] = model
    return model
