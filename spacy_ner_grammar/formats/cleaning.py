"""Repairs that all formats share: tidy entities, and one document for each task of an annotation tool."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from ..runtime.units import INVISIBLE
from .document import Document, Mention, Range, Rule
from .readers.tags import UNKNOWN
from .source import Source, show
from .streams import MAX_NESTING


def check_nesting(ranges: Iterable[tuple[int, int, int | None]], source: Source) -> None:
    """Each range is a start, an end and a line."""
    depth = 0
    steps = [step for start, end, line in ranges for step in ((start, 1, line), (end, -1, line))]
    for _, step, line in sorted(steps, key=lambda step: step[:2]):
        depth += step
        if depth > MAX_NESTING:
            raise source.error(f"more than the limit of {MAX_NESTING} entities overlap", line)


def _is_blank(character: str) -> bool:
    return character.isspace() or character in INVISIBLE


def _trimmed(fragments: Iterable[Range], text: str) -> Iterator[Range]:
    for start, end in fragments:
        while start < end and _is_blank(text[start]):
            start += 1
        while start < end and _is_blank(text[end - 1]):
            end -= 1
        if start < end:
            yield start, end


def _merged(fragments: Iterable[Range], text: str) -> tuple[Range, ...]:
    """Fragments that only whitespace parts are one."""
    merged: list[Range] = []
    for start, end in sorted(fragments):
        if merged and all(text[at].isspace() for at in range(merged[-1][1], start)):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)


def clean(document: Document, source: Source) -> Document:
    """Leave distinct entities with nothing blank at their edges, by start and then longest first.

    A span whose label is a mark for unknown is no entity: it says that its text was not annotated.
    """
    text = document.text
    check_nesting(((*pair, m.line) for m in document.mentions for pair in m.fragments), source)
    kept: dict[tuple[tuple[Range, ...], str], Mention] = {}
    for mention in document.mentions:
        whole = _merged(mention.fragments, text)
        fragments, label = tuple(_trimmed(whole, text)), mention.label.strip()
        quote = show(text[whole[0][0] : whole[0][1]])
        if label in UNKNOWN:
            document.unknown += fragments
        elif not fragments:
            source.repair("dropped an entity that has no text", mention.line, label)
        elif (fragments, label) in kept:
            source.repair("dropped a repeat of an entity", mention.line, quote)
        else:
            if fragments != whole:
                source.repair("trimmed whitespace at an entity's edge", mention.line, quote)
            if label != mention.label:
                source.repair("trimmed whitespace around a label", mention.line, show(mention.label))
            kept[fragments, label] = Mention(fragments, label, mention.line)
    document.mentions = sorted(kept.values(), key=Mention.order)
    return document


class Parsed(NamedTuple):
    """A document, and where to report on it."""

    document: Document
    source: Source


def _entities(document: Document) -> frozenset[tuple[object, str]]:
    return frozenset((mention.fragments, mention.label) for mention in document.mentions)


def _choose(versions: list[Parsed], reason: str) -> Parsed:
    """Keep the last, and account for each of the others."""
    kept = versions[-1]
    for document, source in versions[:-1]:
        if _entities(document) == _entities(kept.document):
            source.leave_out("an identical annotation of the same task", document.line)
        else:
            source.repair(f"set aside an annotation that differs from {reason}", document.line)
    return kept


def _fullest(versions: list[Parsed]) -> Parsed:
    """A tool that gives each member every text does not say whether the member ever opened it."""
    annotated = [version for version in versions if version.document.mentions]
    if not annotated:
        document, source = versions[0]
        source.warn("kept a text in which no member marked anything, as one with no entities", document.line)
        return versions[0]
    for document, source in versions:
        if not document.mentions:
            source.leave_out("a member's empty copy of a text that another annotated", document.line)
    annotated.sort(key=lambda version: len(version.document.mentions))
    return _choose(annotated, "the one with the most entities")


def _claims(mention: Mention) -> Iterator[Hashable]:
    """What no other pass may also have: these edges under any label, or this label on these characters."""
    yield mention.fragments
    for start, end in mention.fragments:
        yield from ((mention.label, at) for at in range(start, end))


def _merge(passes: list[Parsed]) -> Parsed:
    """Unite the passes. Where two disagree about an entity, the later one is a correction."""
    mentions: dict[tuple[object, str], Mention] = {}
    claimed: set[Hashable] = set()
    for document, source in reversed(passes):
        new = [m for m in document.mentions if (m.fragments, m.label) not in mentions]
        for mention in new:
            if claimed.isdisjoint(_claims(mention)):
                mentions[mention.fragments, mention.label] = mention
            else:
                quote = show(document.text[slice(*mention.fragments[0])])
                source.repair("set aside an entity that a later pass marks otherwise", mention.line, quote)
        claimed.update(claim for mention in new for claim in _claims(mention))
    document, source = passes[-1]
    document.mentions = sorted(mentions.values(), key=Mention.order)
    document.unknown = min((other.document.unknown for other in passes), key=len)
    source.warn("merged several passes over one text", document.line)
    return passes[-1]


def _settle(versions: list[Parsed]) -> Parsed:
    version = versions[0].document.version
    if version is None or len(versions) == 1:
        return versions[0]
    if version.rule is Rule.FULLEST:
        final = [other for other in versions if other.document.version and other.document.version.final]
        if not final:
            return _fullest(versions)
    versions.sort(key=lambda other: other.document.version.rank if other.document.version else ())
    if version.rule is Rule.MERGED:
        return _merge(versions)
    return _choose(versions, "the latest or the approved one")


def settle_versions(found: Iterable[Parsed]) -> list[Parsed]:
    """One document for each task, in the place of its first version."""
    tasks: dict[Hashable, list[Parsed]] = {}
    repeats: Counter[Hashable] = Counter()
    for number, parsed in enumerate(found):
        version = parsed.document.version
        key: Hashable = number
        if version is not None:
            key = version.rule, version.task, parsed.document.text
            if version.rule is Rule.FULLEST:
                # Members have a file each, so a repeat within one file is another task.
                copy = key, parsed.source.path, version.member
                repeats[copy] += 1
                key = key, repeats[copy]
        tasks.setdefault(key, []).append(parsed)
    return [_settle(versions) for versions in tasks.values()]
