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


def simulate(
    sentences: list[Doc], budgets: list[int], seed: int, *, selecting: bool, **options: Any
) -> list[float]:
    """Dev F1 after annotating up to each budget. Both ways start from the same random sentences."""
    left = random.Random(seed).sample(range(len(sentences)), len(sentences))
    annotated: list[int] = []
    scores: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        for budget in budgets:
            order = left
            if selecting and annotated:
                texts = [sentences[i].text for i in left]
                chosen = spacy_ner_grammar.select(Path(folder, "model-best"), texts, n=len(texts)).passages
                order = [left[passage.line - 1] for passage in chosen]
            annotated += take_words(order, sentences, budget - sum(len(sentences[i]) for i in annotated))
            done = set(annotated)
            left = [i for i in left if i not in done]
            gold = [sentences[i] for i in annotated]
            result = spacy_ner_grammar.train(gold, output=folder, overwrite=True, quiet=True, **options)
            scores.append(100 * result.score)
    return scores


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
    words: Annotated[int, typer.Option(help="The words annotated in each round.")] = 5000,
    rounds: int = 6,
    seeds: int = 3,
) -> None:
    """Further options override the config."""
    sentences = read_docs(corpus / "train.spacy", spacy.blank(lang), sentences=True)[0]
    budgets = [words * number for number in range(1, rounds + 1)]
    options = {"dev": corpus / "dev.spacy", "lang": lang, "base": base, "grammar": "none"}
    curves = {}
    for selecting in False, True:
        runs = []
        for seed in range(seeds):
            overrides = {"system.seed": seed} | parse_overrides(list(ctx.args))
            runs.append(
                simulate(sentences, budgets, seed, selecting=selecting, overrides=overrides, **options)
            )
        curves[selecting] = np.mean(runs, axis=0)
    print("| Words annotated | Random | `select` |\n|--:|--:|--:|")
    for budget, at_random, selected in zip(budgets, curves[False], curves[True], strict=True):
        print(f"| {budget:,} | {at_random:.1f} | {selected:.1f} |")
    target = curves[False][-1]
    needed = words_to_reach(target, budgets, curves[True])
    needed_at_random = words_to_reach(target, budgets, curves[False])
    if needed is None or needed_at_random is None:
        print("\n`select` does not reach the last F1 of random choice.")
    else:
        saving = 1 - needed / needed_at_random
        print(f"\n`select` reaches the last F1 of random choice with {saving:.0%} fewer words.")


if __name__ == "__main__":
    app()
