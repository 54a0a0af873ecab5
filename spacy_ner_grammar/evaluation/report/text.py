"""The figures as plain text."""

from typing import Any, Literal

from wasabi import table

from ..scoring.tally import METRICS
from .wording import (
    UNTIDY,
    Rows,
    breakdowns,
    counted,
    interval,
    notes,
    percent,
    setting,
    threshold_advice,
    verdict,
)

_HEADER = ("Precision", "Recall", "F1")


def format_figures(figures: dict[str, Any]) -> str:
    """What `ner-grammar evaluate` prints for the result of `evaluate_pipeline`."""
    summary = {"Strict": figures["overall"], "Boundaries only": figures["boundary_only"]}
    if figures["nested"]["gold"]:
        summary["Inside another"] = figures["nested"]
    # Figures that an earlier version wrote lack the newer keys.
    if lookup := figures.get("lookup"):
        summary["Look-up baseline"] = lookup["other"]
    parts = [
        f"Scored {setting(figures)}: {counted(figures['sentences'], 'sentence')}.\n"
        "Percentages, with bootstrap 95% intervals.",
        _scores("", summary),
        _scores("Label", figures["by_label"]),
        *(_scores(title, rows) for title, rows in breakdowns(figures).items()),
    ]
    if thresholds := figures.get("thresholds"):
        parts.append(_thresholds(thresholds))
    if figures.get("robustness"):
        parts.append(_robustness(figures))
    if figures["comparison"]:
        parts += _comparison(figures)
    errors = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in figures["errors"].items())
    lines = [f"Errors: {errors}."]
    if calibration := figures["calibration"]:
        scored = counted(calibration["predicted"], "scored prediction")
        lines.append(f"Expected calibration error: {calibration['ece']:.3f}, over {scored}.")
    lines += notes(figures) + [f"Warning: {warning}" for warning in figures["warnings"]]
    return "\n\n".join([*parts, "\n".join(lines)])


def _thresholds(thresholds: dict[str, Any]) -> str:
    rows = [
        [f"{row['threshold']:g}", *(f"{percent(row[metric]):>5}" for metric in METRICS)]
        for row in thresholds["rows"]
    ]
    return _table(["Threshold", *_HEADER], rows) + "\n" + threshold_advice(thresholds)


def _robustness(figures: dict[str, Any]) -> str:
    header = ["Untidy text", "F1", "F1, boundaries only"]
    rows = []
    for name, scores in figures["robustness"].items():
        row = [UNTIDY[name], _cell(scores["overall"], "f1"), _cell(scores["boundary_only"], "f1")]
        if figures["comparison"]:
            row.append(_cell(figures["comparison"]["robustness"][name]["overall"], "f1"))
        rows.append(row)
    return _table([*header, "F1, second model"] if figures["comparison"] else header, rows)


def _comparison(figures: dict[str, Any]) -> list[str]:
    comparison = figures["comparison"]
    rows = [
        ["First model", *_cells(figures["overall"])],
        ["Second model", *_cells(comparison["other"])],
        ["First minus second", *_cells(comparison["difference"], "+")],
    ]
    overall = _table(["Comparison", *_HEADER], rows) + "\n" + verdict(comparison)
    if "by_label" not in comparison:
        return [overall]
    rows = []
    for label, pair in comparison["by_label"].items():
        first = _cell(figures["by_label"][label], "f1") if label in figures["by_label"] else ""
        rows.append([label, first, _cell(pair["other"], "f1"), _cell(pair["difference"], "f1", "+")])
    by_label = _table(["F1 by label", "First model", "Second model", "First minus second"], rows)
    changes = f"fixed {comparison['fixed']:,} and broke {comparison['broke']:,}"
    return [overall, f"{by_label}\nAgainst the second, the first model {changes}."]


def _cell(score: dict[str, Any], metric: str, sign: str = "") -> str:
    return f"{percent(score[metric], sign):>5} {interval(score['intervals'][metric], sign)}"


def _cells(score: dict[str, Any], sign: str = "") -> list[str]:
    return [_cell(score, metric, sign) for metric in METRICS]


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
