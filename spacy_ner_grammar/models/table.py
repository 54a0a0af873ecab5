"""The one description of each model, which the commands, configs and workflows all read."""

from dataclasses import dataclass, field
from typing import Any

NO_GRAMMAR = {"lemma_stamp": False, "pos_width": 0, "dep_input": False, "graph": None}
"""The settings with which NorG goes without grammar."""


@dataclass(frozen=True)
class ModelDescription:
    """What the rest of the package needs to know of a model, without building it."""

    name: str
    """What `--model` calls it."""
    factory: str
    """Its component's factory, and the pipe's name in a trained pipeline."""
    architecture: str
    """The registered architecture of its default config."""
    baseline: str
    """The factory of spaCy's own component for the same job."""
    flat: bool
    """Whether its entities never overlap, and go to `doc.ents`."""
    reads_grammar: bool
    """Whether it takes `--grammar`."""
    lang: str
    """The language of its shipped configs."""
    transformer: str
    """The pretrained encoder of its `transformer` config."""
    with_grammar: dict[str, Any] = field(default_factory=dict)
    """The settings that make it read grammar, if it does not by default."""
    without_grammar: dict[str, Any] = field(default_factory=NO_GRAMMAR.copy)
    """The settings that make it go without, if it reads grammar by default."""


MODELS: dict[str, ModelDescription] = {}


def register_model(**description: Any) -> ModelDescription:
    """Add a model to the table. The arguments are the fields of `ModelDescription`."""
    model = ModelDescription(**description)
    MODELS[model.name] = model
    return model
