"""Scores, intervals and the report."""

from .figures import evaluate_pipeline
from .report.text import format_figures

__all__ = ["evaluate_pipeline", "format_figures"]
