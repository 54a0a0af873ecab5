"""A student's corpus as a spaCy reader: silver text streamed from disk, mixed with the gold."""

import inspect
import json
import random
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, count, cycle, islice, pairwise
from math import ceil
from pathlib import Path
from typing import IO, Any

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.util import minibatch, registry

from ..errors import InputError
from ..formats.passages import sentence_starts, split_words
from ..formats.splitting import MARKED_LABELS
from ..runtime.candidates import candidate_pipe
from ..runtime.entities import output_key
from .augmentation import NamePool, NoiseShares, add_noise, swap_names, swappable
from .corpus import Corpus
from .silver_labels import Labelled, from_json, gather_silver, hard_example, read_silver, soft_example


class Excerpt:
    """Characters `start` to `end` of the line at byte `offset`. A batcher needs only its length in words."""

    __slots__ = ("end", "n_words", "offset", "start")

    def __init__(self, offset: int, start: int, end: int, n_words: int) -> None:
        self.offset, self.start, self.end, self.n_words = offset, start, end, n_words

    def __len__(self) -> int:
        return self.n_words

    def read(self, stream: IO[bytes]) -> Labelled:
        """The text and its candidates, from the open silver file."""
        stream.seek(self.offset)
        return _parse(stream.readline()).part(self.start, self.end)


def _parse(line: bytes) -> Labelled:
    fields = json.loads(line)
    if not isinstance(fields, dict) or not isinstance(fields.get("text"), str):
        raise ValueError("the record has no text")
    return from_json(fields, fields["text"])


class SilverIndex:
    """32 bytes for each sentence of a plain JSONL file, and the names that the teacher found in it."""

    def __init__(self, path: Path) -> None:
        self.names = NamePool()
        self.labels: set[str] = set()
        rows, offset = array("q"), 0
        with path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    labelled = _parse(line) if line.strip() else Labelled("", {})
                except ValueError as error:
                    raise InputError(str(error), path, number) from None
                self.names.add(labelled)
                self.labels.update(entity.label for entity in labelled.candidates)
                starts = sentence_starts(labelled.text, labelled.likely_extents())
                for start, end in pairwise([*starts, len(labelled.text)]):
                    n_words = len(split_words(labelled.text[start:end]))
                    if n_words:
                        rows.extend((offset, start, end, n_words))
                offset += len(line)
        if not rows:
            raise InputError("the silver data holds no text", path)
        self._sentences = np.frombuffer(rows, dtype=np.int64).reshape(-1, 4)
        self.n_words = int(self._sentences[:, 3].sum())

    def shuffled(self, rng: np.random.Generator, sentence_share: float) -> Iterator[Excerpt]:
        """One pass over the text: `sentence_share` of the passages as lone sentences, and the rest whole."""
        offsets, starts, ends, lengths = self._sentences.T
        opens_passage = np.diff(offsets, prepend=-1) != 0
        passage_of = np.cumsum(opens_passage) - 1
        is_split = rng.random(passage_of[-1] + 1) < sentence_share
        firsts = np.flatnonzero(opens_passage | is_split[passage_of])
        lasts = np.append(firsts[1:], len(offsets)) - 1
        excerpts = np.stack(
            [offsets[firsts], starts[firsts], ends[lasts], np.add.reduceat(lengths, firsts)], 1
        )
        for i in rng.permutation(len(excerpts)):
            yield Excerpt(*excerpts[i].tolist())


Batcher = Callable[[Iterable[Any]], Iterable[list[Any]]]

# Batchers sort a buffer by length. This many batches are shuffled, so that the lengths do not come in order.
_SHUFFLED_BATCHES = 64
_CACHED_WORDS = 200_000
_SAMPLED_EXAMPLES = 20_000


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
    noise: NoiseShares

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
        """Excerpts of silver text, pass after pass, and among them enough of the endless `gold`."""
        share = self.share_of_gold(n_gold_words)
        owed = 0.0
        for number in count():
            for excerpt in self.index.shuffled(np.random.default_rng([seed, number]), self.sentence_share):
                yield excerpt
                owed += len(excerpt) * share / (1 - share)
                while owed > 0:
                    example = next(gold)
                    owed -= len(example)
                    yield example

    def count_steps(self, gold_lengths: list[int], batcher: Batcher) -> int:
        """About how many steps a pass over the silver takes, with gold examples of these lengths mixed in."""
        gold = [range(length) for length in random.Random(0).sample(gold_lengths, len(gold_lengths))]
        sample = list(islice(self.mix(cycle(gold), sum(gold_lengths), 0), _SAMPLED_EXAMPLES))
        batch_words = sum(map(len, sample)) / sum(1 for _ in batcher(sample))
        return ceil(self.index.n_words / (1 - self.share_of_gold(sum(gold_lengths))) / batch_words)

    def _plan(self, nlp: Language, batcher: Batcher, seed: int, n_steps: int) -> Iterator[list[Any]]:
        """Batches of gold examples and unread excerpts, and for the last steps, of gold alone."""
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
                n_words += sum(len(item) for item in planned if isinstance(item, Excerpt))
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

    def build(self, planned: list[Excerpt | Example], stream: IO[bytes], rng: random.Random) -> list[Example]:
        """The batch's examples. The gold has been through the upstream components, and the rest go now."""
        kept: list[Example] = []
        new: list[Example] = []
        for item in planned:
            if isinstance(item, Excerpt):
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
        change = self._corpus.noise.draw(rng)
        if change:
            labelled = add_noise(labelled, change, names, rng)
        return self._example(labelled, self._marks)

    def _swap(self, gold: Example, rng: random.Random) -> Example | None:
        """At times, a gold example with names from the silver. Noisy copies of it stay as they are."""
        labelled = (
            swappable(gold.reference, self._spans_key) if rng.random() < self._corpus.swap_share else None
        )
        return labelled and self._example(swap_names(labelled, self._corpus.index.names, rng), {})


@registry.readers("spacy_ner_grammar.Silver.v1")
def create_silver_reader(
    path: Path,
    gold: Callable[[Language], Iterable[Example]],
    passes: float = 3.0,
    gold_share: float = 0.25,
    gold_finish: float = 0.03,
    sentence_share: float = 0.5,
    swap_share: float = 0.1,
    lower_case: float = NoiseShares.lower_case,
    capitals: float = NoiseShares.capitals,
    decomposed: float = NoiseShares.decomposed,
    rewrapped: float = NoiseShares.rewrapped,
    lists: float = NoiseShares.lists,
) -> SilverCorpus:
    """Mix the silver labels in `path`, a plain JSONL file from `annotate`, with a `gold` corpus.

    passes: how many times `ner-grammar train` goes through the silver. With 0, the run is as long as one
        on the gold alone.
    gold_share: the gold is repeated until it is at least this share of the words.
    gold_finish: this share of the steps, at the end, is on gold alone.
    sentence_share: the share of the silver passages that come as lone sentences.
    swap_share: the share of the examples whose names are swapped for others that the teacher found.
    The rest are the shares of the silver that are made noisy, as for `spacy_ner_grammar.untidy.v1`.
    """
    if not isinstance(gold, Corpus) or gold.given == "grammar":
        raise InputError("silver labels need gold from spacy_ner_grammar.Corpus.v1, without gold grammar")
    if passes < 0:
        raise InputError(f"passes is {passes}, but must be 0 or more")
    for name, share in ("gold_share", gold_share), ("gold_finish", gold_finish):
        if not 0 <= share < 1:
            raise InputError(f"{name} is {share}, but must be at least 0 and under 1")
    for name, share in ("sentence_share", sentence_share), ("swap_share", swap_share):
        if not 0 <= share <= 1:
            raise InputError(f"{name} is {share}, but must be from 0 to 1")
    noise = NoiseShares(lower_case, capitals, decomposed, rewrapped, lists)
    return SilverCorpus(Path(path), gold, passes, gold_share, gold_finish, sentence_share, swap_share, noise)


def check_labels(labels: Collection[str], gold_labels: Collection[str], source: Path) -> None:
    """Refuse a teacher's labels unless the gold has them all."""
    if not set(labels) <= set(gold_labels):
        raise InputError(
            f"gives the labels {sorted(labels)}, but the gold data has {sorted(gold_labels)}. "
            "Rename the teacher's labels, or leave some out, with --labels on `annotate` or `distill`.",
            source,
        )


def silver_block(
    paths: Sequence[Path], folder: Path, gold_labels: Collection[str]
) -> tuple[Path, dict[str, Any]]:
    """Gather the silver labels in `folder`. Returns their file, and the reader's other settings."""

    def check(labels: Collection[str]) -> None:
        if not labels:
            raise InputError("the silver data has no entities", paths[0])
        check_labels(labels, gold_labels, paths[0])

    path = gather_silver(chain.from_iterable(map(read_silver, paths)), folder, check)
    parameters = inspect.signature(create_silver_reader).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return path, {"@readers": "spacy_ner_grammar.Silver.v1", "gold": "${corpora.train}", **defaults}
