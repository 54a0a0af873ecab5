"""One document for each task, however many annotators, passes or files an export has for it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from .document import Document, Mention, Rule
from .source import Source, show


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
                repeats[key, parsed.source.path] += 1
                key = key, repeats[key, parsed.source.path]
        tasks.setdefault(key, []).append(parsed)
    return [_settle(versions) for versions in tasks.values()]
