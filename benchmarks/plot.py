"""Write the manual's tables of speed, and draw its plot of F1 against speed, from the records.

python -m benchmarks.plot
"""

from pathlib import Path

import srsly
from matplotlib.figure import Figure

from scripts.writing import write_rows

from .labels import LABELS_RECORD
from .speed import SPEED_RECORDS

PAGE, PLOT = Path("docs/results.md"), Path("docs/speed.png")
PLOTTED = "food"
_WAYS = "warm", "first", "zone", "single"


def _times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio >= 1 else f"{ratio:.2f}×"


def speed_rows(record: dict) -> list[list[str]]:
    """The table's rows for one corpus. The first is the baseline's."""
    baseline = record["rows"][0]
    return [
        [
            f"`{record['corpus']}`<br><sub>{record['processor']}</sub>" if row is baseline else "",
            row["name"],
            f"{row['f1']:.1f}" if "f1" in row else "",
            f"{row['warm']:,}",
            *(_times(row[way] / baseline[way]) if way in row else "" for way in _WAYS),
            f"{row['warm'] / row['limit']:.0%}" if "limit" in row else "",
            f"{row['load_seconds']:.1f}",
        ]
        for row in record["rows"]
    ]


def write_tables(page: Path, root: Path = Path()) -> None:
    """Rewrite the page's two tables from the records of the checkout at `root`."""
    records = map(srsly.read_json, sorted((root / SPEED_RECORDS).glob("*.json")))
    write_rows(page, "speed", [row for record in records for row in speed_rows(record)])
    rows = srsly.read_json(root / LABELS_RECORD)["rows"]
    fastest = rows[0]["words_a_second"]
    write_rows(
        page, "labels", [[str(row["labels"]), _times(fastest / row["words_a_second"])] for row in rows]
    )


def _is_just_above(other: dict, row: dict) -> bool:
    """Whether the other's point lies where the row's name would go."""
    return 0 < other["f1"] - row["f1"] < 0.5 and 0.5 < other["warm"] / row["warm"] < 2


def draw(record: dict, output: Path) -> None:
    """A point for each pipeline that has an F1. Those that are not ours are grey."""
    baseline, *rows = record["rows"]
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        point = row["warm"] / baseline["warm"], row["f1"]
        axes.scatter(*point, color="C0" if "limit" in row else "grey", zorder=2)
        offset = 0, -14 if any(_is_just_above(other, row) for other in rows) else 7
        axes.annotate(
            row["name"].replace("`", ""), point, xytext=offset, textcoords="offset points", ha="center"
        )
    axes.set(
        xscale="log",
        xlabel=f"Speed over {baseline['name'].strip('`')}'s ner, on one thread ({record['processor']})",
        ylabel=f"Strict F1 on {record['corpus']}'s test split",
    )
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    write_tables(PAGE)
    draw(srsly.read_json(SPEED_RECORDS / f"{PLOTTED}.json"), PLOT)
