"""`ner-grammar distill`."""

from typing import Any

from ..distillation.options import DistillationOptions
from ..process import keep_few_kernels
from .from_options import options_of


@options_of(DistillationOptions)
def distill(arguments: dict[str, Any]) -> None:
    """Train a fast model on a teacher's labels for your text. Further options override the config.

    Example: ner-grammar distill dslim/bert-base-NER letters/ --lang en --output student
    """
    DistillationOptions(**arguments)  # A mistake is reported before PyTorch loads.
    keep_few_kernels()
    from ..distillation.run import distill

    distill(**arguments)
