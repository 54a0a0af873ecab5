"""Ordering texts so that each brings the most that the ones before it lack."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

# Each time that a feature is met, it is worth this much of what it was.
DECAY = 0.4


class Offer(NamedTuple):
    """What a text would teach: distinct features, such as names, by number, and their worth for each word."""

    features: np.ndarray
    worth: np.ndarray


def best_first(offers: Sequence[Offer], novelty: np.ndarray, *, random_every: int = 0) -> Iterator[int]:
    """The offers' numbers, best first, so that any prefix is a good choice.

    `novelty` has a factor for each feature, which shrinks as it is met. With `random_every` n, every nth
    choice is simply the first offer left, so give them shuffled.
    """

    def gain(i: int) -> float:
        return float(offers[i].worth @ novelty[offers[i].features])

    # A gain can only fall, so the heap holds upper bounds, and only its top needs to be worked out anew.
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
        novelty[offers[chosen].features] *= DECAY
        yield chosen
