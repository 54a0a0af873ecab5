"""Noisy text, as people type it, made from clean text so that its entities are still known."""

import random
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from ..runtime.entities import Entity

LIST_SEPARATORS = ("\n", "\t")
_SPACE_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")


class Changed(NamedTuple):
    """A changed text. `offsets[i]` is where the original's character i now starts; the last is its end."""

    text: str
    offsets: Sequence[int]

    def follow(self, entity: Entity) -> Entity:
        """The original's entity, where it lies in the changed text."""
        fragments = tuple((self.offsets[start], self.offsets[end]) for start, end in entity.fragments)
        return Entity(fragments, entity.label)


def _convert(text: str, convert: Callable[[str], str]) -> Changed:
    """`convert` turns each character into one or more, as capitals turn ß into SS."""
    converted = convert(text)
    if len(converted) == len(text):
        return Changed(converted, range(len(text) + 1))
    lengths = map(len, map(convert, text))
    return Changed(converted, list(accumulate(lengths, initial=0)))


def lower_case(text: str) -> Changed:
    """All in lower case."""
    return _convert(text, str.lower)


def capitals(text: str) -> Changed:
    """All in capitals."""
    return _convert(text, str.upper)


def decomposed(text: str) -> Changed:
    """With each accent as a character of its own (NFD), as macOS and some PDFs give it."""
    return _convert(text, partial(unicodedata.normalize, "NFD"))


def rewrapped(text: str, rng: random.Random, share: float = 0.15) -> Changed:
    """With a `share` of the spaces between words, inside names too, as a line break or two spaces."""
    characters = list(text)
    for space in _SPACE_BETWEEN_WORDS.finditer(text):
        if rng.random() < share:
            characters[space.start()] = rng.choice(("\n", "\n", "  "))
    return Changed("".join(characters), list(accumulate(map(len, characters), initial=0)))


CHANGES: dict[str, Callable[[str, random.Random], Changed]] = {
    "lower_case": lambda text, rng: lower_case(text),
    "capitals": lambda text, rng: capitals(text),
    "decomposed": lambda text, rng: decomposed(text),
    "rewrapped": rewrapped,
}
"""Every change by name, all called alike."""


def name_list(
    names: Iterable[tuple[str, str]], separator: str = "\n", heading: str | None = None
) -> tuple[str, list[Entity]]:
    """A text of (name, label) pairs parted by `separator`, below any heading, and an entity for each."""
    text = f"{heading}\n" if heading else ""
    entities: list[Entity] = []
    for name, label in names:
        if entities:
            text += separator
        entities.append(Entity(((len(text), len(text) + len(name)),), label))
        text += name
    return text, entities
