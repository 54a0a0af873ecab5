"""F1 against speed for several pipelines, on one thread. docs/results.md gives the method."""

import time
from pathlib import Path
from typing import Annotated

import spacy
import typer
from matplotlib.figure import Figure
from spacy.language import Language
from threadpoolctl import threadpool_limits

from spacy_ner_grammar import evaluate
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.pipeline.loading import load_pipeline

TIMED_SECONDS = 8


def sentences(path: Path, lang: str) -> list[str]:
    return [doc.text for doc in read_docs(path, spacy.blank(lang), sentences=True)[0]]


def read_for(nlp: Language, texts: list[str], seconds: float) -> float:
    """Read the texts, or as many as fit in the time. Returns the tokens a CPU second."""
    n_tokens, started = 0, time.process_time()
    for batch in spacy.util.minibatch(texts, 256):
        n_tokens += sum(map(len, nlp.pipe(batch)))
        if time.process_time() - started > seconds:
            break
    return n_tokens / (time.process_time() - started)


def draw(points: dict[str, tuple[float, float]], output: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, (name, point) in enumerate(points.items()):
        axes.scatter(*point, color="C0" if index else "grey")
        axes.annotate(name, point, xytext=(0, 6), textcoords="offset points", ha="center", fontsize="small")
    axes.set(xscale="log", xlabel=f"Words a second, over {next(iter(points))}'s", ylabel="Strict F1 on test")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    figure.savefig(output, dpi=110)


def main(
    corpus: Annotated[Path, typer.Argument(help="A folder with train.spacy and test.spacy.")],
    models: Annotated[list[str], typer.Argument(help="NAME=PIPELINE each. The first is the baseline.")],
    labels: Annotated[str | None, typer.Option(help="As for `evaluate`.")] = None,
    output: Path = Path("docs/speed.png"),
) -> None:
    threadpool_limits(1)
    pipelines = dict(model.split("=", 1) for model in models)
    lang = load_pipeline(next(iter(pipelines.values()))).lang
    warm_up, test = (sentences(corpus / f"{split}.spacy", lang) for split in ("train", "test"))
    measured: dict[str, tuple[float, float]] = {}
    for name, path in pipelines.items():
        nlp = load_pipeline(path)
        if not measured:
            nlp.select_pipes(enable="ner")
        read_for(nlp, warm_up, TIMED_SECONDS / 2)
        speed = read_for(nlp, test, TIMED_SECONDS)
        f1 = 100 * evaluate(nlp, corpus / "test.spacy", labels=labels).figures["overall"]["f1"]
        measured[name] = speed, f1
        baseline_speed = next(iter(measured.values()))[0]
        print(f"| {name} | {f1:.1f} | {speed:,.0f} | {speed / baseline_speed:.2f}× |", flush=True)
    draw({name: (speed / baseline_speed, f1) for name, (speed, f1) in measured.items()}, output)


if __name__ == "__main__":
    typer.run(main)
