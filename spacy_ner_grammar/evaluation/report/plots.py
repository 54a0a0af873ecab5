"""The report's plots, each an SVG image as a data URL."""

import base64
import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..scores import N_BINS, Figures

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": "#1c2430",
    "axes.labelcolor": "#5b6675",
    "axes.edgecolor": "#c9d0da",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": "#5b6675",
    "ytick.color": "#5b6675",
    "legend.frameon": False,
    "svg.hashsalt": "report",
}
_LINES: dict[str, dict[str, Any]] = {
    "precision": {"label": "Precision", "color": "#0b7f94", "linestyle": "--"},
    "recall": {"label": "Recall", "color": "#b26a00", "linestyle": ":"},
    "f1": {"label": "F1", "color": "#2563c9", "marker": "o", "markersize": 4},
}


def reliability_plot(bins: list[Figures]) -> str:
    """Precision against score, above how many predictions each bin holds."""
    with rc_context(_STYLE):
        figure = Figure(figsize=(4.6, 3.8), layout="constrained")
        curve, counts = figure.subplots(2, 1, sharex=True, height_ratios=[4, 1])
        curve.plot([0, 1], [0, 1], "--", color="#9aa4b2", linewidth=1, label="Perfect calibration")
        scores, precisions = [row["mean_score"] for row in bins], [row["precision"] for row in bins]
        curve.plot(scores, precisions, "o-", color="#2563c9", markersize=5, clip_on=False, label="This model")
        curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that is correct")
        middles = [(row["low"] + row["high"]) / 2 for row in bins]
        bars = counts.bar(middles, [row["predicted"] for row in bins], 0.9 / N_BINS, color="#b7cdf1")
        counts.bar_label(bars, fmt="{:,.0f}", fontsize=8)
        counts.set(xlabel="Score", ylabel="Count", yticks=[])
        counts.margins(y=0.4)
        return _data_url(figure)


def threshold_plot(rows: list[Figures]) -> str:
    """Precision, recall and F1 against the threshold."""
    rows = rows[:1] + [row for row in rows[1:] if row["predicted"]]
    with rc_context(_STYLE):
        figure = Figure(figsize=(4.6, 3.6), layout="constrained")
        axes = figure.subplots()
        thresholds = [row["threshold"] for row in rows]
        for metric, style in _LINES.items():
            axes.plot(thresholds, [100 * row[metric] for row in rows], clip_on=False, **style)
        axes.set(xlim=(0, 1), ylim=(0, 100), xlabel="Threshold", ylabel="Per cent")
        return _data_url(figure)


def _data_url(figure: Figure) -> str:
    figure.legend(loc="outside upper center", ncols=3)
    image = io.BytesIO()
    figure.savefig(image, format="svg", transparent=True, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
