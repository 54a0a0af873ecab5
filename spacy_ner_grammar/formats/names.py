"""Placing entities that a file gives only by name, as language models do."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from .document import Document, Mention, Range
from .source import Source, show


@dataclass
class _Node:
    """A trie of names, by character."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    name: str | None = None

    def follow(self, characters: str) -> "_Node | None":
        node = self
        for character in characters:
            if character not in node.children:
                return None
            node = node.children[character]
        return node


def _occurrences(
    names: Sequence[str], text: str, tokens: Sequence[Range], *, any_case: bool
) -> list[tuple[range, str]]:
    """Each run of whole tokens that spells a name. Any whitespace in the text counts as one space."""

    def spell(word: str) -> str:
        return unicodedata.normalize("NFD", word.casefold() if any_case else word)

    root = _Node()
    for name in names:
        end = root
        for character in spell(name):
            end = end.children.setdefault(character, _Node())
        end.name = name
    words = [spell(text[start:end]) for start, end in tokens]
    found = []
    for first in range(len(tokens)):
        node, last = root.follow(words[first]), first
        while node is not None:
            if node.name is not None:
                found.append((range(first, last + 1), node.name))
            last += 1
            if last == len(tokens):
                break
            space = " " if tokens[last - 1][1] < tokens[last][0] else ""
            node = node.follow(space + words[last])
    return found


def place_names(document: Document, tokens: Sequence[Range], source: Source) -> None:
    """Mark every whole-token occurrence of the document's names, the longest first and without overlap."""
    text, line = document.text, document.line
    labels: dict[str, set[str]] = {}
    for name, label in document.names:
        labels.setdefault(" ".join(name.split()), set()).add(label.strip())
    found = _occurrences(list(labels), text, tokens, any_case=False)
    exact = {name for _, name in found}
    if missing := [name for name in labels if name not in exact]:
        found += _occurrences(missing, text, tokens, any_case=True)

    taken = {at for mention in document.mentions for pair in mention.fragments for at in range(*pair)}
    marked = set()
    for run, name in sorted(found, key=lambda item: -len(item[1])):
        start, end = tokens[run[0]][0], tokens[run[-1]][1]
        if taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            marked.add(name)
            if len(labels[name]) > 1:
                document.unknown.append((start, end))
            else:
                document.mentions.append(Mention(((start, end),), min(labels[name]), line))
    document.mentions.sort(key=Mention.order)

    present = {name for _, name in found}
    for name in labels:
        if name not in present:
            source.repair("dropped a name that is not in the text as whole tokens", line, show(name))
        elif name not in marked:
            source.leave_out("a name that only overlaps other entities", line, show(name))
        elif len(labels[name]) > 1:
            source.repair("marked a name as unknown, as it has several labels", line, show(name))
        elif name not in exact:
            source.repair("matched a name in another letter case", line, show(name))
