"""The commands that project.yml runs, as `python -m scripts COMMAND`. Each skips what is already done."""

import gc
import subprocess
import sys
from itertools import product
from pathlib import Path

import typer

from spacy_ner_grammar.cli import main
from spacy_ner_grammar.errors import InputError, check_choice
from spacy_ner_grammar.process import keep_few_kernels

from .ablations import measure_row, paper_runs, plot_norg, write_paper
from .benchmark import BENCHMARK_CORPORA, record_finished_runs, write_record, write_table
from .benchmark_small import measure, unrecorded_runs, write_small_table
from .corpora import CORPORA
from .distilling import teaching_runs, train_student
from .packaging import build_wheel
from .runs import Run
from .writing import RECORDS

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _seeds(first: int, number: int) -> range:
    if number < 0:
        raise InputError(f"--vars.seeds is {number}, but must be 0 or more")
    return range(first, first + number)


@app.command()
def prepare(model: str, corpus: str, source: str) -> None:
    """Get, check and convert a corpus, and get its language's pretrained pipeline."""
    Run(model, corpus).prepare(None if source == "none" else Path(source).expanduser())


@app.command()
def train(
    model: str, corpus: str, config: str, grammar: str, seed: int, gpu_id: int = -1, encoder: str = "default"
) -> None:
    """Train, or carry on training, and score on the test split."""
    run = Run(model, corpus, config, grammar, seed, encoder=encoder)
    run.train(gpu_id)
    gc.collect()  # Reference cycles hold a finished pipeline, and a transformer is a gigabyte or more.
    run.score()
    gc.collect()


@app.command()
def distill(
    model: str,
    corpus: str,
    config: str,
    grammar: str,
    seed: int,
    gpu_id: int = -1,
    encoder: str = "default",
    text: str = "default",
    words: int = 0,
) -> None:
    """Train and score a teacher, and then the default model with its help. The seed is the student's."""
    own_text = None if text == "default" else Path(text).expanduser()
    if own_text and not own_text.exists():
        raise InputError("--vars.text names no file or folder", own_text)
    teacher = Run(model, corpus, "transformer" if config == "default" else config, grammar, encoder=encoder)
    for run in teaching_runs(teacher):
        train(model, corpus, run.config, run.grammar, run.seed, gpu_id, run.encoder)
    train_student(teacher, seed, text=own_text, words=words or None, gpu_id=gpu_id).score()


@app.command()
def benchmark(
    corpus: str, source: str, seeds: int, page: Path, gpu_id: int = -1, records: Path = RECORDS
) -> None:
    """Train the default model and its baseline with each seed, record finished runs, and write the table."""
    check_choice("--vars.corpus", corpus, ("default", *CORPORA))
    runs = list(product(_seeds(0, seeds), ("default", "stock")))
    for name in BENCHMARK_CORPORA if corpus == "default" else [corpus]:
        model = CORPORA[name].model
        prepare(model, name, source)
        for seed, config in runs:
            Run(model, name, config, seed=seed).train(gpu_id)
        record_finished_runs(Run(model, name), records)
        write_table(records, page)
        print(f"Recorded the runs on {name} in {records}, and wrote the table in {page}.")


@app.command()
def record(
    corpus: str, config: str, seed: int, page: Path, commit: str | None = None, records: Path = RECORDS
) -> None:
    """Record one finished run, and write the table. Give --commit if no workflow trained it."""
    check_choice("corpus", corpus, tuple(CORPORA))
    print(f"Wrote {write_record(Run(CORPORA[corpus].model, corpus, config, seed=seed), records, commit)}")
    write_table(records, page)


@app.command()
def benchmark_small(
    corpus: str,
    route: str,
    seed: int = 0,
    seeds: int = 1,
    page: Path = Path("docs", "results.md"),
    records: Path = RECORDS,
) -> None:
    """Measure each run that has no record, with --seeds seeds from --seed on, and write the table."""
    runs = unrecorded_runs(corpus, route, _seeds(seed, seeds), records)
    if len(runs) == 1:
        measure(runs[0], records)
    else:
        # Each run gets a process of its own, so that the peak memory is its own.
        for run in runs:
            words = [
                run.folder.name,
                run.route,
                f"--seed={run.seed}",
                f"--page={page}",
                f"--records={records}",
            ]
            if status := subprocess.call([sys.executable, "-m", "scripts", "benchmark-small", *words]):
                sys.exit(status)
    write_small_table(records, page)
    print(f"Wrote the table in {page}.")


@app.command()
def ablate(model: str, seed: int, page: Path, gpu_id: int = -1, records: Path = RECORDS) -> None:
    """Train a paper's model, its baselines and its ablations, and write each to the page as it ends."""
    for run, split in paper_runs(model, seed):
        measure_row(run, split, records, gpu_id)
        write_paper(model, records, page)
    if model == "norg":
        plot_norg(records, page)
    print(f"Wrote the tables of {model} to {page}.")


@app.command()
def package(pipeline: Path, output: Path, version: str) -> None:
    """Build a wheel of a trained pipeline."""
    print(f"Wrote {build_wheel(pipeline, output, version)}")


def unquote(word: str) -> str:
    """On Windows, spaCy's project runner leaves a word's quotes on it."""
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] == '"' else word


if __name__ == "__main__":
    sys.argv[1:] = map(unquote, sys.argv[1:])
    keep_few_kernels()
    main(app)
