"""The tables of results that the workflows write into the docs, and their cells."""

import re
import statistics
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..evaluation.scoring.tally import Scores, Tally
from ..files import replacing
from .experiments import Entities
from .records import count_outcomes, f1_of

# Whether an entity is gold and whether it is predicted, for each column of `count_outcomes`.
_OUTCOMES = (True, True), (True, False), (False, True)


def strict_f1(gold: Entities, found: Entities) -> float:
    """In percent."""
    return f1_of(count_outcomes(gold, found))


def mean_text(mean: float, deviation: float | None, n_seeds: int) -> str:
    """With several seeds, the mean, the standard deviation and their number."""
    return f"{mean:.1f}" if deviation is None else f"{mean:.1f} ± {deviation:.1f} ({n_seeds})"


def gain_text(ours: list[np.ndarray], other: list[np.ndarray]) -> str:
    """The gain in F1, with each side's seeds pooled, and its interval from resampling the sentences."""
    tally = Tally(len(ours[0]))
    for side, seeds in enumerate([ours, other]):
        for (sentence, outcome), count in np.ndenumerate(np.sum(seeds, axis=0)):
            is_gold, is_predicted = _OUTCOMES[outcome]
            for _ in range(count):
                tally.add(sentence, side, gold=is_gold, predicted=is_predicted)
    difference = Scores(tally).difference(0, 1)
    interval = ", ".join(f"{100 * edge:.1f}" for edge in difference["intervals"]["f1"] or ())
    return f"{100 * difference['f1']:+.1f}" + (f" [{interval}]" if interval else "")


def f1_cell(gold: Entities, seeds: list[Entities]) -> str:
    """`mean_text` for the seeds' predictions, or with no seeds, nothing."""
    scores = [strict_f1(gold, found) for found in seeds]
    if not scores:
        return ""
    return mean_text(
        statistics.mean(scores), statistics.stdev(scores) if len(scores) > 1 else None, len(scores)
    )


def difference_cell(gold: Entities, seeds: list[Entities], other: list[Entities]) -> str:
    """`gain_text` for two sides' predictions, or if one has none, nothing."""
    if not seeds or not other:
        return ""
    return gain_text(*([count_outcomes(gold, found) for found in side] for side in (seeds, other)))


def write_rows(page: Path, name: str, rows: list[list[str]], *, keep_cells: bool = False) -> None:
    """Replace the rows of the table under the line `<!-- name -->`.

    With `keep_cells`, an empty cell keeps what the row with the same first cell had there.
    """
    text = page.read_text(encoding="utf-8")
    table = re.search(rf"^<!-- {name} -->\n(?:\|.*\n){{2}}((?:\|.*\n)*)", text, re.M)
    if not table:
        raise InputError(f"has no table under a line `<!-- {name} -->`", page)
    old_rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table[1].splitlines()]
    old = {row[0]: row for row in old_rows} if keep_cells else {}
    lines = []
    for row in rows:
        cells = [cell or before for cell, before in zip(row, old.get(row[0], row), strict=True)]
        lines.append(f"| {' | '.join(cells)} |\n")
    with replacing(page) as temporary:
        temporary.write_text(text[: table.start(1)] + "".join(lines) + text[table.end(1) :], encoding="utf-8")
