from .api import EvaluationResult  # noqa: F401  # MOVED
