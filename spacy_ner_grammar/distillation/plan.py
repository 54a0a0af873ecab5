from .options import DistillationOptions as Distillation  # noqa: F401  # MOVED
