"""What `evaluate` returns."""

from typing import Any, NamedTuple

from ..runtime.entities import Entity
from .figures import Evaluation
from .gold import entity_text
from .report.text import format_figures
from .scoring.mistakes import Mistake


class EntityError(NamedTuple):
    """One wrong or missing entity. The offsets of `gold` and `predicted` count characters of `text`.

    `kind` is "missed", "spurious", "wrong_label" or "wrong_boundary". `sentence` counts from 1.
    """

    kind: str
    sentence: int
    text: str
    gold: Entity | None
    gold_text: str | None
    predicted: Entity | None
    predicted_text: str | None
    score: float | None


class EvaluationResult:
    """A pipeline's scores and errors. `print` gives the summary, and a notebook shows the report.

    precision, recall, f1: the strict scores, as fractions.
    figures: every figure, as `ner-grammar evaluate --json` writes them.
    errors: every error, in the order of the data.
    fixed, broke: with `compare`, the errors that only the second pipeline makes, and only the first.
    """

    def __init__(self, evaluation: Evaluation, *, model: str, data: str, other: str | None) -> None:
        self.figures: dict[str, Any] = evaluation.figures
        self.precision: float = self.figures["overall"]["precision"]
        self.recall: float = self.figures["overall"]["recall"]
        self.f1: float = self.figures["overall"]["f1"]
        self.errors = [_error(mistake) for mistake in evaluation.mistakes]
        self.fixed = [_error(mistake) for mistake in evaluation.changes.fixed]
        self.broke = [_error(mistake) for mistake in evaluation.changes.broke]
        self._evaluation = evaluation
        self._names = model, data, other

    def to_html(self) -> str:
        """The report: one page that needs no network."""
        from .report.page import render_report  # Importing matplotlib takes a second.

        model, data, other = self._names
        return render_report(self._evaluation, model=model, data=data, other=other)

    def __str__(self) -> str:
        return format_figures(self.figures)

    def __repr__(self) -> str:
        return f"<EvaluationResult: F1 {100 * self.f1:.1f}, errors: {len(self.errors):,}>"

    def _repr_html_(self) -> str:
        from .report.rendering import in_frame

        return in_frame(self.to_html())


def _error(mistake: Mistake) -> EntityError:
    text = mistake.prediction.text
    return EntityError(
        kind=mistake.kind,
        sentence=mistake.prediction.sentence.number,
        text=text,
        gold=mistake.gold,
        gold_text=None if mistake.gold is None else entity_text(text, mistake.gold),
        predicted=mistake.predicted,
        predicted_text=None if mistake.predicted is None else entity_text(text, mistake.predicted),
        score=mistake.score,
    )
