"""What a training run leaves in its folder, and the result that Python callers get."""

import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from spacy.language import Language
from spacy.util import load_meta

from ..evaluation.api import EvaluationResult, GoldSource, evaluate
from ..pipeline.loading import load_pipeline
from .base import added_component

BEST = "model-best"
CHECKPOINT = "checkpoint"
HISTORY = "history.json"


class HistoryRow(TypedDict):
    """One evaluation on dev. `seconds` is the CPU time so far."""

    step: int
    epoch: int
    loss: float
    score: float
    seconds: float
    gpu: bool
    peak_mb: NotRequired[int | None]
    saved: NotRequired[bool]


def read_history(output: Path) -> list[HistoryRow]:
    """A row for each evaluation of the finished run in `output`."""
    return json.loads((output / HISTORY).read_text(encoding="utf-8"))


def saved_row(history: list[HistoryRow]) -> HistoryRow:
    """The evaluation whose model is in model-best. Where no row says so, it is the last of the best."""
    saved = [row for row in history if row.get("saved")]
    return saved[-1] if saved else max(reversed(history), key=lambda row: row["score"])


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """A finished run. Scores are strict F1 on dev, from 0 to 1."""

    output: Path
    history: list[HistoryRow]
    warnings: list[str]

    @property
    def path(self) -> Path:
        """The trained pipeline's folder."""
        return self.output / BEST

    @property
    def score(self) -> float:
        """The saved model's score, after calibration."""
        return saved_row(self.history)["score"]

    def load(self) -> Language:
        """The trained pipeline."""
        return load_pipeline(self.path)

    def evaluate(self, data: GoldSource | None = None, **options: Any) -> EvaluationResult:
        """The scores, errors and report on `data`, by default on dev. The options are those of `evaluate`.

        If `--from` added the component to a pipeline, `labels` are by default that component's.
        """
        if name := added_component(self.path):
            options.setdefault("labels", load_meta(self.path / "meta.json")["labels"][name])
        return evaluate(self.path, self.output / "corpus" / "dev.spacy" if data is None else data, **options)

    def __repr__(self) -> str:
        return f"TrainingResult({str(self.path)!r}, score={self.score:.4f})"

    def _repr_html_(self) -> str:
        saved = saved_row(self.history)
        lines = [f"<p><code>{escape(str(self.path))}</code>: <b>{100 * self.score:.2f}</b> F1 on dev</p>"]
        lines += [f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings]
        lines.append("<table><tr><th>Step<th>Epoch<th>Loss<th>Dev F1<th>CPU seconds<th></tr>")
        for row in self.history:
            cells = [row["step"], row["epoch"], f"{row['loss']:.1f}", f"{100 * row['score']:.2f}"]
            cells += [f"{row['seconds']:.0f}", "saved" if row is saved else ""]
            lines.append(f"<tr>{''.join(f'<td>{cell}' for cell in cells)}</tr>")
        return "\n".join([*lines, "</table>"])
