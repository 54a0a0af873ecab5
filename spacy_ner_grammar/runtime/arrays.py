"""What passes between the stages. The fields are NumPy arrays outside a network, and tensors inside.

A unit is a token or, in Chinese, a character. Unless a field says otherwise it has one row a unit, with
the sequences laid end to end. A field that a model does not use is None."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

Array = TypeVar("Array")
Value = TypeVar("Value")


class computed_once(Generic[Value]):
    """A property that is computed on first use and then kept.

    On Python 3.11, `functools.cached_property` holds one lock for all instances. A process that is forked
    while another thread holds it would wait for ever. This takes no lock.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class Arrays:
    """A record whose fields are arrays, or None where a model does not use them."""

    def named(self) -> dict[str, Any]:
        """The fields that are in use."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def map(self, function: Callable[[Any], Any]) -> Any:
        """A copy with the function applied to each array."""
        return type(self)(
            **{
                name: value.map(function) if isinstance(value, Arrays) else function(value)
                for name, value in self.named().items()
            }
        )


@dataclass
class Words(Arrays, Generic[Array]):
    """The features that depend on a word alone, with one row a word."""

    vectors: Array | None = None
    """(n_words, vector_width), pretrained."""
    attributes: Array | None = None
    """(n_words, n_attributes, 2), rows of a hashed table."""
    spelling: Array | None = None
    """(n_words, length, 2), rows of a hashed table; or (n_words, length, vector_width), pretrained."""
    spelled: Array | None = None
    """(n_words, length), true where `spelling` has a character."""
    pieces: Array | None = None
    """(n_words, 3 * piece_width), from a transformer's table of word pieces."""


@dataclass
class Batch(Arrays, Generic[Array]):
    """A network's input."""

    mask: Array
    """(n_sequences, max_length), true where a sequence has a unit."""
    slots: Array
    """Each unit's place in `mask`, counted row by row."""

    words: Words[Array] | None = None
    """In training, the batch's distinct words."""
    word: Array | None = None
    """In training, each unit's row in `words`."""
    projected: Array | None = None
    """In prediction, in place of the words: what each adds to the network's input, from a cache."""

    line_breaks: Array | None = None
    """True after a line break or a tab."""
    encoded: Array | None = None
    """(n_units, encoded_width), from a transformer or another spaCy encoder."""

    lemma_stamp: Array | None = None
    """True where the lemma equals the form."""
    pos: Array | None = None
    dep: Array | None = None
    """(n_units, 2), rows of a hashed table of dependency labels."""
    head: Array | None = None
    """The row of each unit's head; its own, if that is not in its sequence."""
    subtrees: Array | None = None
    """(n_units, 2), the first and last row of each unit's subtree. For punctuation the first is the later."""

    match_vectors: Array | None = None
    """(n_matches, vector_width), for each word of the lexicon that occurs in the text."""
    match_kinds: Array | None = None
    """(n_matches,), for its length and frequency."""
    match_places: Array | None = None
    """(n_places, 2), for each character of each match: the match, and 3 * unit + role. The role is 0 for the
    word's first character, 2 for its last, and 1 between."""


@dataclass
class Scores(Arrays, Generic[Array]):
    """A network's output."""

    emissions: Array | None = None
    """(n_units, n_tags), for a CRF."""
    starts: Array | None = None
    """The logit that an entity starts here."""
    ends: Array | None = None
    types: Array | None = None
    """(n_units, max_width, n_labels). [i, w] has the probabilities of an entity from unit i - w to unit i."""
    labels: Array | None = None
    """Where decoding has kept only each cell's likeliest label in `types`, which label that is."""
    links: Array | None = None
    """(n_units, max_step). [i, s] is the probability that unit i + s + 1 follows unit i in an entity."""


Narrow = Callable[[Scores[np.ndarray]], Scores[np.ndarray]]
"""Keeps only what decoding needs of a batch's scores, before those of all the batches are joined."""


@dataclass
class Targets(Arrays, Generic[Array]):
    """The gold that a network's loss is taken against."""

    allowed: Array | None = None
    """(n_units, n_tags), the tags that agree with the gold."""
    starts: Array | None = None
    ends: Array | None = None
    known: Array | None = None
    """True where the gold says whether an entity starts or ends."""
    types: Array | None = None
    """With `links`, the classes of the grid's cells, as `encode_entities` gives them."""
    links: Array | None = None
    words: Array | None = None
    """A hash of each word in lower case."""


# Odd multipliers for multiply-shift hashing. Saved weights depend on them, and on the sizes below.
_MULTIPLIERS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])
N_LETTER_ROWS = 1024
N_CHARACTER_ROWS = 8192
N_DEPENDENCY_ROWS = 512


def hash_rows(keys: np.ndarray, n_rows: int) -> np.ndarray:
    """Hash each key to two rows of a table, so that there is no vocabulary to store or outgrow.

    keys: (...,) of int64. The result is (..., 2).
    """
    return (keys[..., None] * _MULTIPLIERS >> 32) % n_rows
