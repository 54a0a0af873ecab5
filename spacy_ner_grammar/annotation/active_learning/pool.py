"""The passages that `distill` draws on, ordered so that a slow teacher's time is well spent."""

import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.util import minibatch

from ...formats.passages import UNSPACED, cut_passages, split_words
from ...progress import progress_bar
from ...runtime.candidates import uncertainty
from ...runtime.features.words import usual_case
from ..teachers.candidates import teacher_candidates
from .diversity import DECAY, Offer, Repeats, best_first

CHOICES = ("names", "random")
# So that the student also meets ordinary text, and text with no names.
_RANDOM_EVERY = 5
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 20_000
# Below this share of words in lower case, a passage is more of a list than prose, and teaches no context.
_PROSE = 0.65
# Added to a passage's length, so that a bare headline does not outrank everything.
_OVERHEAD_WORDS = 15
_LEAST_UNCERTAINTY = 0.002


class Passage(NamedTuple):
    """A piece of text and its length in words."""

    text: str
    n_words: int


class _Entry(NamedTuple):
    """A passage as it waits in the spool. `names` numbers its possible names."""

    document: int
    offset: int
    n_bytes: int
    n_words: int
    prose: float
    names: np.ndarray


def _possible_names(words: list[str]) -> set[str]:
    """Words with a capital; in Chinese and Japanese, which have none, pairs of characters.

    A long word in capitals is mostly a byline or a heading, which teachers label badly.
    """
    names = {word for word in set(words) if word.lower() != word and usual_case(word) == word}
    if UNSPACED.search("".join(words)):
        names.update(a + b for a, b in pairwise(words) if UNSPACED.match(a) and UNSPACED.match(b))
    return names


class Pool:
    """The new passages of a collection. Their text stays on disk."""

    def __init__(self, spool: IO[bytes], texts: Iterable[str], repeats: Repeats) -> None:
        self._spool = spool
        self._entries: list[_Entry] = []
        self._numbers: dict[str, int] = {}
        self._counts: Counter[str] = Counter()
        self.n_dropped = 0
        for document, text in enumerate(progress_bar("Reading", " texts", texts)):
            for start, end in cut_passages(text):
                words = split_words(text[start:end])
                if repeats.admit(words):
                    self._add(document, text[start:end], words)
                else:
                    self.n_dropped += 1
        self.n_words = sum(entry.n_words for entry in self._entries)
        self._held_out = self._hold_out()

    def _add(self, document: int, text: str, words: list[str]) -> None:
        self._counts.update(words)
        names = [
            self._numbers.setdefault(name, len(self._numbers)) for name in sorted(_possible_names(words))
        ]
        prose = (sum(map(str.islower, words)) + len(UNSPACED.findall(text))) / len(words)
        offset = self._spool.tell()
        n_bytes = self._spool.write(text.encode())
        self._entries.append(_Entry(document, offset, n_bytes, len(words), prose, np.array(names, "int32")))

    def _hold_out(self) -> list[_Entry]:
        """Set random documents aside, whole as far as their size allows, and shuffle the rest."""
        rng = random.Random(0)
        places = {document: rng.random() for document in sorted({entry.document for entry in self._entries})}
        self._entries.sort(key=lambda entry: places[entry.document])
        totals = np.cumsum([entry.n_words for entry in self._entries])
        n_held = int(totals.searchsorted(min(_HELD_OUT_SHARE * self.n_words, _MOST_HELD_OUT), side="right"))
        held_out, self._entries = self._entries[:n_held], self._entries[n_held:]
        rng.shuffle(self._entries)
        rng.shuffle(held_out)
        return held_out

    def _read(self, entry: _Entry) -> Passage:
        self._spool.seek(entry.offset)
        return Passage(self._spool.read(entry.n_bytes).decode(), entry.n_words)

    def held_out(self) -> Iterator[Passage]:
        """A fair sample of the collection that is never chosen, on which to compare student and teacher."""
        return map(self._read, self._held_out)

    def at_random(self) -> Iterator[Passage]:
        """Every other passage, shuffled."""
        return map(self._read, self._entries)

    def by_names(self, known: Sequence[str] = (), student: Language | None = None) -> Iterator[Passage]:
        """Every other passage, those with the most names not yet met first.

        The names in the `known` texts count as met. With a `student`, its uncertainty counts too.
        """
        uncertainties = self._uncertainties(student) if student else [1.0] * len(self._entries)
        offers = []
        for entry, unsure in zip(self._entries, uncertainties, strict=True):
            worth = unsure * min(1.0, entry.prose / _PROSE) ** 3 / (entry.n_words + _OVERHEAD_WORDS)
            offers.append(Offer(entry.names, np.full(len(entry.names), worth, "float32")))
        for i in best_first(offers, self._novelty(known), random_every=_RANDOM_EVERY):
            yield self._read(self._entries[i])

    def _novelty(self, known: Sequence[str]) -> np.ndarray:
        """A name is worth more the more documents have it, and little if it is an ordinary word too."""
        n_documents, last_seen = np.zeros(len(self._numbers)), np.full(len(self._numbers), -1)
        for entry in sorted(self._entries, key=lambda entry: entry.document):
            n_documents[entry.names] += last_seen[entry.names] != entry.document
            last_seen[entry.names] = entry.document
        novelty = np.log1p(n_documents)
        for name, number in self._numbers.items():
            as_name = self._counts[name]
            if as_name:
                novelty[number] *= as_name / (as_name + self._counts[name.lower()])
        for text in known:
            names = _possible_names(split_words(text))
            novelty[[self._numbers[name] for name in names if name in self._numbers]] *= DECAY
        return novelty

    def _uncertainties(self, student: Language) -> Iterator[float]:
        passages = progress_bar("Student", " passages", self.at_random(), total=len(self._entries))
        for batch in minibatch(passages, 128):
            for doc, candidates in teacher_candidates(student, [passage.text for passage in batch]):
                yield _LEAST_UNCERTAINTY + uncertainty(candidates.values(), len(doc))


@contextmanager
def open_pool(texts: Iterable[str], repeats: Repeats, folder: Path) -> Iterator[Pool]:
    """Cut the texts into passages, less those that `repeats` knows, spooled to a file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as spool:
        yield Pool(spool, texts, repeats)


def first_words(passages: Iterable[Passage], max_words: float | None) -> Iterator[Passage]:
    """The passages until they reach `max_words`."""
    n_words = 0
    for passage in passages:
        if max_words is not None and n_words >= max_words:
            return
        n_words += passage.n_words
        yield passage
