"""Scores with intervals, the errors behind them, the report, and likely errors in the gold itself."""

from .api import EntityError, EvaluationResult
from .figures import evaluate_pipeline
from .report.text import format_figures

__all__ = ["EntityError", "EvaluationResult", "evaluate_pipeline", "format_figures"]
