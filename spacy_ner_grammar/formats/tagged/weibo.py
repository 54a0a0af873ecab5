"""Weibo NER: a column file whose tokens are a character and its position in the word, as in 科0."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..document import Document, group
from ..source import Source, show
from .columns import read_sentences
from .rows import read_rows
from .tags import is_tag

# The corpus has tokens of two replacement characters, where an emoji was lost.
_TOKEN = re.compile(r"(\ufffd+|.)([0-9]{1,4})")


def looks_like_weibo(source: Source) -> bool:
    """Whether nearly all the lines have a position, and the positions count up from 0."""
    tokens = [row.cells[0] for row in read_rows(source.sample) if any(map(is_tag, row.cells[1:]))]
    rows = [match for token in tokens if (match := _TOKEN.fullmatch(token))]
    positions = [int(row[2]) for row in rows]
    in_step = sum(after in (0, before + 1) for before, after in pairwise([-1, *positions]))
    return in_step >= 0.8 * len(tokens) and any(not row[1].isascii() for row in rows)


def parse_weibo(source: Source) -> Iterator[Document]:
    tagged = read_sentences(source)
    for sentence, cells in tagged:
        for i, word in enumerate(sentence.words):
            match = _TOKEN.fullmatch(word)
            if not match:
                raise source.error(
                    f"{show(word)} is not a character and its position, as in 科0. "
                    "If the file has plain tokens, give --format columns",
                    cells[i].line,
                )
            sentence.words[i] = match[1]
    return group((sentence for sentence, _ in tagged), spaced=False)
