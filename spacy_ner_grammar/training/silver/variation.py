"""Other versions of a labelled text: with other names, untidy, or as a list of names."""

import random
import re
from bisect import bisect_right
from dataclasses import asdict, dataclass

from ...errors import InputError
from ...formats.untidy import CHANGES, LIST_SEPARATORS, name_list
from ...runtime.entities import Entity
from .labelled import Labelled, shifted

_SURE, _UNLIKELY = 0.9, 0.1
_MOST_NAMES = 100_000
_LIST_LENGTHS = 2, 10
_HEADING_WORD = re.compile(r"[^\W\d_]{4,12}")


@dataclass(frozen=True)
class UntidyShares:
    """The share of the texts that get each change."""

    lower_case: float = 0.08
    capitals: float = 0.04
    decomposed: float = 0.01
    rewrapped: float = 0.05
    lists: float = 0.02

    def __post_init__(self) -> None:
        shares = asdict(self)
        if min(shares.values()) < 0 or sum(shares.values()) > 1 + 1e-9:
            raise InputError(f"the shares of untidy text are {shares}, but must be from 0 to 1, together too")

    def draw(self, rng: random.Random) -> str | None:
        """The name of a change, or None for none."""
        chance = rng.random()
        for name, share in vars(self).items():
            chance -= share
            if chance < 0:
                return name
        return None


def _overlap(first: Entity, second: Entity) -> bool:
    return first.start < second.end and second.start < first.end


def sure_names(labelled: Labelled) -> list[Entity]:
    """The entities that can be moved to another text: sure, contiguous, and with none nested."""
    likely = [entity for entity, probability in labelled.candidates.items() if probability > _UNLIKELY]
    return sorted(
        entity
        for entity in likely
        if labelled.candidates[entity] >= _SURE and len(entity.fragments) == 1
        if sum(_overlap(entity, other) for other in likely) == 1
    )


class NamePool:
    """The names seen under each label. A rare one is drawn as often as a common one: it has more to teach."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._names: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return len(self._seen)

    def add(self, labelled: Labelled) -> None:
        """Keep the text's sure names, up to a limit for each label."""
        for entity in sure_names(labelled):
            name = labelled.text[entity.start : entity.end]
            names = self._names.setdefault(entity.label, [])
            if (name, entity.label) not in self._seen and len(names) < _MOST_NAMES and name.isprintable():
                self._seen.add((name, entity.label))
                names.append(name)

    def draw(self, label: str, rng: random.Random) -> str | None:
        """A name with this label, if there is one."""
        names = self._names.get(label)
        return rng.choice(names) if names else None

    def draw_list(self, rng: random.Random) -> list[tuple[str, str]]:
        """A few (name, label) pairs, more often than not of one label."""
        weights = [len(names) for names in self._names.values()]
        labels = rng.choices(list(self._names), weights, k=rng.randint(*_LIST_LENGTHS))
        if rng.random() < 0.7:
            labels = labels[:1] * len(labels)
        return [(rng.choice(self._names[label]), label) for label in labels]


def swap_names(labelled: Labelled, pool: NamePool, rng: random.Random) -> Labelled:
    """The text with each sure name replaced by another of its label; a repeated name by the same one."""
    swapped = sure_names(labelled)
    replacements: dict[tuple[str, str], str] = {}
    text, candidates = "", {}
    ends, shifts = [0], [0]
    for entity in swapped:
        old = labelled.text[entity.start : entity.end]
        new = replacements.setdefault((old, entity.label), pool.draw(entity.label, rng) or old)
        text += labelled.text[ends[-1] : entity.start]
        candidates[Entity(((len(text), len(text) + len(new)),), entity.label)] = 1.0
        text += new
        ends.append(entity.end)
        shifts.append(len(text) - entity.end)
    for entity, probability in labelled.candidates.items():
        if not any(_overlap(entity, name) for name in swapped):
            candidates[shifted(entity, shifts[bisect_right(ends, entity.start) - 1])] = probability
    return Labelled(text + labelled.text[ends[-1] :], candidates)


def list_of_names(labelled: Labelled, pool: NamePool, rng: random.Random) -> Labelled:
    """Names from the pool, on lines or between tabs. Half of the lists have a word of the text as heading."""
    extents = labelled.likely_extents()
    words = [
        word.group()
        for word in _HEADING_WORD.finditer(labelled.text)
        if not any(start < word.end() and word.start() < end for start, end in extents)
    ]
    heading = None
    if words and rng.random() < 0.5:
        heading = rng.choice(words).capitalize() + rng.choice((":", ":", ""))
    text, entities = name_list(pool.draw_list(rng), rng.choice(LIST_SEPARATORS), heading)
    return Labelled(text, dict.fromkeys(entities, 1.0))


def make_untidy(labelled: Labelled, change: str, pool: NamePool, rng: random.Random) -> Labelled:
    """The text after a change that `UntidyShares` names, labelled from the clean original."""
    if change == "lists":
        return list_of_names(labelled, pool, rng) if pool else labelled
    changed = CHANGES[change](labelled.text, rng)
    return Labelled(changed.text, {changed.follow(entity): p for entity, p in labelled.candidates.items()})
