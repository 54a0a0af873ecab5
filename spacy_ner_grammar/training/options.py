"""What a training job is told, and the checks that need no data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import spacy

from ..errors import InputError, check_choice
from ..formats.labels import Labels
from ..models.table import MODELS, ModelDescription

GRAMMARS = ("pretrained", "treebank", "gold", "none")


@dataclass
class TrainingJob:
    """The arguments of `train`, which describes them, and last, what the workflows and `distill` add."""

    train: Path
    dev: Path | None
    output: Path
    model: str
    lang: str | None
    config: str = "default"
    base: str | None = None
    grammar: str | None = None
    encoder: str | None = None
    from_model: str | None = None
    rehearse: bool = True
    extra: Sequence[Path] = ()
    silver: Sequence[Path] = ()
    names: Sequence[str] = ()
    format: str | None = None
    labels: Labels = None
    refit: bool = False
    overrides: dict[str, Any] = field(default_factory=dict)
    gpu_id: int = -1
    resume: bool = False
    overwrite: bool = False
    quiet: bool = False

    meta: dict[str, Any] = field(default_factory=dict)
    """Entries for the pipeline's meta.json."""
    gold_key: str | None = None
    """The span group that holds the gold in DocBins, if it is not the usual one."""
    parser: Path | None = None
    """The folder for the parser of `--grammar treebank`, where several jobs share one."""

    @property
    def description(self) -> ModelDescription:
        """The model's entry in the table of models."""
        return MODELS[self.model]

    @property
    def component(self) -> str:
        """The factory and name of the component that is trained."""
        return self.description.peer if self.config == "stock" else self.description.factory

    def say(self, message: str) -> None:
        """Print, unless the job is quiet."""
        if not self.quiet:
            print(message, flush=True)

    def check(self) -> None:
        """Refuse options that do not go together."""
        if self.model not in MODELS:
            spacy.blank("xx")  # This imports other packages' factories, and so registers their models.
        check_choice("--model", self.model, tuple(MODELS))
        check_choice("--grammar", self.grammar or GRAMMARS[0], GRAMMARS)
        if self.grammar and (self.config == "stock" or not self.description.reads_grammar):
            readers = " and ".join(model.name for model in MODELS.values() if model.reads_grammar)
            raise InputError(f"--grammar is for {readers}; {self.component} reads none")
        if self.names and self.config == "stock":
            raise InputError(f"--names is for our own components; {self.component} takes none")
        if self.from_model and (self.base or self.grammar or self.encoder or self.config != "default"):
            raise InputError(
                "--from takes all from that pipeline: leave out --base, --grammar, --encoder and --config"
            )
        if not (self.lang or self.from_model):
            raise InputError("--lang is needed, unless --from names a pipeline")
