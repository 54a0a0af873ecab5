"""Simulated annotation: `select` against random choice. docs/select.md gives the method.

This file cannot be called select.py, which would hide Python's own module from every script in this folder.
"""

import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import spacy
import typer
from spacy.tokens import Doc

import spacy_ner_grammar
from spacy_ner_grammar.cli.training_setup import parse_overrides
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.training.result import TrainingResult

app = typer.Typer(add_completion=False)


def take_words(order: Iterable[int], sentences: list[Doc], n_words: int) -> list[int]:
    """The first of these sentences' numbers, until they reach `n_words`."""
    taken: list[int] = []
    for i in dict.fromkeys(order):
        if n_words <= 0:
            break
        taken.append(i)
        n_words -= len(sentences[i])
    return taken


def simulate(sentences: list[Doc], budgets: list[int], seed: int, **options: Any) -> list[list[float]]:
    """Dev F1 after annotating up to each budget: at random, and by `select`. They share the first round."""
    shuffled = random.Random(seed).sample(range(len(sentences)), len(sentences))

    def train(numbers: list[int], output: Path) -> TrainingResult:
        gold = [sentences[i] for i in numbers]
        return spacy_ner_grammar.train(gold, output=output, overwrite=True, quiet=True, **options)

    with tempfile.TemporaryDirectory() as folder:
        annotated = take_words(shuffled, sentences, budgets[0])
        model = train(annotated, Path(folder, "selected"))
        at_random, selected = [model.score], [model.score]
        for budget in budgets[1:]:
            at_random.append(train(take_words(shuffled, sentences, budget), Path(folder, "random")).score)
            done = set(annotated)
            left = [i for i in shuffled if i not in done]
            n_words = budget - sum(len(sentences[i]) for i in annotated)
            chosen = spacy_ner_grammar.select(model.path, [sentences[i].text for i in left], n=n_words)
            annotated += take_words((left[each.line - 1] for each in chosen.passages), sentences, n_words)
            model = train(annotated, model.output)
            selected.append(model.score)
    return [at_random, selected]


def words_to_reach(target: float, budgets: list[int], scores: np.ndarray) -> float | None:
    """Where the curve first reaches the target, between its points."""
    reached = np.flatnonzero(scores >= target)
    if not len(reached):
        return None
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(target, scores[around], budgets[around]))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def main(
    ctx: typer.Context,
    corpus: Annotated[Path, typer.Argument(help="A folder with train.spacy and dev.spacy.")],
    lang: Annotated[str, typer.Option()],
    base: str | None = None,
    words: Annotated[str, typer.Option(help="The words annotated after each round.")] = "3000,9000,15000",
    seeds: int = 3,
) -> None:
    """Further options override the config."""
    sentences = read_docs(corpus / "train.spacy", spacy.blank(lang), sentences=True)[0]
    budgets = [int(number) for number in words.split(",")]
    options = {"dev": corpus / "dev.spacy", "lang": lang, "base": base, "grammar": "none"}
    overrides = parse_overrides(list(ctx.args))
    runs = [
        simulate(sentences, budgets, seed, overrides={"system.seed": seed} | overrides, **options)
        for seed in range(seeds)
    ]
    random_curve, select_curve = 100 * np.mean(runs, axis=0)
    print("| Words annotated | Random | `select` |\n|--:|--:|--:|")
    for budget, at_random, selected in zip(budgets, random_curve, select_curve, strict=True):
        print(f"| {budget:,} | {at_random:.1f} | {selected:.1f} |")
    target = random_curve[-1]
    needed = words_to_reach(target, budgets, select_curve)
    needed_at_random = words_to_reach(target, budgets, random_curve)
    if needed is None or needed_at_random is None:
        print("\n`select` does not reach the last F1 of random choice.")
    else:
        saving = 1 - needed / needed_at_random
        print(f"\n`select` reaches the last F1 of random choice with {saving:.0%} fewer words.")


if __name__ == "__main__":
    app()
