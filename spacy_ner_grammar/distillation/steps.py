from .run import DistillationResult  # noqa: F401  # MOVED
from .run import distill as run_distillation  # noqa: F401  # MOVED
