"""Simulated annotation: `select` against random choice, at equal cost. docs/select.md gives the method.

This file cannot be called select.py, which would hide Python's own module from every script in this folder.
"""

import json
import random
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import spacy
import typer
from spacy.tokens import Doc

import spacy_ner_grammar
from spacy_ner_grammar.annotation.active_learning.selection import TASK_WORDS
from spacy_ner_grammar.annotation.workspace import text_digest
from spacy_ner_grammar.files import replacing
from spacy_ner_grammar.formats import read_docs

app = typer.Typer(add_completion=False)


class Round(NamedTuple):
    """The numbers of the texts annotated so far, the folder of the model trained on them, and its dev F1."""

    annotated: list[int]
    model: str
    score: float


def cost(texts: Iterable[Doc]) -> int:
    """What annotating these texts costs, in words: each of their tokens, and TASK_WORDS for each text."""
    return sum(len(text) + TASK_WORDS for text in texts)


def within_budget(order: Iterable[int], pool: list[Doc], budget: int) -> list[int]:
    """The first of these texts' numbers, until their cost reaches the budget."""
    taken: list[int] = []
    for i in dict.fromkeys(order):
        if budget <= 0:
            break
        taken.append(i)
        budget -= cost([pool[i]])
    return taken


def train_once(pool: list[Doc], annotated: list[int], output: Path, options: dict[str, Any]) -> Round:
    """Train on these texts, unless an earlier run did so with the same options."""
    gold = [pool[i] for i in annotated]
    folder = output / text_digest([repr(options), *(doc.text for doc in gold)])[:12]
    record = folder.with_suffix(".json")
    if not record.exists():
        result = spacy_ner_grammar.train(gold, output=folder, overwrite=True, quiet=True, **options)
        with replacing(record) as temporary:
            temporary.write_text(json.dumps([str(result.path), 100 * result.score]))
    return Round(annotated, *json.loads(record.read_bytes()))


def simulate(
    pool: list[Doc], budgets: list[int], seed: int, output: Path, options: dict[str, Any]
) -> dict[str, list[Round]]:
    """A round for each budget, with texts chosen at random and by `select`. They share the first round."""
    shuffled = random.Random(seed).sample(range(len(pool)), len(pool))
    at_random = [train_once(pool, within_budget(shuffled, pool, each), output, options) for each in budgets]
    selected = at_random[:1]
    for budget in budgets[1:]:
        annotated, model, _ = selected[-1]
        left = sorted(set(shuffled) - set(annotated))
        chosen = spacy_ner_grammar.select(model, [pool[i].text for i in left], n=budget // TASK_WORDS)
        # Where `select` takes one passage of a long text, the whole text is annotated and paid for.
        order = [*annotated, *(left[passage.line - 1] for passage in chosen.passages)]
        selected.append(train_once(pool, within_budget(order, pool, budget), output, options))
    return {"Random": at_random, "`select`": selected}


def cost_to_reach(target: float, budgets: list[int], scores: np.ndarray) -> float | None:
    """Where the curve first reaches the target, between its points."""
    reached = np.flatnonzero(scores >= target)
    if not len(reached):
        return None
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(target, scores[around], budgets[around]))


@app.command()
def main(
    gold: Annotated[
        Path, typer.Argument(help="Annotations, whose labels are hidden until a text is chosen.")
    ],
    dev: Annotated[Path, typer.Argument(help="The annotations on which each model is scored.")],
    lang: Annotated[str, typer.Option()],
    base: str | None = None,
    costs: Annotated[str, typer.Option(help="The cost so far after each round.")] = "3000,6000,9000,12000",
    steps: Annotated[int, typer.Option(help="The length of every training run.")] = 150,
    seeds: int = 1,
    output: Path = Path("training/selection"),
) -> None:
    """Models that are in the output folder already are not trained again, so a second run resumes."""
    pool = read_docs(gold, spacy.blank(lang))[0]
    budgets = [int(number) for number in costs.split(",")]
    runs = []
    for seed in range(seeds):
        # Dev is scored once, at the end, so it chooses no checkpoint.
        overrides = {"system.seed": seed, "training.max_steps": steps, "training.eval_frequency": steps}
        options = {"dev": dev, "lang": lang, "base": base, "grammar": "none", "overrides": overrides}
        runs.append(simulate(pool, budgets, seed, output, options))

    def figures(each: Round) -> list[float]:
        texts = [pool[i] for i in each.annotated]
        return [len(texts), sum(map(len, texts)), sum(len(text.ents) for text in texts), each.score]

    means = {name: np.mean([list(map(figures, run[name])) for run in runs], axis=0) for name in runs[0]}
    print("| Cost | Choice | Tasks | Words | Entities | Dev F1 |\n|--:|---|--:|--:|--:|--:|")
    for i, budget in enumerate(budgets):
        for name, table in means.items():
            tasks, words, entities, score = table[i]
            print(f"| {budget:,} | {name} | {tasks:,.0f} | {words:,.0f} | {entities:,.0f} | {score:.1f} |")
    target = means["Random"][-1, -1]
    at_random, selected = (cost_to_reach(target, budgets, table[:, -1]) for table in means.values())
    if at_random is None or selected is None:
        print("\n`select` does not reach the last F1 of random choice.")
    else:
        print(f"\n`select` reaches the last F1 of random choice at {selected / at_random:.0%} of the cost.")
    print(f"This run took {time.process_time() / 60:.1f} CPU minutes.")


if __name__ == "__main__":
    app()
