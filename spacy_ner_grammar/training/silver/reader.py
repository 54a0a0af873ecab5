"""The corpus of a student: silver text streamed from disk, mixed with the gold."""

import random
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.util import minibatch, registry

from ...errors import InputError
from ...formats.splitting import MARKED_LABELS
from ...runtime.candidates import candidate_pipe
from ...runtime.entities import output_key
from ..data.augmenter import as_labelled
from ..data.corpus import Corpus
from .index import Piece, SilverIndex
from .labelled import Labelled, hard_example, soft_example
from .variation import UntidyShares, make_untidy, swap_names

Batcher = Callable[[Iterable[Any]], Iterable[list[Any]]]

# Batchers sort a buffer by length. This many batches are shuffled, so that the lengths do not come in order.
_SHUFFLED_BATCHES = 64
_CACHED_WORDS = 200_000


@lru_cache(maxsize=1)
def _load_index(path: Path, modified: int) -> SilverIndex:
    return SilverIndex(path)


@dataclass(frozen=True)
class SilverCorpus:
    """`create_silver_reader` describes the fields."""

    path: Path
    gold: Corpus
    passes: float
    gold_share: float
    gold_finish: float
    sentence_share: float
    swap_share: float
    untidy: UntidyShares

    @cached_property
    def index(self) -> SilverIndex:
        """The file's index, which spaCy's several copies of this reader share."""
        return _load_index(self.path, self.path.stat().st_mtime_ns)

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """The gold, which is what initialising needs. With `max_epochs = -1`, the whole endless mix."""
        gold = self.gold.examples(nlp)
        if nlp.config.interpolate()["training"]["max_epochs"] != -1:
            return iter(gold)
        # spaCy initialises from the first hundred examples of a stream, so those must have every label.
        by_label = {span.label: example for example in gold for span in example.reference.ents}
        mix = (example for _, batch in self.batches(nlp, partial(minibatch, size=32)) for example in batch)
        return chain(by_label.values(), mix)

    def share_of_gold(self, n_gold_words: int) -> float:
        """The gold's share of the mix, which is at least its share of the two corpora."""
        return max(self.gold_share, n_gold_words / (n_gold_words + self.index.n_words))

    def mix(self, gold: Iterator[Sized], n_gold_words: int, seed: int) -> Iterator[Sized]:
        """Pieces of silver text, pass after pass, and among them enough of the endless `gold`."""
        share = self.share_of_gold(n_gold_words)
        owed = 0.0
        for number in count():
            for piece in self.index.shuffled(np.random.default_rng([seed, number]), self.sentence_share):
                yield piece
                owed += len(piece) * share / (1 - share)
                while owed > 0:
                    example = next(gold)
                    owed -= len(example)
                    yield example

    def _plan(self, nlp: Language, batcher: Batcher, seed: int, n_steps: int) -> Iterator[list[Any]]:
        """Batches of gold examples and unread pieces, and for the last steps, of gold alone."""
        examples = self.gold.examples(nlp)
        gold = chain.from_iterable(self.gold.draw(examples, seed, epoch) for epoch in count())
        n_gold_words = sum(map(len, examples))
        rng = random.Random(seed)

        def shuffled(items: Iterable[Sized]) -> Iterator[list[Any]]:
            for group in minibatch(batcher(items), _SHUFFLED_BATCHES):
                yield from rng.sample(group, len(group))

        mixed, gold_alone = shuffled(self.mix(gold, n_gold_words, seed)), shuffled(gold)
        for step in count():
            yield next(gold_alone if self._is_finishing(step, n_steps) else mixed)

    def _is_finishing(self, step: int, n_steps: int) -> bool:
        return 0 < (1 - self.gold_finish) * n_steps < step

    def batches(self, nlp: Language, batcher: Batcher, skip: int = 0) -> Iterator[tuple[int, list[Example]]]:
        """Each step's pass over the silver and its batch, for ever. The first `skip` are empty and free."""
        settings = nlp.config.interpolate()["training"]
        seed, n_steps = settings["seed"] or 0, settings["max_steps"]
        builder = _Builder(self, nlp)
        n_words = 0
        with self.path.open("rb") as stream:
            for step, planned in enumerate(self._plan(nlp, batcher, seed, n_steps)):
                epoch = n_words // self.index.n_words
                n_words += sum(len(item) for item in planned if isinstance(item, Piece))
                if step < skip:
                    yield epoch, []
                elif self._is_finishing(step, n_steps):
                    yield epoch, planned
                else:
                    yield epoch, builder.build(planned, stream, random.Random(f"{seed} {step}"))


class _Builder:
    """Turns a planned batch into examples for one pipeline."""

    def __init__(self, corpus: SilverCorpus, nlp: Language) -> None:
        self._corpus, self._nlp = corpus, nlp
        self._spans_key = output_key(nlp)
        self._is_soft = candidate_pipe(nlp) is not None
        gold_labels = {
            span.label_ for example in corpus.gold.examples(nlp) for span in example.reference.ents
        }
        # A label that the teacher never gives is unknown in the silver, not absent.
        lacks_labels = not gold_labels <= corpus.index.labels
        self._marks = {MARKED_LABELS: sorted(corpus.index.labels)} if lacks_labels else {}
        if hasattr(nlp.tokenizer, "max_cache_size"):
            # Tokenizing is most of an example's cost, and spaCy caches only the first 10,000 words it meets.
            nlp.tokenizer.max_cache_size = max(nlp.tokenizer.max_cache_size, _CACHED_WORDS)

    def build(self, planned: list[Piece | Example], stream: IO[bytes], rng: random.Random) -> list[Example]:
        """The batch's examples. The gold has been through the upstream components, and the rest go now."""
        kept: list[Example] = []
        new: list[Example] = []
        for item in planned:
            if isinstance(item, Piece):
                new.append(self._silver(item.read(stream), rng))
                continue
            swapped = self._swap(item, rng)
            if swapped is None:
                kept.append(item)
            else:
                new.append(swapped)
        upstream = self._corpus.gold.upstream
        if upstream:
            others = [name for name in self._nlp.pipe_names if name not in upstream]
            docs = self._nlp.pipe((example.predicted for example in new), disable=others)
            new = [Example(doc, example.reference) for doc, example in zip(docs, new, strict=True)]
        return kept + new

    def _example(self, labelled: Labelled, marks: dict[str, Any]) -> Example:
        if self._is_soft:
            example = soft_example(self._nlp, labelled)
        else:
            example = hard_example(self._nlp, labelled, self._spans_key)
        example.reference.user_data.update(marks)
        return example

    def _silver(self, labelled: Labelled, rng: random.Random) -> Example:
        names = self._corpus.index.names
        if rng.random() < self._corpus.swap_share:
            labelled = swap_names(labelled, names, rng)
        change = self._corpus.untidy.draw(rng)
        if change:
            labelled = make_untidy(labelled, change, names, rng)
        return self._example(labelled, self._marks)

    def _swap(self, gold: Example, rng: random.Random) -> Example | None:
        """At times, a gold example with names from the silver. Untidy copies of it stay as they are."""
        if rng.random() >= self._corpus.swap_share or MARKED_LABELS in gold.reference.user_data:
            return None
        labelled = as_labelled(gold.reference, self._spans_key)
        if not labelled or not labelled.candidates or labelled.text.islower() or labelled.text.isupper():
            return None
        return self._example(swap_names(labelled, self._corpus.index.names, rng), {})


@registry.readers("spacy_ner_grammar.Silver.v1")
def create_silver_reader(
    path: Path,
    gold: Callable[[Language], Iterable[Example]],
    passes: float = 3.0,
    gold_share: float = 0.25,
    gold_finish: float = 0.03,
    sentence_share: float = 0.5,
    swap_share: float = 0.1,
    lower_case: float = UntidyShares.lower_case,
    capitals: float = UntidyShares.capitals,
    decomposed: float = UntidyShares.decomposed,
    rewrapped: float = UntidyShares.rewrapped,
    lists: float = UntidyShares.lists,
) -> SilverCorpus:
    """Mix the silver labels in `path`, a plain JSONL file from `annotate`, with a `gold` corpus.

    passes: how many times `ner-grammar train` goes through the silver.
    gold_share: the gold is repeated until it is at least this share of the words.
    gold_finish: this share of the steps, at the end, is on gold alone.
    sentence_share: the share of the silver passages that come as lone sentences.
    swap_share: the share of the examples whose names are swapped for others that the teacher found.
    The rest are the shares of the silver that are made untidy, as for `spacy_ner_grammar.untidy.v1`.
    """
    if not isinstance(gold, Corpus) or gold.given == "grammar":
        raise InputError("silver labels need gold from spacy_ner_grammar.Corpus.v1, without gold grammar")
    if passes <= 0:
        raise InputError(f"passes is {passes}, but must be above 0")
    for name, share in ("gold_share", gold_share), ("gold_finish", gold_finish):
        if not 0 <= share < 1:
            raise InputError(f"{name} is {share}, but must be at least 0 and under 1")
    for name, share in ("sentence_share", sentence_share), ("swap_share", swap_share):
        if not 0 <= share <= 1:
            raise InputError(f"{name} is {share}, but must be from 0 to 1")
    untidy = UntidyShares(lower_case, capitals, decomposed, rewrapped, lists)
    return SilverCorpus(Path(path), gold, passes, gold_share, gold_finish, sentence_share, swap_share, untidy)
