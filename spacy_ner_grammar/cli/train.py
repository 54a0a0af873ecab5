"""`ner-grammar train`."""

from typing import Any

from ..process import keep_few_kernels
from ..training.options import TrainingOptions
from .from_options import options_of


@options_of(TrainingOptions)
def train(arguments: dict[str, Any]) -> None:
    """Train a pipeline on annotation files. Further options override the config: --system.seed 1.

    Example: ner-grammar train labels.jsonl --texts posts/ --lang en --output out
    """
    TrainingOptions(**arguments)  # A mistake is reported before PyTorch loads.
    keep_few_kernels()
    from ..recipes.train import train

    result = train(**arguments)
    if arguments["quiet"]:
        for warning in result.warnings:
            print(f"Warning: {warning}")
        print(f"Saved {result.path}: {100 * result.score:.2f} on dev.")
