"""The figures' confusion counts, laid out as a matrix."""

from collections import Counter
from typing import Any, NamedTuple

MAX_LABELS = 30


class Matrix(NamedTuple):
    """`cells` maps (kind, gold label, predicted label) to a count, with None for any label or none."""

    labels: list[str]
    cells: Counter[tuple[str, str | None, str | None]]
    largest: int


def confusion_matrix(figures: dict[str, Any]) -> Matrix:
    """Keeps the labels with the most errors, if there are too many to show."""
    cells: Counter[tuple[str, str | None, str | None]] = Counter()
    for row in figures["confusion"]:
        if row["kind"] == "wrong_boundary":
            cells[row["kind"], row["gold"], None] += row["count"]
            cells[row["kind"], None, row["predicted"]] += row["count"]
        else:
            cells[row["kind"], row["gold"], row["predicted"]] += row["count"]
    errors = Counter(
        {k: s["gold"] + s["predicted"] - 2 * s["correct"] for k, s in figures["by_label"].items()}
    )
    labels = sorted(label for label, _ in errors.most_common(MAX_LABELS))
    return Matrix(labels, cells, max(cells.values(), default=1))
