"""A record of each run that tests a paper, and the tables and plots that are made from the records."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from matplotlib.figure import Figure
from spacy.util import load_meta

from spacy_ner_grammar.evaluation.mistakes import depths
from spacy_ner_grammar.evaluation.scores import SENTENCE_LENGTHS, bucket
from spacy_ner_grammar.files import replacing
from spacy_ner_grammar.runtime.scoring import Counts
from spacy_ner_grammar.training.result import BEST, read_history

from .benchmark import pack_counts, unpack_counts
from .papers import PAPERS, Ablation, Table
from .runs import Entities, count
from .small_corpora import NoDownload
from .writing import (
    current_commit,
    f1_text,
    gain_text,
    mean_and_deviation,
    percent_f1,
    write_record_file,
    write_rows,
)

_PLOTTED = "whole", "lstm", "cnn", "gcn"
_LEAST_PLOTTED_ENTITIES = 30


@dataclass(frozen=True)
class AblationRecord:
    """One seed of a row: its cost, and each sentence's counts on its table's split."""

    commit: str
    cpu_seconds: float
    dev_curve: list[float]
    """The dev F1 after each epoch."""
    f1: float
    strict: str
    boundaries: str
    """The counts with the types ignored. Both are as `pack_counts` writes them."""
    inner_recall: float | None = None
    discontinuous_f1: float | None = None
    """Each is in percent, or None if the gold has no such entity."""


def paper_runs(model: str, seed: int) -> list[tuple[Ablation, str]]:
    """Each row of a paper's tables with each of its seeds, from `seed` on, and the split that scores it."""
    return [
        (replace(row, seed=seed + n), table.split)
        for table in PAPERS[model].values()
        for row in table.rows
        for n in range(row.n_seeds)
    ]


def _row_folder(row: Ablation, records: Path) -> Path:
    return records / "papers" / row.stem.name


def _read(path: Path) -> AblationRecord:
    return AblationRecord(**json.loads(path.read_bytes()))


def _seeds(row: Ablation, records: Path) -> list[AblationRecord]:
    return list(map(_read, sorted(_row_folder(row, records).glob("*.json"))))


def inner_recall(found: Entities, gold: Entities) -> float | None:
    """The share that was found of the gold entities that lie inside another, in percent."""
    inner = [{entity for entity, depth in depths((), each).items() if depth} for each in gold]
    return round(100 * Counts.total(count(found, inner)).recall, 2) if any(inner) else None


def discontinuous_f1(found: Entities, gold: Entities) -> float | None:
    """The strict F1 of the entities that have several fragments, in percent."""
    ours, wanted = ([{x for x in each if len(x.fragments) > 1} for each in side] for side in (found, gold))
    return round(percent_f1(count(ours, wanted)), 2) if any(wanted) else None


def measure_row(run: Ablation, split: str, records: Path, gpu_id: int = -1) -> None:
    """Train and score one run, and write its record, unless this commit has made that already."""
    path = _row_folder(run, records) / f"seed{run.seed}.json"
    if path.exists() and _read(path).commit == current_commit():
        return
    try:
        run.prepare()
    except NoDownload as missing:
        print(f"Passing over {run.output.name}: {missing}")
        return
    run.train(gpu_id)
    gold = [set(sentence.entities) for sentence in run.sentences(split)]
    found, history = run.entities(split, run.inputs[0]), read_history(run.output)
    untyped = {entity.label: "" for entities in found + gold for entity in entities}
    strict = count(found, gold)
    record = AblationRecord(
        commit=load_meta(run.output / BEST / "meta.json")["commit"],
        cpu_seconds=history[-1]["seconds"],
        dev_curve=[round(100 * row["score"], 2) for row in history],
        f1=round(percent_f1(strict), 2),
        strict=pack_counts(strict),
        boundaries=pack_counts(count(found, gold, untyped)),
        inner_recall=inner_recall(found, gold),
        discontinuous_f1=discontinuous_f1(found, gold),
    )
    write_record_file(path, asdict(record))


def _cells(seeds: list[AblationRecord], first: list[AblationRecord]) -> list[str]:
    """A row's F1 with types ignored, its strict F1, and its gain over the `first` row of its group."""
    if not seeds:
        return ["", "", ""]
    untyped = [unpack_counts(each.boundaries) for each in seeds]
    strict = [unpack_counts(each.strict) for each in seeds]
    gain = gain_text(strict, [unpack_counts(each.strict) for each in first]) if first else ""
    return [*(f1_text(*mean_and_deviation(each), len(seeds)) for each in (untyped, strict)), gain]


def _nested_cells(seeds: list[AblationRecord]) -> list[str]:
    """A row's mean recall of inner entities, and its mean F1 on discontinuous ones."""
    columns = [each.inner_recall for each in seeds], [each.discontinuous_f1 for each in seeds]
    measured = ([figure for figure in column if figure is not None] for column in columns)
    return [f"{statistics.mean(figures):.1f}" if figures else "" for figures in measured]


def table_rows(table: Table, records: Path) -> list[list[str]]:
    """A table's cells. Those of a row with no record are empty."""
    has_published = any(row.published for row in table.rows)
    rows = []
    for group in table.groups:
        first = _seeds(group[0], records)
        for row in group:
            seeds = _seeds(row, records)
            published = [f"{row.published:.2f}" if row.published else ""] * has_published
            *scores, gain = _cells(seeds, [] if row is group[0] else first)
            rows.append([row.title, *published, *scores, *(_nested_cells(seeds) if table.nested else [gain])])
    return rows


def write_paper(model: str, records: Path, page: Path) -> None:
    """Rewrite those of the page's tables that have any record."""
    for name, table in PAPERS[model].items():
        if any(_seeds(row, records) for row in table.rows):
            write_rows(page, name, table_rows(table, records))


def _plot(rows: Sequence[Ablation], records: Path, path: Path) -> None:
    """Strict F1 on dev by sentence length, over all seeds, and by epoch, for the first."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    by_length, by_epoch = figure.subplots(1, 2, sharey=True)
    sentences = rows[0].sentences("dev")
    lengths: dict[str, list[int]] = {name: [] for name in SENTENCE_LENGTHS}
    for i, sentence in enumerate(sentences):
        lengths[bucket(len(sentence.starts), SENTENCE_LENGTHS)].append(i)
    n_entities = {name: sum(len(sentences[i].entities) for i in lengths[name]) for name in lengths}
    names = [name for name in lengths if n_entities[name] >= _LEAST_PLOTTED_ENTITIES]
    for row in rows:
        seeds = _seeds(row, records)
        counts = [unpack_counts(seed.strict) for seed in seeds]
        f1 = [
            statistics.mean(percent_f1(seed[i] for i in lengths[name]) for seed in counts) for name in names
        ]
        by_length.plot(names, f1, marker="o")
        by_epoch.plot(range(1, len(seeds[0].dev_curve) + 1), seeds[0].dev_curve, label=row.title)
    by_length.set(xlabel="Tokens in the sentence", ylabel="Strict F1 on dev")
    by_epoch.set(xlabel="Epoch")
    by_epoch.legend(fontsize="small")
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=110)


def plot_norg(records: Path, page: Path) -> None:
    """Draw the two plots of NorG's paper beside the page."""
    rows = [row for row in PAPERS["norg"]["norg"].rows if row.name in _PLOTTED]
    rows[0].prepare()
    _plot(rows, records, page.with_name("norg-curves.png"))
