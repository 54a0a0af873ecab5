"""The demo: each of the three models, trained on an invented sample and shown on new sentences.

Usage: python -m scripts.demo train | show
"""

from pathlib import Path
from typing import NamedTuple

import spacy
import typer

from spacy_ner_grammar import evaluate, train
from spacy_ner_grammar.cli import main

from .writing import write_text

SAMPLE = Path("assets", "sample")
REPORT = Path("training", "demo", "report.html")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Demo(NamedTuple):
    """A model, and the sample that it learns from."""

    title: str
    model: str
    lang: str
    files: str
    """The sample's path, with {} for the split. The new sentences lie beside it."""
    output: Path
    grammar: str | None
    steps: int

    def data(self, split: str) -> Path:
        """A split of the sample."""
        return SAMPLE / self.files.format(split)


DEMOS = [
    Demo("norg, on parsed Norwegian", "norg", "nb", "{}.conllu", REPORT.parent, "treebank", 100),
    Demo("bem_ner, on Chinese", "bem", "zh", "chinese/{}.jsonl", Path("training/demo-bem"), None, 100),
    Demo("tcaa, on nested English", "tcaa", "en", "nested/{}.jsonl", Path("training/demo-tcaa"), "none", 100),
]


@app.command("train")
def train_all() -> None:
    """Train the three models, with nothing pretrained, and write the report on the first one's test split."""
    for demo in DEMOS:
        print(f"Training {demo.title}.", flush=True)
        train(
            demo.data("train"),
            demo.data("dev"),
            output=demo.output,
            model=demo.model,
            lang=demo.lang,
            base="none",
            grammar=demo.grammar,
            overrides={"training.max_steps": demo.steps},
            resume=True,
            overwrite=True,
            quiet=True,
        )
    first = DEMOS[0]
    result = evaluate(first.output / "model-best", first.data("test"), train=first.data("train"))
    write_text(REPORT, result.to_html())


@app.command()
def show() -> None:
    """Print the entities that each model finds in sentences that it has not seen."""
    for demo in DEMOS:
        print(f"\n{demo.title} ({demo.output / 'model-best'})")
        texts = demo.data("train").with_name("new.txt").read_text(encoding="utf-8").splitlines()
        for doc in spacy.load(demo.output / "model-best").pipe(texts):
            print(f"  {doc.text}")
            for entity in doc.spans.get("sc", doc.ents):
                print(f"      {entity.label_}  {entity.text}  ({entity._.ner_score:.2f})")
    print(f"\nOpen {REPORT} in a browser to see norg's scores and errors.")
    print("The samples are invented and model-labelled. docs/results.md has the scores on real corpora.")


if __name__ == "__main__":
    main(app)
