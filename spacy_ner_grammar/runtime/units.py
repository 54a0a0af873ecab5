"""Docs as a network sees them: one run of units, which are tokens or characters, without whitespace."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from spacy.attrs import ENT_IOB, IDX, IS_SPACE, LENGTH, ORTH, SENT_START
from spacy.tokens import Doc

BEGIN = 3
"""The ENT_IOB of an entity's first token, and of a blocked one."""
LINE_BREAKS = "\t\n\v\f\r\x85\u2028\u2029"
_ATTRIBUTES = [IDX, LENGTH, IS_SPACE, SENT_START, ENT_IOB, ORTH]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


def _firsts(lengths: list[int]) -> np.ndarray:
    """Where each of several runs begins when they lie end to end, and last, where they all end."""
    return np.array(list(accumulate(lengths, initial=0)))


class Units:
    """The units of several Docs, end to end. Whitespace is left out, so no entity starts or ends with any.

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

    def _find_tokens(self) -> None:
        self.tokens = (self._columns[IS_SPACE] == 0).nonzero()[0]
        self.firsts = self.tokens.searchsorted(self.first_tokens)
        self.starts = self.column(IDX)
        self.ends = self.starts + self.column(LENGTH)

    def _token_texts(self) -> Iterator[str]:
        """Several times faster than `doc.text`, which makes an object of each token."""
        keys = self._columns[ORTH].view(np.uint64).tolist()
        for doc, (first, stop) in zip(self.docs, pairwise(self.first_tokens.tolist()), strict=True):
            yield "".join(map(doc.vocab.strings.__getitem__, keys[first:stop]))

    def _find_characters(self) -> None:
        # The tokens end to end, without the single spaces that follow them.
        self._text = code_points("".join(self._token_texts()))
        self._places = (~np.strings.isspace(self._text.view("U1"))).nonzero()[0]
        self.code_points = self._text[self._places]
        lengths = self._columns[LENGTH]
        self.tokens = np.arange(len(lengths)).repeat(lengths)[self._places]
        self.firsts = self.tokens.searchsorted(self.first_tokens)
        token_places = lengths.cumsum() - lengths
        self.starts = self._places + (self._columns[IDX] - token_places)[self.tokens]
        self.ends = self.starts + 1

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def texts(self) -> list[str]:
        return [doc.text for doc in self.docs]

    def column(self, attribute: int, units: np.ndarray | None = None) -> np.ndarray:
        """A token attribute of these units, or of all, as int64."""
        return self._columns[attribute][self.tokens if units is None else self.tokens[units]]

    def of_doc(self, doc: int) -> range:
        return range(self.firsts[doc], self.firsts[doc + 1])

    def doc_of(self, units: np.ndarray) -> np.ndarray:
        return self.firsts.searchsorted(units, side="right") - 1

    def docs_with_entities(self) -> list[int]:
        """The Docs that came with an entity or a blocked token."""
        tokens = (self._columns[ENT_IOB] == BEGIN).nonzero()[0]
        if not len(tokens):
            return []
        return sorted(set((self.first_tokens.searchsorted(tokens, side="right") - 1).tolist()))

    @cached_property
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

    @cached_property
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

    @cached_property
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
