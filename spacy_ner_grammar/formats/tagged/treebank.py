"""The grammar of a CoNLL-U sentence, moved from its words to the tokens of its text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..document import Grammar
from ..source import Source, show

_UPOS = re.compile("ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X|SPACE|")
_FEATURES = re.compile(r"([^=|]+=[^=|]+(\|[^=|]+=[^=|]+)*)?")


class Word(NamedTuple):
    """A line of a sentence. `first` and `last` differ for a multiword token."""

    first: int
    last: int
    line: int
    cells: list[str]
    tags: list[str]
    space: bool

    @property
    def form(self) -> str:
        return self.cells[1]

    def value(self, column: int) -> str:
        return "" if self.cells[column] == "_" else self.cells[column].strip()


def _depths(heads: Sequence[int]) -> list[int] | None:
    """Each word's distance from the root, or None if the heads form a cycle. Word 0 is the root."""
    children: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads[1:], 1):
        children[head].append(word)
    depths, reached = [0] * len(heads), [0]
    for word in reached:
        for child in children[word]:
            depths[child] = depths[word] + 1
            reached.append(child)
    return depths if len(reached) == len(heads) else None


def _tree(words: Sequence[Word], source: Source) -> tuple[list[int], list[int]] | None:
    values = [word.value(6) for word in words]
    if not any(values) or not any(word.value(7) for word in words):
        return None
    if all(value.isdecimal() and len(value) < 10 and int(value) <= len(words) for value in values):
        heads = [0, *map(int, values)]
        if depths := _depths(heads):
            return heads, depths
    source.repair("dropped the dependencies of a sentence whose heads do not form a tree", words[0].line)
    return None


def token_grammar(tokens: Sequence[Sequence[Word]], source: Source) -> list[Grammar]:
    """A token of several words takes the grammar of the one nearest the root."""
    tree = _tree([word for words in tokens for word in words], source)
    token_of = {word.first: i for i, words in enumerate(tokens) for word in words}
    result = []
    for i, words in enumerate(tokens):
        word = min(words, key=lambda word: tree[1][word.first]) if tree else words[0]
        pos, morph = word.value(3).upper(), word.value(5)
        if not _UPOS.fullmatch(pos):
            source.repair("dropped a part of speech that is not a universal one", word.line, show(pos))
            pos = ""
        if not _FEATURES.fullmatch(morph):
            source.repair("dropped features that are not Name=Value pairs", word.line, show(morph))
            morph = ""
        distance, dep = 0, ""
        if tree:
            head = tree[0][word.first]
            distance, dep = (token_of[head] - i, word.value(7) or "dep") if head else (0, "ROOT")
        result.append(Grammar(word.value(2), pos, word.value(4), morph, distance, dep))
    return result
