"""Placing entities in their text: by offsets, which tools count in different units, or by name alone."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from .document import Document, Mention, Range
from .source import Source, show

UNITS = ("codepoints", "utf16")
# A spreadsheet or a data frame may save 12 as 12.0 or 1.2E+01.
_NUMBER = re.compile(r"\s*\d{1,15}(\.\d{1,15})?(E\+\d\d)?\s*")
_ASTRAL = "[\U00010000-\U0010ffff]"


class Quoted(NamedTuple):
    """An entity in the file's own units, with its text if the file repeats it."""

    mention: Mention
    quote: str | None = None


class Unplaced(NamedTuple):
    """A document, and its entities in the file's units. `either_unit` marks tools that use both."""

    document: Document
    spans: list[Quoted]
    either_unit: bool = False


def offset(value: Any, line: int, source: Source) -> int:
    """The whole number that a field holds, as a number or as text."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise source.error(f"the offset {show(value)} is not a whole number", line)


def converter(text: str, unit: str) -> Callable[[int], int]:
    """A function from the file's offsets to code points. It gives -1 inside a character."""
    if unit == "codepoints":
        return lambda at: at
    if unit == "lf":  # Each \r\n counted as one.
        ends = [match.start() - i for i, match in enumerate(re.finditer("\r\n", text))]
        return lambda at: at + bisect_left(ends, at)
    if unit == "nfc":  # Each letter and its decomposed accents counted as one.
        letters = [i for i, character in enumerate(text) if not "\u0300" <= character <= "\u036f"]
        places = dict(enumerate([*letters, len(text)]))
        return lambda at: places.get(at, -1)
    if unit == "utf8":
        edges = [0, *accumulate(len(character.encode(errors="replace")) for character in text)]
        places = {edge: i for i, edge in enumerate(edges)}
        return lambda at: places.get(at, -1)
    pattern = {"utf16": _ASTRAL, "crlf": "(?<!\r)\n", "bom": "^"}[unit]
    wide = [match.start() + i for i, match in enumerate(re.finditer(pattern, text))]

    def convert(at: int) -> int:
        before = bisect_left(wide, at)
        return -1 if unit == "utf16" and before and wide[before - 1] == at - 1 else at - before

    return convert


def _convert(item: Unplaced, unit: str, extra: int = 0) -> list[Mention]:
    convert = converter(item.document.text, unit)
    return [
        mention._replace(fragments=tuple((convert(a), convert(b + extra)) for a, b in mention.fragments))
        for mention, _ in item.spans
    ]


def _letters(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))


def first_fault(item: Unplaced, mentions: list[Mention]) -> tuple[str, int] | None:
    """The message and line for the first entity that is outside the text or differs from its quotation."""
    text = item.document.text
    for mention, (original, quote) in zip(mentions, item.spans, strict=True):
        where = " and ".join(f"{start} to {end}" for start, end in original.fragments[:5])
        if not all(0 <= start <= end <= len(text) for start, end in mention.fragments):
            return f"the entity at {where} does not fit a text of {len(text)} characters", mention.line
        if quote is not None:
            found = " ".join(text[start:end] for start, end in mention.fragments)
            # Label Studio writes a line break in a quotation as a backslash and an n.
            if _letters(found) not in (_letters(quote), _letters(quote.replace("\\n", ""))):
                return (
                    f"the text at {where} is {show(found)}, but the entity says {show(quote)}",
                    mention.line,
                )
    return None


def _ragged_edges(text: str, mentions: list[Mention]) -> int:
    """How many edges cut a word, or leave a space, an emoji or a stop just inside the entity."""

    def cuts(at: int) -> bool:
        pair = text[max(at - 1, 0) : at + 1]
        return len(pair) == 2 and pair.isalnum() and max(pair) < "\u2e80"

    return sum(
        cuts(start)
        + cuts(end)
        + (not text[start : start + 1].isalnum())
        + (not text[end - 1 : end].isalnum())
        for mention in mentions
        for start, end in mention.fragments
    )


def _proved_by_quotes(item: Unplaced, units: Sequence[str], source: Source) -> dict[str, list[Mention]]:
    """A rarer way of counting, if every entity then matches its quotation."""
    readings = [
        *(
            (unit, 0, "moved offsets that count line ends or a BOM differently")
            for unit in ("lf", "crlf", "bom")
        ),
        ("nfc", 0, "moved offsets that count a letter and its accent as one"),
        *((unit, 1, "read ends as inclusive") for unit in units),
    ]
    for unit, extra, repair in readings:
        mentions = _convert(item, unit, extra)
        # A quotation matches whatever its spaces, so one more character could hide a start that is wrong.
        starts = (item.document.text[mention.fragments[0][0]] for mention in mentions)
        if not first_fault(item, mentions) and not (extra and any(map(str.isspace, starts))):
            source.repair(repair, item.document.line)
            return {unit: mentions}
    return {}


def place(items: Sequence[Unplaced], source: Source) -> None:
    """Give each document its entities. What some records prove about the unit settles it for the rest."""
    chosen = source.options.offsets
    proved: set[str] = set()
    undecided: list[tuple[Unplaced, dict[str, list[Mention]]]] = []
    for item in items:
        units = [chosen] if chosen else UNITS
        readings = {unit: _convert(item, unit) for unit in units}
        valid = {unit: mentions for unit, mentions in readings.items() if not first_fault(item, mentions)}
        if not valid and all(span.quote for span in item.spans):
            valid = _proved_by_quotes(item, units, source)
        if not valid:
            message, line = first_fault(item, readings[units[0]]) or ("", 0)
            raise source.about(item.document.id).error(message, line)
        if len(valid) == 1:
            proved |= valid.keys() & UNITS
        elif valid["codepoints"] != valid["utf16"]:
            undecided.append((item, valid))
        item.document.mentions = next(iter(valid.values()))
    if not undecided:
        return
    ragged = {u: sum(_ragged_edges(item.document.text, valid[u]) for item, valid in undecided) for u in UNITS}
    if len(proved) == 1:
        (unit,) = proved
    elif not any(item.either_unit for item, _ in undecided) and ragged["codepoints"] <= ragged["utf16"]:
        unit = "codepoints"
    elif 2 * min(ragged.values()) < max(ragged.values()):
        unit = min(UNITS, key=ragged.__getitem__)
    else:
        raise source.error(
            "the text has emoji or other characters that some tools count as two, and the offsets fit either "
            "way: give --offsets codepoints or --offsets utf16 to `ner-grammar convert`",
            undecided[0][0].document.line,
        )
    for item, valid in undecided:
        item.document.mentions = valid[unit]
        if unit == "utf16" and ragged[unit] < ragged["codepoints"] and not proved:
            source.repair("read offsets as UTF-16 units, which fit the words", item.document.line)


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
