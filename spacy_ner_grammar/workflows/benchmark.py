"""Our default models beside spaCy's own, trained on the same data: the rows of the tables in the docs."""

import json
import re
import statistics
from pathlib import Path

from spacy.tokens import Doc

from ..errors import InputError
from ..evaluation.counting import count_sets
from ..evaluation.gold import gold_sentences
from ..evaluation.predicting import run_pipeline
from ..evaluation.tally import Scores, Tally
from ..files import replacing
from ..formats import read_docs
from ..pipeline.entities import Entity
from ..pipeline.loading import load_pipeline
from ..training.loop import BEST, HISTORY
from .runs import Run

BENCHMARK_CORPORA = "weibo", "dane", "turku", "norne-nob", "norne-nno", "genia"
SIDES = "default", "stock"
_INPUTS = {"text": "raw text", "tokens": "gold tokens"}
_MERGED = {"GPE_LOC": "GPE", "GPE_ORG": "GPE"}

Entities = list[set[Entity]]
"""A set for each sentence."""


def _merge(sentences: Entities) -> Entities:
    return [{e._replace(label=_MERGED.get(e.label, e.label)) for e in entities} for entities in sentences]


def compare(gold: Entities, ours: list[Entities], stock: list[Entities]) -> list[str]:
    """Table cells from each seed's predictions: each side's F1, and their paired difference."""
    tally = Tally(len(gold))
    for side, seeds in zip(SIDES, (ours, stock), strict=True):
        for seed, sentences in enumerate(seeds):
            for index, pair in enumerate(zip(gold, sentences, strict=True)):
                count_sets(tally, index, (side, seed), *pair)
                count_sets(tally, index, side, *pair)
    scores, cells = Scores(tally), []
    for side in SIDES:
        values = [100 * scores.score((side, seed))["f1"] for seed in range(len(ours))]
        cells.append(
            f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if values[1:] else "")
        )
    difference = scores.difference(*SIDES)
    interval = ", ".join(f"{100 * edge:.1f}" for edge in difference["intervals"]["f1"] or ())
    return [*cells, f"{100 * difference['f1']:+.1f}" + (f" [{interval}]" if interval else "")]


def training_ratio(ours: Path, stock: Path) -> float | None:
    """Our CPU time until dev F1 first reaches the peer's best, over the peer's; None if it never does."""
    own, peer = (json.loads((folder / HISTORY).read_text(encoding="utf-8")) for folder in (ours, stock))
    best = max(peer, key=lambda row: row["score"])
    reached = next((row["seconds"] for row in own if row["score"] >= best["score"]), None)
    if reached is not None and (parser := ours / "grammar" / HISTORY).exists():
        reached += json.loads(parser.read_text(encoding="utf-8"))[-1]["seconds"]
    return None if reached is None else reached / best["seconds"]


def _predict(run: Run, test: list[Doc], given: str) -> Entities:
    found = run_pipeline(load_pipeline(run.output / BEST), gold_sentences(test), given, None)
    return [set(prediction.entities) for prediction in found.predictions]


def benchmark_rows(ours: list[Run], stock: list[Run]) -> list[list[str]]:
    """One corpus's rows, from each side's trained runs, one for each seed."""
    first = ours[0]
    rows: list[list[str]] = []
    test = read_docs(first.data / "test.spacy", load_pipeline(first.output / BEST))[0]
    gold = [set(sentence.entities) for sentence in gold_sentences(test)]
    ratios = [training_ratio(a.output, b.output) for a, b in zip(ours, stock, strict=True)]
    time = "not reached" if None in ratios else f"{statistics.mean(filter(None, ratios)):.2f}×"
    for given in first.inputs:
        sides = [[_predict(run, test, given) for run in runs] for runs in (ours, stock)]
        ways = {_INPUTS[given]: compare(gold, *sides)}
        if _merge(gold) != gold:
            merged = (list(map(_merge, seeds)) for seeds in sides)
            ways[f"{_INPUTS[given]}, GPE merged"] = compare(_merge(gold), *merged)
        for way, cells in ways.items():
            rows.append([f"`{first.corpus_name}`", way, str(len(ours)), *cells, "" if rows else time])
    return rows


def write_rows(page: Path, rows: list[list[str]]) -> None:
    """Put one corpus's rows in the page's benchmark table, in place of those that it had there."""
    text = page.read_text(encoding="utf-8")
    if not (table := re.search(r"^<!-- benchmark -->\n(?:\|.*\n){2}((?:\|.*\n)*)", text, re.M)):
        raise InputError("has no table under a line `<!-- benchmark -->`", page)
    lines = [line for line in table[1].splitlines() if not line.startswith(f"| {rows[0][0]} |")]
    lines += [f"| {' | '.join(row)} |" for row in rows]
    body = "".join(f"{line}\n" for line in sorted(lines, key=lambda line: line.split("`")[1]))
    with replacing(page) as temporary:
        temporary.write_text(text[: table.start(1)] + body + text[table.end(1) :], encoding="utf-8")
