"""The tables of results that the workflows write into the docs, and their cells."""

import re
import statistics
from pathlib import Path

from ..errors import InputError
from ..evaluation.scoring.counting import count_sets
from ..evaluation.scoring.tally import Scores, Tally
from ..files import replacing
from .runs import Entities


def _scores(gold: Entities, sides: list[list[Entities]]) -> Scores:
    """A group for each side, with its seeds pooled."""
    tally = Tally(len(gold))
    for side, seeds in enumerate(sides):
        for sentences in seeds:
            for index, pair in enumerate(zip(gold, sentences, strict=True)):
                count_sets(tally, index, side, *pair)
    return Scores(tally)


def strict_f1(gold: Entities, found: Entities) -> float:
    return 100 * _scores(gold, [[found]]).score(0)["f1"]


def f1_cell(gold: Entities, seeds: list[Entities]) -> str:
    """With several seeds, the mean, the standard deviation and their number; with none, nothing."""
    if not seeds:
        return ""
    values = [strict_f1(gold, found) for found in seeds]
    spread = f" ± {statistics.stdev(values):.1f} ({len(values)})" if values[1:] else ""
    return f"{statistics.mean(values):.1f}{spread}"


def difference_cell(gold: Entities, seeds: list[Entities], other: list[Entities]) -> str:
    """The gain in F1 over `other`, with its interval from resampling the sentences."""
    if not seeds or not other:
        return ""
    difference = _scores(gold, [seeds, other]).difference(0, 1)
    interval = ", ".join(f"{100 * edge:.1f}" for edge in difference["intervals"]["f1"] or ())
    return f"{100 * difference['f1']:+.1f}" + (f" [{interval}]" if interval else "")


def write_rows(
    page: Path, name: str, rows: list[list[str]], *, n_keys: int = 1, keep_others: bool = False
) -> None:
    """Replace the rows of the table under the line `<!-- name -->`.

    A row is named by its first `n_keys` cells, and an empty cell keeps what that row had there. With
    `keep_others`, rows that are not named stay too, and all are sorted.
    """
    text = page.read_text(encoding="utf-8")
    if not (table := re.search(rf"^<!-- {name} -->\n(?:\|.*\n){{2}}((?:\|.*\n)*)", text, re.M)):
        raise InputError(f"has no table under a line `<!-- {name} -->`", page)
    old_rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table[1].splitlines())
    old, new = ({tuple(row[:n_keys]): row for row in each} for each in (old_rows, rows))
    for key in old.keys() & new.keys():
        new[key] = [cell or before for cell, before in zip(new[key], old[key], strict=True)]
    rows = sorted((old | new).values(), key=lambda row: row[0].strip("`")) if keep_others else [*new.values()]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    with replacing(page) as temporary:
        temporary.write_text(text[: table.start(1)] + "".join(lines) + text[table.end(1) :], encoding="utf-8")
