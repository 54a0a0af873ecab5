"""F1 against speed, for the workflows' results and their stock peers. docs/results.md gives the method."""

import statistics
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

import spacy
import typer
from matplotlib.figure import Figure
from spacy.tokens import DocBin
from spacy.util import minibatch
from threadpoolctl import threadpool_limits

from spacy_ner_grammar.workflows.catalogue import CORPORA
from spacy_ner_grammar.workflows.experiments import Experiment
from spacy_ner_grammar.workflows.tables import strict_f1

MARKERS = {"stock": "s", "default": "o", "distilled": "D", "frozen": "^"}
NAMES = {
    "stock": "spaCy's own",
    "default": "ours, default",
    "distilled": "ours, distilled",
    "frozen": "ours, frozen transformer",
}


def measure(corpus: str, n_sentences: int) -> dict[str, tuple[float, float]]:
    """For each trained config, its whole pipeline's speed over the stock peer's, and its mean F1."""
    run = Experiment(CORPORA[corpus].model, corpus)
    trained = {config: seeds for config in MARKERS if (seeds := replace(run, config=config).finished_seeds())}
    if "stock" not in trained:
        raise typer.BadParameter(f"no peer is trained: spacy project run benchmark . --vars.corpus {corpus}")
    pipelines = {config: spacy.load(seeds[0].output / "model-best") for config, seeds in trained.items()}
    docs = DocBin().from_disk(run.data / "train.spacy").get_docs(spacy.blank("xx").vocab)
    texts = islice((sentence.text for doc in docs for sentence in doc.sents), n_sentences)
    seconds = dict.fromkeys(trained, 0.0)
    for turn, batch in enumerate(minibatch(texts, 256)):
        for config, nlp in pipelines.items():
            started = time.perf_counter()
            list(nlp.pipe(batch))
            seconds[config] += time.perf_counter() - started if turn else 0
    gold = [set(sentence.entities) for sentence in run.sentences("test")]
    return {
        config: (
            seconds["stock"] / seconds[config],
            statistics.mean(strict_f1(gold, seed.entities("test", "text")) for seed in seeds),
        )
        for config, seeds in trained.items()
    }


def main(
    corpora: list[str],
    output: Path = Path("docs/speed.png"),
    sentences: Annotated[int, typer.Option(min=512)] = 768,
) -> None:
    threadpool_limits(1)
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for index, corpus in enumerate(corpora):
        points = measure(corpus, sentences)
        print(corpus, *(f"{config}: {speed:.3f}×, F1 {f1:.1f}" for config, (speed, f1) in points.items()))
        for config, (speed, f1) in points.items():
            axes.plot([1, speed], [points["stock"][1], f1], color=f"C{index}", linewidth=0.7)
            axes.scatter(speed, f1, color=f"C{index}", marker=MARKERS[config])
        axes.plot([], color=f"C{index}", label=corpus)
    for config, marker in MARKERS.items():
        axes.scatter([], [], color="grey", marker=marker, label=NAMES[config])
    axes.set(
        xscale="log", xlabel="Speed of the whole pipeline, over the stock peer's", ylabel="Strict F1 on test"
    )
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.legend(fontsize="small", loc="lower left")
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    typer.run(main)
