"""Small corpora, trained on as a user would: a record of each run, and the table of them all."""

import json
import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import spacy
import srsly
from spacy.language import Language

from spacy_ner_grammar import evaluate, train
from spacy_ner_grammar.errors import InputError, check_choice

from .assets import get_pipeline
from .small_corpora import SMALL_CORPORA, small_folder, small_lang
from .writing import current_commit, write_record_file, write_rows

ROUTES = {
    "baseline": "spaCy's own",
    "default": "No options",
    "accuracy": "`--optimize accuracy`",
    "texts": "`--texts`",
}
_SPEED_BASELINES = {"en": "en_core_web_md", "da": "da_core_news_md"}
_N_TIMINGS, _N_WARM_UP_TEXTS = 3, 200


@dataclass(frozen=True)
class SmallRecord:
    """One trained model's scores on test, in percent, and its cost."""

    corpus: str
    route: str
    seed: int
    commit: str
    processor: str
    f1: float
    f1_interval: list[float]
    precision: float
    recall: float
    cpu_seconds: float | None
    """Of training, child processes included. None if an earlier run did a part of it."""
    peak_mb: int | None
    """Of the largest process that trained. None in the same case, and on Windows."""
    words_a_second: float
    baseline_words_a_second: float
    """Of the language's `md` pipeline with only its `ner`, on the same texts in the same process."""
    transformer_f1: float | None = None
    """For a student: the test F1 of the best single transformer among its teachers."""


class SmallRun(NamedTuple):
    """A corpus's folder, the route by which it is trained on, and the seed."""

    folder: Path
    route: str
    seed: int

    @property
    def name(self) -> str:
        """The run's path under training/small, and that of its record."""
        return f"{self.folder.name}/{self.route}-seed{self.seed}"

    @property
    def lang(self) -> str:
        """The corpus's language."""
        return small_lang(self.folder.name)

    @property
    def unlabelled(self) -> Path | None:
        """The corpus's unlabelled text, if it has any."""
        return min(self.folder.glob("unlabelled.*"), default=None)

    def record_path(self, records: Path) -> Path:
        """Where the run's record is kept."""
        return records / "small" / f"{self.name}.json"

    def options(self) -> dict[str, Any]:
        """What the route adds to a plain call of `train`."""
        routes: dict[str, dict[str, Any]] = {
            "baseline": {"config": "stock"},
            "accuracy": {"optimize": "accuracy"},
            "texts": {"texts": self.unlabelled},
        }
        return routes.get(self.route, {})


def unrecorded_runs(corpus: str, route: str, seeds: Iterable[int], records: Path) -> list[SmallRun]:
    """The runs that have no record yet. The corpus "default" and the route "all" stand for every one."""
    check_choice("--vars.corpus", corpus, ("default", *SMALL_CORPORA))
    check_choice("--vars.route", route, ("all", *ROUTES))
    choices = product(
        seeds, ROUTES if route == "all" else [route], SMALL_CORPORA if corpus == "default" else [corpus]
    )
    runs = [SmallRun(small_folder(name), way, seed) for seed, way, name in choices]
    possible = [run for run in runs if run.route != "texts" or run.unlabelled]
    if runs and not possible:
        raise InputError("the route `texts` needs a file unlabelled.jsonl.gz here", runs[0].folder)
    return [run for run in possible if not run.record_path(records).exists()]


def _cpu_seconds() -> float:
    """The user and system time of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def _peak_megabytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return round(peak / (2**20 if sys.platform == "darwin" else 2**10))


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return named[1] if named else platform.processor() or platform.machine()


def _seconds_to_read(nlp: Language, warm_up: list[str], texts: list[str]) -> float:
    list(nlp.pipe(warm_up))
    started = time.process_time()
    list(nlp.pipe(texts))
    return time.process_time() - started


def _speeds(model: Path, baseline: Path, run: SmallRun) -> tuple[float, float]:
    """The two pipelines' words a CPU second on the test texts: the median of a few turns.

    Each turn loads afresh and warms up on training text, so that no cache has met the test texts.
    """
    known, texts = (
        [row["text"] for row in srsly.read_jsonl(run.folder / f"{x}.jsonl")] for x in ("train", "test")
    )
    warm_up = known[:_N_WARM_UP_TEXTS]
    ours, theirs = [], []
    for _ in range(_N_TIMINGS):
        ours.append(_seconds_to_read(spacy.load(model), warm_up, texts))
        theirs.append(_seconds_to_read(spacy.load(baseline, enable=["ner"]), warm_up, texts))
    n_words = sum(map(len, spacy.blank(run.lang).pipe(texts)))
    return n_words / statistics.median(ours), n_words / statistics.median(theirs)


def measure(run: SmallRun, records: Path) -> None:
    """Train, score and time one run, and write its record. Its peak memory is that of this process."""
    baseline, commit = get_pipeline(_SPEED_BASELINES[run.lang]), current_commit()
    output = Path("training", "small", run.name)
    is_fresh, started = not output.exists(), _cpu_seconds()
    options = run.options() | {"overrides": {"system.seed": run.seed}, "resume": True, "overwrite": True}
    train(run.folder / "train.jsonl", lang=run.lang, output=output, **options)
    seconds, peak = round(_cpu_seconds() - started, 1), _peak_megabytes()
    print(f"Training took {seconds:,.0f} CPU seconds and {peak} MB.", flush=True)

    result = evaluate(output / "model-best", run.folder / "test.jsonl")
    speed, baseline_speed = _speeds(output / "model-best", baseline, run)
    teachers = output.glob("transformer*/model-best") if run.route == "texts" else ()
    teacher_scores = [round(100 * evaluate(path, run.folder / "test.jsonl").f1, 2) for path in teachers]
    record = SmallRecord(
        corpus=run.folder.name,
        route=run.route,
        seed=run.seed,
        commit=commit,
        processor=_processor(),
        f1=round(100 * result.f1, 2),
        f1_interval=[round(100 * edge, 2) for edge in result.figures["overall"]["intervals"]["f1"]],
        precision=round(100 * result.precision, 2),
        recall=round(100 * result.recall, 2),
        cpu_seconds=seconds if is_fresh else None,
        peak_mb=peak if is_fresh else None,
        words_a_second=round(speed),
        baseline_words_a_second=round(baseline_speed),
        transformer_f1=max(teacher_scores, default=None),
    )
    write_record_file(run.record_path(records), asdict(record))
    print(
        f"{run.name}: F1 {record.f1:.1f} on test, at {speed / baseline_speed:.1f}× the speed of spaCy's ner."
    )


def _cell(seeds: list[SmallRecord]) -> str:
    if not seeds:
        return ""
    speed = statistics.mean(each.words_a_second / each.baseline_words_a_second for each in seeds)
    minutes = [each.cpu_seconds / 60 for each in seeds if each.cpu_seconds is not None]
    cost = f"{speed:.1f}×" + (f", {statistics.mean(minutes):.1f} min" if minutes else "")
    if teachers := [each.transformer_f1 for each in seeds if each.transformer_f1 is not None]:
        cost += f", transformer {statistics.mean(teachers):.1f}"
    return f"{statistics.mean(each.f1 for each in seeds):.1f} ({len(seeds)})<br><sub>{cost}</sub>"


def write_small_table(records: Path, page: Path) -> None:
    """Rewrite the page's table from the records: a row for each route, and a column for each corpus."""
    found = [SmallRecord(**json.loads(path.read_bytes())) for path in sorted(records.glob("small/*/*.json"))]
    rows = []
    for route, title in ROUTES.items():
        own = [record for record in found if record.route == route]
        rows.append(
            [title, *(_cell([each for each in own if each.corpus == name]) for name in SMALL_CORPORA)]
        )
    write_rows(page, "benchmark-small", rows)
