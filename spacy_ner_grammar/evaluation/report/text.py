"""The figures as plain text."""

from typing import Any, Literal

from wasabi import table

from ..scoring.tally import METRICS
from .wording import Rows, breakdowns, counted, interval, notes, percent, setting, verdict

_HEADER = ("Precision", "Recall", "F1")


def format_figures(figures: dict[str, Any]) -> str:
    """What `ner-grammar evaluate` prints for the result of `evaluate_pipeline`."""
    summary = {"Strict": figures["overall"], "Boundaries only": figures["boundary_only"]}
    if figures["nested"]["gold"]:
        summary["Inside another"] = figures["nested"]
    parts = [
        f"Scored {setting(figures)}: {counted(figures['sentences'], 'sentence')}.\n"
        "Percentages, with bootstrap 95% intervals.",
        _scores("", summary),
        _scores("Label", figures["by_label"]),
        *(_scores(title, rows) for title, rows in breakdowns(figures).items()),
    ]
    if comparison := figures["comparison"]:
        rows = [
            ["First model", *_cells(figures["overall"])],
            ["Second model", *_cells(comparison["other"])],
            ["First minus second", *_cells(comparison["difference"], "+")],
        ]
        parts.append(_table(["Comparison", *_HEADER], rows) + "\n" + verdict(comparison["difference"]))
    errors = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in figures["errors"].items())
    lines = [f"Errors: {errors}."]
    if calibration := figures["calibration"]:
        scored = counted(calibration["predicted"], "scored prediction")
        lines.append(f"Expected calibration error: {calibration['ece']:.3f}, over {scored}.")
    lines += notes(figures) + [f"Warning: {warning}" for warning in figures["warnings"]]
    return "\n\n".join([*parts, "\n".join(lines)])


def _cells(score: dict[str, Any], sign: str = "") -> list[str]:
    return [
        f"{percent(score[metric], sign):>5} {interval(score['intervals'][metric], sign)}"
        for metric in METRICS
    ]


def _scores(title: str, scores: Rows) -> str:
    rows = [[name, *_cells(s), f"{s['gold']:,}", f"{s['predicted']:,}"] for name, s in scores.items()]
    return _table([title, *_HEADER, "Gold", "Predicted"], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    # Least widths, so that the columns of one table lie under those of the next.
    least = [24, 20, 20, 20, 6, 9]
    widths = [max(width, *(len(row[i]) for row in rows)) for i, width in enumerate(least[: len(header)])]
    aligns: list[Literal["l", "r"]] = ["l", "l", "l", "l", "r", "r"]
    text = table(rows, header=header, divider=True, widths=widths, aligns=aligns[: len(header)], spacing=1)
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())
