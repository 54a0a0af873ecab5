"""Keeping a choice of texts varied: leaving out repeats, and ordering the rest by what each adds."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...formats.passages import split_words

DECAY = 0.4
"""Each time that a feature is met, it is worth this much of what it was."""
MOST_DECAYS = 10
"""After this many meetings a feature is worth next to nothing, and its worth stays as it is."""
_RUN_OF_WORDS, _RUN_OF_CHARACTERS = 8, 15


def plain_words(words: Iterable[str]) -> tuple[str, ...]:
    """The words in lower case, without punctuation."""
    # A word may hold marks that are not letters, as in Hindi, but never starts with one.
    return tuple(word.lower() for word in words if word[0].isalnum())


def _runs(words: tuple[str, ...], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[i:] for i in range(length)), strict=False))


class Repeats:
    """Texts that must not come again: `whole` ones as they are, and `guarded` ones not even in part."""

    def __init__(self, whole: Iterable[str] = (), guarded: Iterable[str] = ()) -> None:
        self._texts = {hash(plain_words(split_words(text))) for text in whole}
        self._runs: set[int] = set()
        for text in guarded:
            words = plain_words(split_words(text))
            self._texts.add(hash(words))
            for length in _RUN_OF_WORDS, _RUN_OF_CHARACTERS:
                self._runs.update(_runs(words, length))

    def admit(self, words: list[str]) -> bool:
        """Whether a text of these words is new. If it is, it is known from now on."""
        plain = plain_words(words)
        if not plain or hash(plain) in self._texts:
            return False
        is_unspaced = sum(map(len, plain)) < 2 * len(plain)
        length = _RUN_OF_CHARACTERS if is_unspaced else _RUN_OF_WORDS
        if self._runs and not self._runs.isdisjoint(_runs(plain, length)):
            return False
        self._texts.add(hash(plain))
        return True


class Offer(NamedTuple):
    """What a text would teach: distinct features, such as names, by number, and the worth of each."""

    features: np.ndarray
    worth: np.ndarray


def best_first(offers: Sequence[Offer], novelty: np.ndarray, *, random_every: int = 0) -> Iterator[int]:
    """The offers' numbers, best first, so that any prefix is a good choice.

    `novelty` has a factor for each feature, which shrinks as it is met. With `random_every` n, every nth
    choice is simply the first offer left, so give them shuffled.
    """

    novelty, n_meetings = novelty.copy(), np.zeros(len(novelty), dtype=int)

    def gain(i: int) -> float:
        return float(offers[i].worth @ novelty[offers[i].features])

    # A gain can only fall, so the heap holds upper bounds, and only its top needs to be worked out anew.
    # An offer goes back on the heap only if its gain fell, which each of its features can cause MOST_DECAYS
    # times. So the work is linear, even where thousands of form letters share the same few names.
    heap = [(-gain(i), i) for i in range(len(offers))]
    heapq.heapify(heap)
    taken = bytearray(len(offers))

    def best() -> int:
        while True:
            _, i = heapq.heappop(heap)
            if taken[i]:
                continue
            entry = -gain(i), i
            if not heap or entry <= heap[0]:
                return i
            heapq.heappush(heap, entry)

    left = (i for i in range(len(offers)) if not taken[i])
    for turn in range(1, len(offers) + 1):
        chosen = next(left) if random_every and turn % random_every == 0 else best()
        taken[chosen] = True
        features = offers[chosen].features
        n_meetings[features] += 1
        novelty[features[n_meetings[features] <= MOST_DECAYS]] *= DECAY
        yield chosen
