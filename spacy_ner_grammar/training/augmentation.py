"""Data augmentation: a labelled text with other names, with noise, or as a list of names."""

import random
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import accumulate

import numpy as np
from spacy.attrs import DEP, ENT_IOB, ENT_TYPE, HEAD, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example
from spacy.util import registry

from ..errors import InputError
from ..formats.noise import CHANGES, LIST_SEPARATORS, Changed, name_list
from ..formats.splitting import MARKED_LABELS
from ..runtime.entities import Entity, output_key, read_entities
from .silver_labels import Labelled, hard_example

_SURE, _UNLIKELY = 0.9, 0.1
_MOST_NAMES = 100_000
_LIST_LENGTHS = 2, 10
_HEADING_WORD = re.compile(r"[^\W\d_]{4,12}")


@dataclass(frozen=True)
class NoiseShares:
    """The share of the texts that get each change."""

    lower_case: float = 0.08
    capitals: float = 0.04
    decomposed: float = 0.01
    rewrapped: float = 0.05
    lists: float = 0.02

    def __post_init__(self) -> None:
        shares = asdict(self)
        if min(shares.values()) < 0 or sum(shares.values()) > 1 + 1e-9:
            raise InputError(f"the shares of noisy text are {shares}, but must be from 0 to 1, together too")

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
            candidates[entity.shifted(shifts[bisect_right(ends, entity.start) - 1])] = probability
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


def add_noise(labelled: Labelled, change: str, pool: NamePool, rng: random.Random) -> Labelled:
    """The text after a change that `NoiseShares` names, labelled from the clean original."""
    if change == "lists":
        return list_of_names(labelled, pool, rng) if pool else labelled
    changed = CHANGES[change](labelled.text, rng)
    return Labelled(changed.text, {changed.follow(entity): p for entity, p in labelled.candidates.items()})


_INSIDE, _OUTSIDE = 1, 2
_FEWEST_NAMES = 5


def _changed_tokens(doc: Doc, changed: Changed) -> tuple[list[str], list[bool], list[int]]:
    """The words and spaces of the changed text, and for each old token how many whitespace tokens follow."""
    words, spaces, n_added = [], [], []
    for token in doc:
        end = token.idx + len(token)
        start, word_end = changed.offsets[token.idx], changed.offsets[end]
        gap = changed.text[word_end : changed.offsets[end + len(token.whitespace_)]]
        words.append(changed.text[start:word_end])
        spaces.append(gap.startswith(" "))
        extra = gap.removeprefix(" ")
        n_added.append(len(extra[:1]))
        if extra:
            words.append(extra)
            spaces.append(False)
    return words, spaces, n_added


def _copy_annotation(doc: Doc, copy: Doc, places: list[int]) -> None:
    """Old token i is now at `places[i]`. New whitespace hangs from the token before it."""
    parsed = doc.has_annotation("DEP")
    attributes = [ENT_IOB, ENT_TYPE, LEMMA, POS, TAG, MORPH, *([DEP, HEAD] if parsed else [SENT_START])]
    old = doc.to_array(attributes).view(np.int64)
    if parsed:
        old[:, -1] = [places[token.head.i] - places[token.i] for token in doc]
    rows = np.repeat(old, np.diff(places), axis=0)
    for i in sorted(set(range(len(copy))) - set(places)):
        is_inside = i + 1 < len(copy) and rows[i + 1, 0] == _INSIDE
        if rows[i, 0]:
            rows[i, :2] = rows[i + 1, :2] if is_inside else (_OUTSIDE, 0)
        rows[i, -1] = -1 if parsed else 0
    copy.from_array(attributes, rows.view(np.uint64))  # type: ignore[arg-type]


def changed_reference(doc: Doc, changed: Changed) -> Doc:
    """A gold Doc with the changed text, and with all its entities, unknown tokens and grammar."""
    words, spaces, n_added = _changed_tokens(doc, changed)
    copy = Doc(doc.vocab, words, spaces, user_data=dict(doc.user_data))
    places = list(accumulate((1 + n for n in n_added), initial=0))
    _copy_annotation(doc, copy, places)
    for key, group in doc.spans.items():
        spans = [
            Span(copy, places[span.start], places[span.end - 1] + 1, span.label, span_id=span.id)
            for span in group
        ]
        attrs = {"scores": group.attrs["scores"]} if "scores" in group.attrs else {}
        copy.spans[key] = SpanGroup(copy, name=key, spans=spans, attrs=attrs)
    return copy


def as_labelled(reference: Doc, spans_key: str | None) -> Labelled | None:
    """A gold Doc's text with its entities as certain, or None if some of its tokens are unknown."""
    if not reference.has_annotation("ENT_IOB", require_complete=True):
        return None
    return Labelled(reference.text, dict.fromkeys(read_entities(reference, spans_key), 1.0))


def swappable(reference: Doc, spans_key: str | None) -> Labelled | None:
    """A gold Doc's text and entities, if it has some, is wholly labelled, and is no copy in another case."""
    labelled = None if MARKED_LABELS in reference.user_data else as_labelled(reference, spans_key)
    if not labelled or not labelled.candidates or labelled.text.islower() or labelled.text.isupper():
        return None
    return labelled


def swap_examples(
    nlp: Language, examples: list[Example], share: float, rng: random.Random
) -> list[Example | None]:
    """For `share` of the gold examples, a copy with names from the others. None for the rest."""
    key, pool = output_key(nlp), NamePool()
    texts = [swappable(example.reference, key) for example in examples]
    for labelled in filter(None, texts):
        pool.add(labelled)
    return [
        hard_example(nlp, swap_names(labelled, pool, rng), key) if labelled and rng.random() < share else None
        for labelled in texts
    ]


@registry.augmenters("spacy_ner_grammar.untidy.v1")
def create_noise_augmenter(
    lower_case: float = NoiseShares.lower_case,
    capitals: float = NoiseShares.capitals,
    decomposed: float = NoiseShares.decomposed,
    rewrapped: float = NoiseShares.rewrapped,
    lists: float = NoiseShares.lists,
    seed: int = 0,
) -> Callable[[Language, Example], Iterator[Example]]:
    """Yield every example, and after some of them a noisy copy. Each argument is the share that get one.

    The copy is in `lower_case` or `capitals`, has `decomposed` accents, or is `rewrapped` with line breaks
    and double spaces. With `lists` it is a list of names from the examples so far.
    """
    shares = NoiseShares(lower_case, capitals, decomposed, rewrapped, lists)
    rng, pool = random.Random(seed), NamePool()

    def augment(nlp: Language, example: Example) -> Iterator[Example]:
        yield example
        reference, change, key = example.reference, shares.draw(rng), output_key(nlp)
        labelled = as_labelled(reference, key) if lists else None
        if labelled:
            pool.add(labelled)
        if change in CHANGES:
            changed = CHANGES[change](reference.text, rng)
            if changed.text != reference.text:
                yield Example(nlp.make_doc(changed.text), changed_reference(reference, changed))
        elif change and labelled and len(pool) >= _FEWEST_NAMES:
            yield hard_example(nlp, list_of_names(labelled, pool, rng), key)

    return augment
