"""Docs as a network sees them: one run of units, cut into windows.

A unit is a token or, in Chinese, a character. Training, evaluation and prediction all read the same windows.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, IDX, IS_ALPHA, IS_SPACE, LENGTH, ORTH, SENT_START
from spacy.tokens import Doc

from .arrays import Scores, computed_once

BEGIN = 3
"""The ENT_IOB of an entity's first token, and of a blocked one."""
LINE_BREAKS = "\t\n\v\f\r\x85\u2028\u2029"
INVISIBLE = (
    "\xad\u034f\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
)
"""The characters that only steer typesetting, such as soft hyphens, zero-width spaces and direction marks."""
_JOINERS = "\u200c\u200d"
# Joiners are part of the spelling in the Arabic and Indic scripts, and in emoji.
_TAKES_JOINERS = "\u0600-\u1cff\u2190-\u2bff\ua800-\uabff\ufb50-\ufefc\U00010000-\U0010ffff"
_UNSEEN = re.compile(f"[{INVISIBLE}{_JOINERS}](?<![{_TAKES_JOINERS}][{_JOINERS}])")
_ATTRIBUTES = [IDX, LENGTH, IS_ALPHA, IS_SPACE, SENT_START, ENT_IOB, ORTH]


def visible(text: str) -> str:
    """The text without its invisible characters."""
    return text if text.isascii() else _UNSEEN.sub("", text)


def _invisible_edges(word: str) -> tuple[int, int]:
    """How many invisible characters the word begins with, and how many it ends with."""
    end = len(word.rstrip(INVISIBLE + _JOINERS))
    if end < len(word) and not _UNSEEN.match(word, end):
        end += 1
    return len(word) - len(word.lstrip(INVISIBLE + _JOINERS)), len(word) - end


def code_points(text: str) -> np.ndarray:
    """The text's characters as numbers."""
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


def _firsts(lengths: list[int]) -> np.ndarray:
    """Where each of several runs begins when they lie end to end, and last, where they all end."""
    return np.array(list(accumulate(lengths, initial=0)))


class Units:
    """The units of several Docs, end to end.

    Whitespace and invisible characters are left out, so no entity starts or ends with any. `has_invisible`
    says whether the Docs had invisible characters.

    A unit's index counts through all the Docs, and `firsts` has each Doc's first. `starts` and `ends` are
    offsets in the unit's own Doc. `tokens` is the unit's token, again counted through all the Docs.
    `attributes` are further token attributes for `column` to give.
    """

    def __init__(self, docs: Sequence[Doc], *, characters: bool, attributes: Sequence[int] = ()) -> None:
        self.docs = docs
        self.characters = characters
        names = [*_ATTRIBUTES, *attributes]
        table = np.concatenate([doc.to_array(names) for doc in docs]).view(np.int64)
        self._columns = dict(zip(names, table.T, strict=True))
        self.first_tokens = _firsts([len(doc) for doc in docs])
        if characters:
            self._find_characters()
        else:
            self._find_tokens()

    def _with_invisible(self) -> dict[int, str]:
        """The words that have an invisible character, by their hashes. No alphabetic word has one."""
        keys = set(self._columns[ORTH][self._columns[IS_ALPHA] == 0].view(np.uint64).tolist())
        strings = self.docs[0].vocab.strings
        if not _UNSEEN.search(" ".join(map(strings.__getitem__, keys))):
            return {}
        return {key: strings[key] for key in keys if _UNSEEN.search(strings[key])}

    def _find_tokens(self) -> None:
        is_unit = self._columns[IS_SPACE] == 0
        starts, ends = self._columns[IDX], self._columns[IDX] + self._columns[LENGTH]
        words = self._with_invisible()
        self.has_invisible = bool(words)
        if words:
            keys = self._columns[ORTH].view(np.uint64)
            tokens = np.isin(keys, np.array(list(words), dtype=np.uint64)).nonzero()[0]
            margins = np.zeros((len(keys), 2), dtype=np.int64)
            margins[tokens] = [_invisible_edges(words[key]) for key in keys[tokens].tolist()]
            starts, ends = starts + margins[:, 0], ends - margins[:, 1]
            is_unit &= starts < ends
        self.tokens = is_unit.nonzero()[0]
        self.firsts = self.tokens.searchsorted(self.first_tokens)
        self.starts, self.ends = starts[self.tokens], ends[self.tokens]

    def _token_texts(self) -> Iterator[str]:
        """Several times faster than `doc.text`, which makes an object of each token."""
        keys = self._columns[ORTH].view(np.uint64).tolist()
        for doc, (first, stop) in zip(self.docs, pairwise(self.first_tokens.tolist()), strict=True):
            yield "".join(map(doc.vocab.strings.__getitem__, keys[first:stop]))

    def _find_characters(self) -> None:
        # The tokens end to end, without the single spaces that follow them.
        texts = list(self._token_texts())
        self._text = code_points("".join(texts))
        is_unit = ~np.strings.isspace(self._text.view("U1"))
        self.has_invisible = any(map(_UNSEEN.search, texts))
        if self.has_invisible:
            for first, text in zip(accumulate(map(len, texts), initial=0), texts, strict=False):
                is_unit[[first + match.start() for match in _UNSEEN.finditer(text)]] = False
        self._places = is_unit.nonzero()[0]
        self.code_points = self._text[self._places]
        lengths = self._columns[LENGTH]
        self.tokens = np.arange(len(lengths)).repeat(lengths)[self._places]
        self.firsts = self.tokens.searchsorted(self.first_tokens)
        token_places = lengths.cumsum() - lengths
        self.starts = self._places + (self._columns[IDX] - token_places)[self.tokens]
        self.ends = self.starts + 1

    def __len__(self) -> int:
        return len(self.tokens)

    @computed_once
    def texts(self) -> list[str]:
        """Each Doc's text."""
        return [doc.text for doc in self.docs]

    def column(self, attribute: int, units: np.ndarray | None = None) -> np.ndarray:
        """A token attribute of these units, or of all, as int64."""
        return self._columns[attribute][self.tokens if units is None else self.tokens[units]]

    def of_doc(self, doc: int) -> range:
        """The units of the Doc with this index."""
        return range(self.firsts[doc], self.firsts[doc + 1])

    def doc_of(self, units: np.ndarray) -> np.ndarray:
        """The index of each unit's Doc."""
        return self.firsts.searchsorted(units, side="right") - 1

    def docs_with_entities(self) -> list[int]:
        """The Docs that came with an entity or a blocked token."""
        tokens = (self._columns[ENT_IOB] == BEGIN).nonzero()[0]
        if not len(tokens):
            return []
        return sorted(set((self.first_tokens.searchsorted(tokens, side="right") - 1).tolist()))

    @computed_once
    def line_breaks(self) -> np.ndarray:
        """True for a unit that a line break or a tab parts from the one before it."""
        if len(self) == (len(self._text) if self.characters else len(self._columns[ORTH])):
            return np.zeros(len(self), dtype=bool)
        if self.characters:
            places = np.isin(self._text, code_points(LINE_BREAKS)).nonzero()[0]
            following = self._places.searchsorted(places)
        else:
            strings = self.docs[0].vocab.strings
            spaces = self._columns[IS_SPACE].nonzero()[0]
            keys = self._columns[ORTH][spaces].view(np.uint64).tolist()
            breaking = {key: not set(strings[key]).isdisjoint(LINE_BREAKS) for key in set(keys)}
            following = self.tokens.searchsorted(spaces[[breaking[key] for key in keys]])
        marks = np.zeros(len(self) + 1, dtype=bool)
        marks[following] = True
        marks[self.firsts] = False
        return marks[:-1]

    @computed_once
    def _sentence_edges(self) -> np.ndarray:
        edges = np.zeros(len(self) + 1, dtype=bool)
        edges[self.firsts] = True
        edges[self.tokens.searchsorted((self._columns[SENT_START] == 1).nonzero()[0])] = True
        return edges

    def sentence_edges(self) -> np.ndarray:
        """The first unit of each marked sentence, and last, the number of units."""
        return self._sentence_edges.nonzero()[0]

    def keep_together(self, units: range) -> None:
        """Ignore the sentence marks among these units."""
        self._sentence_edges[units.start + 1 : units.stop] = False

    @computed_once
    def _offsets(self) -> tuple[list[int], list[int]]:
        return self.starts.tolist(), self.ends.tolist()

    def touching(self, doc: int, start: int, end: int) -> range:
        """The units that overlap these characters of a Doc."""
        starts, ends = self._offsets
        low, high = self.firsts[doc], self.firsts[doc + 1]
        return range(bisect_left(ends, start + 1, low, high), bisect_left(starts, end, low, high))

    def exactly(self, doc: int, start: int, end: int) -> range | None:
        """The units that make up these characters of a Doc, or None if an edge falls inside a unit."""
        found = self.touching(doc, start, end)
        starts, ends = self._offsets
        return found if found and starts[found[0]] >= start and ends[found[-1]] <= end else None


class Window(NamedTuple):
    """The network reads the units `read`, and its scores are used for `keep`."""

    read: range
    keep: range


def tile(items: range, longest: int, context: int) -> Iterator[Window]:
    """Overlapping windows of at most `longest` items.

    The kept parts tile the items, and have `context` more on either side, where there are any.
    """
    if len(items) <= longest:
        yield Window(items, items)
        return
    n_parts = ceil(len(items) / (longest - 2 * context))
    edges = [items.start + len(items) * i // n_parts for i in range(n_parts + 1)]
    for start, stop in pairwise(edges):
        read = range(max(items.start, start - context), min(items.stop, stop + context))
        yield Window(read, range(start, stop))


@dataclass(frozen=True)
class Windowing:
    """How long a model's windows and batches are."""

    whole_documents: bool
    """Whether a window runs across sentence marks."""
    longest: int
    """The most units in a window."""
    context: int
    """The units on either side of those that a window keeps."""
    batch_units: int
    """The most units, padding included, to give the network at once."""
    most_padding: int = 256
    """A further call of the network costs about as much as this many units."""

    def edges(self, units: Units) -> np.ndarray:
        """The places that no window and no entity crosses, from 0 to the number of units."""
        if not self.whole_documents:
            return units.sentence_edges()
        # An empty Doc begins where the next one does.
        return np.array(sorted(set(units.firsts.tolist())))

    def windows(self, units: Units) -> Iterator[Window]:
        """Windows whose kept parts cover every unit once."""
        for start, stop in pairwise(self.edges(units).tolist()):
            yield from tile(range(start, stop), self.longest, self.context)

    def batches(self, units: Units) -> Iterator[list[Window]]:
        """Batches of windows of like length."""
        batch: list[Window] = []
        n_units = 0
        for window in sorted(self.windows(units), key=lambda window: len(window.read)):
            length = len(window.read)
            padding = len(batch) * length - n_units
            if batch and ((len(batch) + 1) * length > self.batch_units or padding > self.most_padding):
                yield batch
                batch, n_units = [], 0
            batch.append(window)
            n_units += length
        if batch:
            yield batch


def _runs(starts: list[int], lengths: list[int]) -> np.ndarray:
    """`lengths[i]` indices from `starts[i]`, for each i in turn."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0])
    shifts = [start - first for start, first in zip(starts, accumulate(lengths, initial=0), strict=False)]
    return np.arange(sum(lengths)) + np.array(shifts).repeat(lengths)


def read_units(windows: list[Window]) -> np.ndarray:
    """The units that the windows read, one window after another."""
    return _runs([window.read.start for window in windows], [len(window.read) for window in windows])


def _kept(windows: list[Window]) -> tuple[np.ndarray | slice, np.ndarray]:
    """Which of a batch's rows are kept, and their units."""
    if all(read == keep for read, keep in windows):
        return slice(None), read_units(windows)
    lengths = [len(window.keep) for window in windows]
    firsts = accumulate((len(window.read) for window in windows), initial=0)
    rows = [first + keep.start - read.start for (read, keep), first in zip(windows, firsts, strict=False)]
    return _runs(rows, lengths), _runs([window.keep.start for window in windows], lengths)


def score_in_windows(
    units: Units, windowing: Windowing, score: Callable[[list[Window]], Scores[np.ndarray]]
) -> Scores[np.ndarray]:
    """The scores of all the units, where `score` gives those of one batch."""
    gathered: dict[str, np.ndarray] = {}
    for windows in windowing.batches(units):
        scores = score(windows)
        if len(windows) == 1 and len(windows[0].keep) == len(units):
            return scores
        rows, kept_units = _kept(windows)
        for name, array in scores.named().items():
            if name not in gathered:
                gathered[name] = np.empty((len(units), *array.shape[1:]), array.dtype)
            gathered[name][kept_units] = array[rows]
    return Scores(**gathered)
