"""Add a corpus's labels to a stock pipeline, and score new and old. docs/add-label.md gives the method."""

from pathlib import Path

import typer

import spacy_ner_grammar
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.runtime.entities import extending_component
from spacy_ner_grammar.runtime.scoring import Counts
from spacy_ner_grammar.training.extending import measure_changes


def main(
    corpus: Path,
    pipeline: str = "en_core_web_md",
    split: str = "dev",
    output: Path = Path("training/add-label"),
) -> None:
    """CORPUS is a folder with train.jsonl and SPLIT.jsonl. A second run repeats only the scoring."""
    result = spacy_ner_grammar.train(
        corpus / "train.jsonl", from_model=pipeline, output=output / corpus.name, resume=True, overwrite=True
    )
    nlp = result.load()
    name = str(extending_component(nlp))
    gold = read_docs(corpus / f"{split}.jsonl", nlp)[0]
    joined = measure_changes(nlp, gold)
    # The component learns and predicts without the others, so this is the model that trains alone.
    with nlp.select_pipes(enable=name):
        alone = measure_changes(nlp, gold)

    cells = [
        f"`{corpus.name}`",
        *(f"{100 * Counts.total(each.after.values()).f1:.1f}" for each in (alone, joined)),
        f"{joined.kept.total():,} of {joined.old.total():,} ({joined.kept.total() / joined.old.total():.1%})",
        str(nlp.get_pipe_config(name)["replace_threshold"]),
    ]
    print(f"\nOn {split}:\n{joined}\n")
    print("| Corpus | F1 alone | F1 in the pipeline | Old entities kept | `replace_threshold` |")
    print(f"|---|--:|--:|--:|--:|\n| {' | '.join(cells)} |")


if __name__ == "__main__":
    typer.run(main)
