"""The gazetteer: a list of names, whose matches in a text count as evidence for their labels.

A name is kept as a 64-bit hash of its characters without whitespace. So a million take 10 MB and no time to
load, and they match any tokenizer's units. A name may have an id, which goes to `span.kb_id_`.
"""

import io
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.strings import hash_string  # type: ignore[attr-defined]

from ..errors import InputError
from .decoding.crf import TagScheme
from .units import Units, code_points, visible

LONGEST_NAME = 500
"""In characters."""
DEFAULT_WEIGHT = 6.0
_BASE = 0x2545F4914F6CDD1D
_NAMES_AT_ONCE = 20_000
# Shorter names are too often one letter away from each other, as Iran and Iraq are.
_SHORTEST_FUZZY = 5
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("‘’‛ʼ´′＇", "'") | dict.fromkeys("“”„", '"') | dict.fromkeys("‐‑‒–—−﹣－", "-")
)


class Name(NamedTuple):
    """A listed name. With `any_case` it matches in any letter case. `id` is empty if it has none.

    With `fuzzy`, an entity that is one typing mistake away gets the id too.
    """

    text: str
    label: str
    any_case: bool = False
    id: str = ""
    fuzzy: bool = False


NameRow = Name | Sequence[str | int | None]
"""A name as a user gives it: a `Name`, (name, label) or (name, label, id)."""


class Matches(NamedTuple):
    """Runs of units that spell a name, one in each place of these arrays."""

    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray


class _Spelling(IntEnum):
    """The ways of spelling a name before it is hashed. Stored hashes depend on these numbers.

    New names are plain: they have one kind of apostrophe and hyphen, and no invisible characters. Names
    that version 0.1 stored are as they were typed.
    """

    TYPED = 0
    TYPED_ANY_CASE = 1
    PLAIN = 2
    PLAIN_ANY_CASE = 3

    def spell(self, texts: Iterable[str]) -> list[str]:
        if self >= _Spelling.PLAIN:
            texts = (text if text.isascii() else visible(text).translate(_TYPOGRAPHY) for text in texts)
        if self in (_Spelling.TYPED_ANY_CASE, _Spelling.PLAIN_ANY_CASE):
            texts = map(str.casefold, texts)
        return [unicodedata.normalize("NFD", "".join(text.split())) for text in texts]


def _powers(base: int, n: int) -> np.ndarray:
    return np.full(n + 1, base, dtype=np.uint64).cumprod()


class _Runs:
    """Strings laid end to end, with the hash and length of any run of them."""

    def __init__(self, strings: Iterable[str], spelling: _Spelling) -> None:
        spellings = spelling.spell(strings)
        letters = code_points("".join(spellings)) + np.uint32(1)
        self._edges = np.cumsum([0, *map(len, spellings)])
        sums = np.zeros(len(letters) + 1, dtype=np.uint64)
        (letters * _powers(_BASE, len(letters))[:-1]).cumsum(out=sums[1:])
        self._sums = sums[self._edges]
        # Multiplying by the base's inverse makes a hash the same wherever its run starts.
        self._shifts = _powers(pow(_BASE, -1, 1 << 64), len(letters))[self._edges]
        self._salt = np.uint64(_BASE * spelling)

    def hashes(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return ((self._sums[stops] - self._sums[starts]) * self._shifts[starts]) ^ self._salt

    def lengths(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return self._edges[stops] - self._edges[starts]


def _folded(texts: Sequence[str]) -> list[str]:
    """The texts without case, spacing and punctuation."""
    own = _Spelling.PLAIN.spell(texts)
    marks = {ord(each): None for each in set("".join(own)) if unicodedata.category(each).startswith("P")}
    return [text.casefold().translate(marks) or text for text in own]


class _NearNames:
    """Finds the names that are one edit from a text: a character added, dropped or changed, or two swapped.

    One edit leaves a name's first two characters or its last two as they are, so only those are compared.
    """

    def __init__(self, lines: str = "") -> None:
        self.lines = lines
        """A line for each name: its label's number and its folded spelling, with a space between."""
        self._by_end: dict[tuple[str, int, str], list[str]] = {}
        for label, name in map(str.split, lines.splitlines()):
            for end in f"{name[:2]} ", f" {name[-2:]}":
                self._by_end.setdefault((label, len(name), end), []).append(name)

    def extended(self, names: Sequence[Name], numbers: dict[str, int]) -> "_NearNames":
        pairs = zip(names, _folded([name.text for name in names]), strict=True)
        lines = [f"{numbers[name.label]} {text}\n" for name, text in pairs if len(text) >= _SHORTEST_FUZZY]
        return _NearNames(self.lines + "".join(lines)) if lines else self

    def find(self, text: str, label: int) -> list[str]:
        from rapidfuzz import distance, process

        (text,) = _folded([text])
        keys = product([str(label)], range(len(text) - 1, len(text) + 2), (f"{text[:2]} ", f" {text[-2:]}"))
        names = [name for key in keys for name in self._by_end.get(key, ())]
        found = process.extract(text, names, scorer=distance.OSA.distance, score_cutoff=1, limit=None)
        return [name for name, _, _ in found]


def _id_keys(texts: Sequence[str], labels: Sequence[int]) -> np.ndarray:
    """For each text and label, a key for its own spelling and one without case and punctuation: (2, n)."""
    keys = [
        [hash_string(f"{kind} {label} {text}") for text, label in zip(spelled, labels, strict=True)]
        for kind, spelled in (("own", _Spelling.PLAIN.spell(texts)), ("folded", _folded(texts)))
    ]
    return np.array(keys, dtype=np.uint64)


@dataclass(frozen=True)
class _Ids:
    """The ids of the names that have one. They lie end to end in UTF-8, so that a million load at once."""

    id_keys: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint64))
    """Sorted, from `_id_keys`."""
    id_places: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), dtype=np.uint32))
    """For each key, the start and stop of its id in `id_bytes`."""
    id_bytes: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint8))

    def extended(self, names: Sequence[Name], numbers: dict[str, int]) -> "_Ids":
        if not names:
            return self
        ids = [name.id.encode() for name in names]
        edges = np.cumsum([len(self.id_bytes), *map(len, ids)], dtype=np.uint32)
        places = np.stack([edges[:-1], edges[1:]], axis=1)
        new_keys = _id_keys([name.text for name in names], [numbers[name.label] for name in names])
        keys = np.concatenate([self.id_keys, *new_keys])
        order = keys.argsort(kind="stable")
        return _Ids(
            keys[order],
            np.concatenate([self.id_places, places, places])[order],
            np.concatenate([self.id_bytes, np.frombuffer(b"".join(ids), dtype=np.uint8)]),
        )

    def look_up(self, texts: Sequence[str], labels: Sequence[int]) -> list[str | None]:
        """For each text its id, "" if it has several, or None if it is not listed."""
        keys = _id_keys(texts, labels)
        lows, highs = self.id_keys.searchsorted(keys), self.id_keys.searchsorted(keys, side="right")
        is_listed = lows[0] < highs[0]
        low, high = (np.where(is_listed, own, folded).tolist() for own, folded in (lows, highs))
        return [
            self._only(self.id_places[first:stop]) if first < stop else None
            for first, stop in zip(low, high, strict=True)
        ]

    def _only(self, places: np.ndarray) -> str:
        """The id at these places, or "" unless they all have the same."""
        ids = (self.id_bytes[start:stop].tobytes() for start, stop in places)
        first = next(ids, b"")
        return first.decode() if all(other == first for other in ids) else ""


@dataclass(frozen=True)
class Gazetteer:
    """A list of names with their labels and ids. It never changes, so threads can share it."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint64))
    """Sorted. A name with two labels is there twice."""
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint16))
    """Indices among the component's labels."""
    has_length: np.ndarray = field(default_factory=lambda: np.zeros((len(_Spelling), 1), dtype=bool))
    """[spelling, n] is true if a name that is spelled in that way has n characters."""
    weight: float = DEFAULT_WEIGHT
    """What each unit of a match adds to the log-odds that it is an entity with that label."""
    ids: _Ids = field(default_factory=_Ids)
    near: _NearNames = field(default_factory=_NearNames)

    def __len__(self) -> int:
        return len(self.hashes)

    def extended(self, names: Sequence[Name], labels: Sequence[str]) -> "Gazetteer":
        """A list that has these names too. Their labels must be among `labels`."""
        numbers = {label: number for number, label in enumerate(labels)}
        hashes, numbered = [self.hashes], [self.labels]
        lengths = [set(row.nonzero()[0].tolist()) for row in self.has_length]
        for any_case, spelling in (False, _Spelling.PLAIN), (True, _Spelling.PLAIN_ANY_CASE):
            alike = [name for name in names if name.any_case == any_case]
            for first in range(0, len(alike), _NAMES_AT_ONCE):
                some = alike[first : first + _NAMES_AT_ONCE]
                runs, starts = _Runs((name.text for name in some), spelling), np.arange(len(some))
                hashes.append(runs.hashes(starts, starts + 1))
                numbered.append(np.array([numbers[name.label] for name in some], dtype=np.uint16))
                lengths[spelling].update(runs.lengths(starts, starts + 1).tolist())
        every_length = np.arange(max(set().union(*lengths), default=0) + 1)
        has_length = np.array([np.isin(every_length, list(found)) for found in lengths])
        longer = self._sorted(np.concatenate(hashes), np.concatenate(numbered), has_length)
        with_ids = [name for name in names if name.id]
        near = self.near.extended([name for name in with_ids if name.fuzzy], numbers)
        return replace(longer, ids=self.ids.extended(with_ids, numbers), near=near)

    def _sorted(self, hashes: np.ndarray, labels: np.ndarray, has_length: np.ndarray) -> "Gazetteer":
        order = np.lexsort((labels, hashes))
        hashes, labels = hashes[order], labels[order]
        is_new = np.ones(len(order), dtype=bool)
        is_new[1:] = (hashes[1:] != hashes[:-1]) | (labels[1:] != labels[:-1])
        return replace(self, hashes=hashes[is_new], labels=labels[is_new], has_length=has_length)

    def _possible(self, units: Units, words: list[str], spelling: _Spelling) -> Iterable[np.ndarray]:
        """For each width, the hashes, starts and stops of the runs that are as long as some name."""
        runs, has_length = _Runs(words, spelling), self.has_length[spelling]
        doc_stops = units.firsts[1:].repeat(np.diff(units.firsts))
        starts = np.arange(len(units))
        stops = starts + 1
        while len(starts):
            lengths = runs.lengths(starts, stops)
            short = lengths < len(has_length)
            fits = short & has_length.take(lengths, mode="clip")
            yield np.stack([runs.hashes(starts[fits], stops[fits]).view(np.int64), starts[fits], stops[fits]])
            grows = short & (stops < doc_stops[starts])
            starts, stops = starts[grows], stops[grows] + 1

    def find(self, units: Units) -> Matches:
        """Every match, overlapping ones included. There must be a name and a unit."""
        places = units.doc_of(np.arange(len(units))).tolist(), units.starts.tolist(), units.ends.tolist()
        words = [units.texts[doc][start:end] for doc, start, end in zip(*places, strict=True)]
        in_use = [spelling for spelling in _Spelling if self.has_length[spelling].any()]
        parts = [part for spelling in in_use for part in self._possible(units, words, spelling)]
        hashes, starts, stops = np.concatenate(parts, axis=1)
        lows = self.hashes.searchsorted(hashes.view(np.uint64))
        counts = self.hashes.searchsorted(hashes.view(np.uint64), side="right") - lows
        entries = np.arange(counts.sum()) + (lows - counts.cumsum() + counts).repeat(counts)
        return Matches(starts.repeat(counts), stops.repeat(counts), self.labels[entries].astype(np.int64))

    @property
    def has_ids(self) -> bool:
        """Whether any name has an id."""
        return len(self.ids.id_keys) > 0

    def ids_of(self, texts: Sequence[str], labels: Sequence[int]) -> list[str]:
        """For each text, the id of the name that has its label and its spelling, or "".

        Failing such a name, case and punctuation are ignored, and then one edit to a fuzzy name. Where that
        leaves several ids, none is given.
        """
        ids = self.ids.look_up(texts, labels)
        if not self.near.lines:
            return [id_ or "" for id_ in ids]
        return [
            self._near_id(text, label) if id_ is None else id_
            for id_, text, label in zip(ids, texts, labels, strict=True)
        ]

    def _near_id(self, text: str, label: int) -> str:
        names = self.near.find(text, label)
        ids = set(self.ids.look_up(names, [label] * len(names))) if names else set()
        return (ids.pop() or "") if len(ids) == 1 else ""

    def to_bytes(self) -> bytes:
        """The contents of names.npz."""
        arrays = vars(self) | vars(self.ids)
        del arrays["ids"]
        arrays["near"] = np.frombuffer(self.near.lines.encode(), dtype=np.uint8)
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **arrays)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Gazetteer":
        """Read names.npz. One from version 0.1 has no ids, and only the first two spellings."""
        with np.load(io.BytesIO(data)) as arrays:
            ids = _Ids(**{key: arrays[key] for key in arrays if key.startswith("id_")})
            has_length = arrays["has_length"]
            has_length = np.pad(has_length, [(0, len(_Spelling) - len(has_length)), (0, 0)])
            near = _NearNames(arrays["near"].tobytes().decode() if "near" in arrays else "")
            return cls(arrays["hashes"], arrays["labels"], has_length, float(arrays["weight"]), ids, near)


def _as_name(row: NameRow) -> Name:
    if isinstance(row, Name):
        return row
    if isinstance(row, str | Mapping) or not isinstance(row, Sized) or len(row) not in (2, 3):
        raise InputError(f"a name is given as (name, label) or (name, label, id), but got {row!r:.60}")
    text, label, id_ = (*row, None)[:3]
    # pandas gives NaN for an empty cell, and then holds the column's whole numbers as floats.
    if isinstance(id_, float):
        id_ = None if math.isnan(id_) else repr(float(id_)).removesuffix(".0")
    return Name(text, label, id="" if id_ is None else str(id_))  # type: ignore[arg-type]


def check_names(rows: Iterable[NameRow], labels: Sequence[str], component: str) -> list[Name]:
    """The rows as names, unless one is malformed or has a label that the component lacks."""
    names, known = [_as_name(row) for row in rows], set(labels)
    for text, label, *_ in names:
        if label not in known:
            raise InputError(f"{component} has no label {label!r} for {text!r}, only {tuple(labels)}")
        if not isinstance(text, str) or not 0 < len(visible(text).strip()) <= LONGEST_NAME:
            raise InputError(f"a name must have 1 to {LONGEST_NAME} characters, but got {text!r:.60}")
    return names


def add_names(nlp: Language, names: Iterable[NameRow], *, fuzzy: bool = False) -> None:
    """Add names to the gazetteer of the pipeline's last norg, bem_ner or tcaa, trained or exported.

    A cascade gives them to every stage. Each name is a `Name`, (name, label) or (name, label, id).
    """
    pipes = [pipe for _, pipe in nlp.components if hasattr(pipe, "add_names")]
    if not pipes:
        raise InputError("the pipeline has no norg, bem_ner or tcaa component to take the names")
    pipes[-1].add_names((_as_name(row)._replace(fuzzy=True) for row in names) if fuzzy else names)


# Beyond this, the odds overflow in single precision.
_MOST_LOG_ODDS = 80.0
# ONNX Runtime's sigmoid rounds a smaller probability towards 0, which no factor would raise.
_LEAST_LINK = 1e-6


def _units_of(matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Each unit of each match, and which match that is."""
    lengths = matches.stops - matches.starts
    match = np.arange(len(lengths)).repeat(lengths)
    return np.arange(len(match)) + (matches.stops - lengths.cumsum())[match], match


def favour_tags(emissions: np.ndarray, scheme: TagScheme, matches: Matches, weight: float) -> None:
    """Add `weight` to each unit's tag in a match. Matches that share a tag count once."""
    units, match = _units_of(matches)
    labels = matches.labels[match]
    is_first, is_last = units == matches.starts[match], units == matches.stops[match] - 1
    opening = np.where(is_last, scheme.single[labels], scheme.begin[labels])
    following = np.where(is_last, scheme.end[labels], scheme.middle[labels])
    emissions[units, np.where(is_first, opening, following)] += weight


def favour_cells(types: np.ndarray, links: np.ndarray, matches: Matches, weight: float) -> None:
    """Raise the log-odds of each match's label, and of its links, by `weight` for each of its units."""
    fits = matches.stops - matches.starts <= types.shape[1]
    matches = Matches(*(column[fits] for column in matches))
    lengths = matches.stops - matches.starts
    factors = np.exp(np.minimum(weight * lengths, _MOST_LOG_ODDS))

    cells = matches.stops - 1, lengths - 1
    nothing = (1 - types[cells].sum(axis=1)).clip(0)
    types[*cells, matches.labels] *= factors
    types[cells] /= (nothing + types[cells].sum(axis=1))[:, None]

    units, match = _units_of(matches)
    linked = units < matches.stops[match] - 1
    link_factors = np.ones(len(links))
    np.maximum.at(link_factors, units[linked], factors[match[linked]])
    links[units[linked], 0] = links[units[linked], 0].clip(_LEAST_LINK)
    raised = links[:, 0] * link_factors
    links[:, 0] = raised / (raised + (1 - links[:, 0]))
