"""`train`."""

from ..training.options import TrainingOptions, takes
from ..training.result import TrainingResult
from ..training.run import run_training


@takes(TrainingOptions)
def train(options: TrainingOptions) -> TrainingResult:
    """Train a pipeline into the folder `output`, as `ner-grammar train` does."""
    return run_training(options)
