"""The reliability plot."""

import base64
import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..scoring.calibration import N_BINS

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": "#1c2430",
    "axes.labelcolor": "#5b6675",
    "axes.edgecolor": "#c9d0da",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": "#5b6675",
    "ytick.color": "#5b6675",
    "svg.hashsalt": "reliability",
}


def reliability_plot(bins: list[dict[str, Any]]) -> str:
    """An SVG image as a data URL: precision against score, above how many predictions each bin holds."""
    with rc_context(_STYLE):
        figure = Figure(figsize=(4.6, 3.8), layout="constrained")
        curve, counts = figure.subplots(2, 1, sharex=True, height_ratios=[4, 1])
        curve.plot([0, 1], [0, 1], "--", color="#9aa4b2", linewidth=1, label="perfect calibration")
        scores, precisions = [row["mean_score"] for row in bins], [row["precision"] for row in bins]
        curve.plot(scores, precisions, "o-", color="#2563c9", markersize=5, clip_on=False, label="this model")
        curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that is correct")
        curve.legend(frameon=False, loc="upper left")
        middles = [(row["low"] + row["high"]) / 2 for row in bins]
        bars = counts.bar(middles, [row["predicted"] for row in bins], 0.9 / N_BINS, color="#b7cdf1")
        counts.bar_label(bars, fmt="{:,.0f}", fontsize=8)
        counts.set(xlabel="Score", ylabel="Count", yticks=[])
        counts.margins(y=0.4)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
