"""The table of models that `train` ends with: each one's F1 on dev, with its interval and speed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..deployment.held_out import load_before_refit, predict
from ..errors import InputError
from ..evaluation.bootstrap import Estimate, estimate_f1
from ..evaluation.gold import gold_sentences
from ..formats import read_docs
from ..pipeline.loading import load_pipeline
from ..pipeline.provenance import read_provenance
from ..training.result import BEST, TrainingResult


class ModelRow(NamedTuple):
    """One model on dev: its folder inside the output, strict F1 with a 95% interval, and its speed."""

    folder: str
    description: str
    f1: Estimate
    words_per_second: float


@dataclass(frozen=True, repr=False)
class RecipeResult(TrainingResult):
    """A run of several models. The last of `models` is model-best, and `history` is its main part's."""

    models: list[ModelRow] = field(default_factory=list)

    @property
    def score(self) -> float:
        """The dev F1 of model-best."""
        return self.models[-1].f1.value

    def __str__(self) -> str:
        width = max(len(row.description) for row in self.models)
        lines = [f"{'':<14}{'Model':<{width}}  {'Dev F1 [95% interval]':>21}  {'Words a CPU second':>18}"]
        for folder, description, f1, speed in self.models:
            lines.append(f"{folder:<14}{description:<{width}}  {f1!s:>21}  {speed:>18,.0f}")
        return "\n".join(lines)


def measure(output: Path, name: str, description: str) -> ModelRow:
    """Score a model on dev from raw text, and time it on sentences that it has read once."""
    folder = output / BEST if name == BEST else output / name / BEST
    origin = read_provenance(folder)
    dev = origin.dev or origin.held_out_dev
    if dev is None:
        raise InputError("its dev split is gone", folder)
    nlp = load_pipeline(folder)
    unseen = load_before_refit(folder) if origin.held_out else nlp
    sentences = gold_sentences(read_docs(dev, nlp, sentences=True)[0])
    labels = {entity.label for sentence in sentences for entity in sentence.entities}
    labels.update(*nlp.pipe_labels.values())
    found = predict(unseen, sentences, labels)
    speeds = [predict(nlp, found.worth_timing, labels).words_per_second for _ in range(2)]
    return ModelRow(name, description, estimate_f1(found.counts), speeds[-1])
