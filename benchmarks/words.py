"""A student's F1 against the words that it learned from. docs/distill.md gives the method."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from matplotlib.figure import Figure

from spacy_ner_grammar import evaluate
from spacy_ner_grammar.pipeline.loading import load_pipeline
from spacy_ner_grammar.training.result import BEST, read_history
from spacy_ner_grammar.training.silver_corpus import SilverIndex

SPLITS = "dev", "test"


class Point(NamedTuple):
    millions: float
    labelling_minutes: float
    training_minutes: float
    f1: dict[str, float]


def measure(student: Path, labelling_minutes: float, corpus: Path, labels: str | None) -> Point:
    nlp = load_pipeline(student / BEST)
    silver = nlp.config.interpolate()["corpora"].get("silver")
    n_words = SilverIndex(student / "corpus" / Path(silver["path"]).name).n_words if silver else 0
    scored = {split: evaluate(nlp, corpus / f"{split}.spacy", labels=labels) for split in SPLITS}
    f1 = {split: 100 * result.figures["overall"]["f1"] for split, result in scored.items()}
    return Point(n_words / 1e6, labelling_minutes, read_history(student)[-1]["seconds"] / 60, f1)


def draw(points: list[Point], output: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    millions = [point.millions for point in points]
    for split in SPLITS:
        axes.plot(millions, [point.f1[split] for point in points], marker="o", label=split)
    axes.set_xscale("symlog", linthresh=0.3, linscale=0.4)
    ticks = [
        f"{point.millions:.1f}M\n{point.labelling_minutes + point.training_minutes:.0f} min"
        for point in points
    ]
    axes.set_xticks(millions, ticks)
    axes.set(xlabel="Words of silver text, and CPU minutes to label them and train", ylabel="Strict F1")
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(output, dpi=110)


def main(
    corpus: Annotated[Path, typer.Argument(help="A folder with dev.spacy and test.spacy.")],
    students: Annotated[
        list[str], typer.Argument(help="FOLDER=MINUTES each: a run, and its labelling time.")
    ],
    labels: Annotated[str | None, typer.Option(help="As for `evaluate`.")] = None,
    output: Path = Path("docs/words.png"),
) -> None:
    points = []
    for student in students:
        folder, _, minutes = student.rpartition("=")
        point = measure(Path(folder), float(minutes), corpus, labels)
        points.append(point)
        print(
            f"| {point.millions:.1f}M | {point.labelling_minutes:.0f} | {point.training_minutes:.0f} "
            f"| {point.f1['dev']:.1f} | {point.f1['test']:.1f} |",
            flush=True,
        )
    draw(points, output)


if __name__ == "__main__":
    typer.run(main)
