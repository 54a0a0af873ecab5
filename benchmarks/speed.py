"""Time pipelines beside spaCy's `ner` on one thread, and record that. docs/results.md gives the method.

python -m benchmarks.speed food en_core_web_md posts.jsonl "Student=out/model-best" --test test.jsonl
"""

import gc
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import spacy
import srsly
import typer
from spacy.language import Language
from threadpoolctl import threadpool_limits
from typer import Argument, Option

from scripts.writing import RECORDS, current_commit
from spacy_ner_grammar import evaluate
from spacy_ner_grammar.formats.collection import open_collection
from spacy_ner_grammar.pipeline.loading import find_pipeline
from spacy_ner_grammar.runtime.exported.model import TRANSFORMER

from .arithmetic import operations, peak_rate, processor

SPEED_RECORDS = RECORDS / "speed"
N_FIRST_WORDS = 20_000
N_WARM_UP_WORDS = 200_000
N_TIMED_WORDS = 60_000
N_SINGLE_WORDS = 8_000
N_TURNS = 4
TRANSFORMER_STRIDE = 5
"""A pipeline in which a transformer reads every word gets one text in this many, and no early turns."""
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n")

Turns = list[list[str]]


class Texts:
    """Deals out a collection from its end, which training does not favour, and no text twice."""

    def __init__(self, path: Path, lang: str) -> None:
        self._left = [record.text for record in open_collection(path).records()]
        # In Chinese, its tokens are characters.
        self._tokenizer = spacy.blank(lang).tokenizer

    def count(self, texts: list[str]) -> int:
        """The words of these texts."""
        return sum(map(len, self._tokenizer.pipe(texts)))

    def _next(self, n_words: int, *, sentences: bool) -> Iterator[str]:
        while n_words > 0:
            if not self._left:
                raise typer.BadParameter("the collection is too small")
            text = self._left.pop()
            n_words -= self.count([text])
            yield from filter(str.strip, _SENTENCE_BREAK.split(text) if sentences else [text])

    def take(self, n_words: int, *, sentences: bool) -> Turns:
        """The next texts, whole or cut into sentences, in equal turns."""
        return [list(self._next(n_words // N_TURNS, sentences=sentences)) for _ in range(N_TURNS)]


def in_batches(nlp: Language, texts: list[str]) -> None:
    """Read the texts as a job over a collection does."""
    for _ in nlp.pipe(texts):
        pass


def in_a_zone(nlp: Language, texts: list[str]) -> None:
    """Read the texts as a server that must not grow does."""
    with nlp.memory_zone():
        in_batches(nlp, texts)


def one_by_one(nlp: Language, texts: list[str]) -> None:
    """Read each text in a call of its own."""
    for text in texts:
        nlp(text)


@dataclass
class Side:
    """A loaded pipeline, and its figures so far."""

    nlp: Language
    has_transformer: bool
    figures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, pipeline: str, *, only: str | None = None) -> "Side":
        """With `only`, no other component is loaded."""
        folder = find_pipeline(pipeline)
        names = spacy.util.load_meta(folder / "meta.json")["components"] if only else []
        started = time.process_time()
        nlp = spacy.load(folder, exclude=[name for name in names if name != only])
        nlp("Ready.")
        return cls(nlp, any(folder.glob(f"*/{TRANSFORMER}")), {"load_seconds": time.process_time() - started})

    def share_of(self, texts: list[str]) -> list[str]:
        """The texts that it reads."""
        return texts[::TRANSFORMER_STRIDE] if self.has_transformer else texts


def race(
    name: str, sides: list[Side], read: Callable[[Language, list[str]], None], turns: Turns, texts: Texts
) -> None:
    """Note each side's words a CPU second. They take turns, so that a change of load falls on all alike."""
    # Or a side would now and then pay for a search for garbage among all the others' objects.
    gc.freeze()
    seconds = np.zeros(len(sides))
    for turn in turns:
        for index, side in enumerate(sides):
            started = time.process_time()
            read(side.nlp, side.share_of(turn))
            seconds[index] += time.process_time() - started
    for side, taken in zip(sides, seconds.tolist(), strict=True):
        side.figures[name] = round(sum(texts.count(side.share_of(turn)) for turn in turns) / taken)


def measure(sides: list[Side], texts: Texts, *, sentences: bool) -> None:
    """Time each way of reading, on texts that no side has met, and find each export's arithmetic limit."""
    small = [side for side in sides if not side.has_transformer]
    race("first", small, in_batches, texts.take(N_FIRST_WORDS, sentences=sentences), texts)
    race("zone", small, in_a_zone, texts.take(N_FIRST_WORDS, sentences=sentences), texts)
    for turn in texts.take(N_WARM_UP_WORDS, sentences=sentences):
        for side in sides:
            # spaCy's own component has no cache, and a transformer's time does not depend on one.
            is_cached = side in small and "ner" not in side.nlp.pipe_names
            with side.nlp.select_pipes(disable=[] if is_cached else side.nlp.pipe_names):
                in_batches(side.nlp, turn)
    turns = texts.take(N_TIMED_WORDS, sentences=sentences)
    race("warm", sides, in_batches, turns, texts)
    race("single", sides, one_by_one, texts.take(N_SINGLE_WORDS, sentences=True), texts)
    peak = peak_rate()
    for side in sides:
        some = side.share_of(turns[0])
        if n_operations := operations(side.nlp, some):
            side.figures["limit"] = round(peak * texts.count(some) / n_operations)


def main(
    corpus: Annotated[str, Argument(help="The name of the record.")],
    baseline: Annotated[str, Argument(help="A pipeline of spaCy's, of which only `ner` runs.")],
    collection: Annotated[Path, Argument(exists=True, help="At least 320,000 words of unlabelled text.")],
    pipelines: Annotated[list[str], Argument(help="NAME=PIPELINE for each of the others.")],
    test: Annotated[Path | None, Option(help="Gold data to score the others on.")] = None,
    sentences: Annotated[bool, Option(help="Cut the texts into sentences first.")] = False,
    records: Path = SPEED_RECORDS,
) -> None:
    """Write the record of one corpus. `python -m benchmarks.plot` then puts it in the docs."""
    threadpool_limits(1)
    first = Side.load(baseline, only="ner")
    others = {name: Side.load(path) for name, path in (each.split("=", 1) for each in pipelines)}
    measure([first, *others.values()], Texts(collection, first.nlp.lang), sentences=sentences)
    for side in others.values() if test else ():
        side.figures["f1"] = 100 * evaluate(side.nlp, test).f1
    rows = [
        {"name": name} | {key: round(value, 2) for key, value in side.figures.items()}
        for name, side in ({f"`{baseline}`": first} | others).items()
    ]
    record = {"corpus": corpus, "commit": current_commit(), "processor": processor(), "rows": rows}
    records.mkdir(parents=True, exist_ok=True)
    srsly.write_json(records / f"{corpus}.json", record)


if __name__ == "__main__":
    typer.run(main)
