"""Scores, intervals and the report."""

from .figures import evaluate_pipeline
from .report.text import format_figures
from .result import EntityError, EvaluationResult

__all__ = ["EntityError", "EvaluationResult", "evaluate_pipeline", "format_figures"]
