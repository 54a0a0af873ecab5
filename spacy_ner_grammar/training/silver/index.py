"""Where each sentence of a silver file lies, so that training reads the file in any order and holds none."""

import json
from array import array
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np

from ...errors import InputError
from ...formats.texts.passages import sentence_starts, split_words
from .labelled import Labelled, from_json
from .variation import NamePool


class Piece:
    """Characters `start` to `end` of the line at byte `offset`. A batcher needs only its length in words."""

    __slots__ = ("end", "n_words", "offset", "start")

    def __init__(self, offset: int, start: int, end: int, n_words: int) -> None:
        self.offset, self.start, self.end, self.n_words = offset, start, end, n_words

    def __len__(self) -> int:
        return self.n_words

    def read(self, stream: IO[bytes]) -> Labelled:
        """The text and its candidates, from the open silver file."""
        stream.seek(self.offset)
        return _parse(stream.readline()).part(self.start, self.end)


def _parse(line: bytes) -> Labelled:
    fields = json.loads(line)
    if not isinstance(fields, dict) or not isinstance(fields.get("text"), str):
        raise ValueError("the record has no text")
    return from_json(fields, fields["text"])


class SilverIndex:
    """32 bytes for each sentence of a plain JSONL file, and the names that the teacher found in it."""

    def __init__(self, path: Path) -> None:
        self.names = NamePool()
        self.labels: set[str] = set()
        rows, offset = array("q"), 0
        with path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    labelled = _parse(line) if line.strip() else Labelled("", {})
                except ValueError as error:
                    raise InputError(str(error), path, number) from None
                self.names.add(labelled)
                self.labels.update(entity.label for entity in labelled.candidates)
                starts = sentence_starts(labelled.text, labelled.likely_extents())
                for start, end in pairwise([*starts, len(labelled.text)]):
                    n_words = len(split_words(labelled.text[start:end]))
                    if n_words:
                        rows.extend((offset, start, end, n_words))
                offset += len(line)
        if not rows:
            raise InputError("the silver data holds no text", path)
        self._sentences = np.frombuffer(rows, dtype=np.int64).reshape(-1, 4)
        self.n_words = int(self._sentences[:, 3].sum())

    def shuffled(self, rng: np.random.Generator, sentence_share: float) -> Iterator[Piece]:
        """One pass over the text: `sentence_share` of the passages as lone sentences, and the rest whole."""
        offsets, starts, ends, lengths = self._sentences.T
        opens_passage = np.diff(offsets, prepend=-1) != 0
        passage_of = np.cumsum(opens_passage) - 1
        is_split = rng.random(passage_of[-1] + 1) < sentence_share
        firsts = np.flatnonzero(opens_passage | is_split[passage_of])
        lasts = np.append(firsts[1:], len(offsets)) - 1
        pieces = np.stack([offsets[firsts], starts[firsts], ends[lasts], np.add.reduceat(lengths, firsts)], 1)
        for i in rng.permutation(len(pieces)):
            yield Piece(*pieces[i].tolist())
