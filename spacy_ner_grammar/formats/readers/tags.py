"""From one tag a token to entities, in any of the IOB1, IOB2, IOE, BIOES, BILOU and BMES schemes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..document import Mention, Sentence
from ..source import Source, show
from ..streams import MAX_NESTING

UNKNOWN = ("-", "_", "?")
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
_PREFIXED = re.compile(r"([BIMELSUW])[-_–](\S.*)", re.IGNORECASE)
_SUFFIXED = re.compile(r"(\w+)[-_]([BIES])")
_STACKED = re.compile(r"[|+;,](?=[BIMELSUW]-|O(?:$|[|+;,]))", re.IGNORECASE)
_TAG_NUMBER = re.compile(r"-?[0-9]{1,9}")
_DEFAULT_LABEL = "ENTITY"
_CHUNKS = frozenset(
    {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}  # English
    | {"NC", "VC", "PC"}  # German
)


class Tag(NamedTuple):
    """A token's tag. `role` is B, I, E, S, O, or ? for unknown."""

    role: str
    label: str = ""


class Cell(NamedTuple):
    """The tags on one line, outermost first, and the tokens of the sentence that they cover."""

    tags: Sequence[str]
    line: int
    start: int
    end: int


OUTSIDE = Tag("O")
Tagged = list[tuple[Sentence, list[Cell]]]


@lru_cache(maxsize=4096)
def _parse(value: str) -> Tag | None:
    if value in ("O", "o"):
        return OUTSIDE
    if value in UNKNOWN:
        return Tag("?")
    if match := _PREFIXED.fullmatch(value):
        return Tag(_ROLES[match[1].upper()], match[2])
    if match := _SUFFIXED.fullmatch(value):
        return Tag(match[2], match[1])
    return None


def is_tag(value: str) -> bool:
    """Whether this is O, a prefixed label or a mark for unknown."""
    return _parse(value) is not None


def label_of(value: str) -> str:
    """The label in a tag such as B-PER, or an empty string."""
    return (_parse(value) or OUTSIDE).label


def tag_name(value: str, line: int, source: Source) -> str:
    """The name that `--tag-names` gives a tag that is a number. A negative one is unknown."""
    names = source.options.tag_names
    if not _TAG_NUMBER.fullmatch(value) or (not names and int(value) >= 0):
        return value
    if int(value) >= len(names):
        raise source.error(f"the tag is {value}, but --tag-names names only 0 to {len(names) - 1}", line)
    return names[int(value)] if int(value) >= 0 else "-"


def are_chunks(tags: Iterable[str]) -> bool:
    """Whether these tags mark phrases, as a column beside the entities does in CoNLL-2003."""
    labels = {label_of(tag).upper() for tag in tags} - {""}
    return bool(labels) and labels <= _CHUNKS


def _tag_table(tagged: Tagged, source: Source) -> dict[str, list[Tag]]:
    """Parse each distinct value once. Labels with no prefix are allowed only if no label has one."""
    lines: dict[str, int] = {}
    for _, cells in tagged:
        for cell in cells:
            for value in cell.tags:
                lines.setdefault(value, cell.line)
    bare = [value for value in lines if not is_tag(value)]
    if bare and not any(map(label_of, lines)):
        if number := next((value for value in bare if value.lstrip("-").isdigit()), None):
            advice = "write tags by name, or give their names in order, as in --tag-names O,B-PER,I-PER"
            raise source.error(f"the tag {number} is a number: {advice}", lines[number])
        if all(value.upper() in _ROLES for value in bare):
            source.repair(f"gave the label {_DEFAULT_LABEL} to tags that have none", lines[bare[0]])
            return {v: [_parse(v) or Tag(_ROLES[v.upper()], _DEFAULT_LABEL)] for v in lines}
        if all(re.fullmatch(r"\w[\w./-]*\w", value) for value in bare):
            return {value: [_parse(value) or Tag("I", value)] for value in lines}
    table = {}
    for value, line in lines.items():
        parts = [_parse(part) for part in _STACKED.split(value)]
        if None in parts:
            raise source.error(f"{show(value)} is not a tag: expected O, a tag such as B-PER, or -", line)
        table[value] = [part for part in parts if part]
    return table


def _entities(
    tags: Sequence[Tag], cells: Sequence[Cell], must_begin: bool, must_end: bool, source: Source
) -> Iterator[Mention]:
    first: int | None = None
    for i, tag in enumerate([*tags, OUTSIDE]):
        if first is not None and (tag.role not in "IE" or tag.label != tags[first].label):
            if must_end:
                source.repair("closed an entity that has no end tag", cells[i - 1].line, tags[first].label)
            yield Mention(((cells[first].start, cells[i - 1].end),), tags[first].label, cells[first].line)
            first = None
        if tag.label and first is None:
            if must_begin and tag.role in "IE":
                source.repair("began an entity that has no B tag", cells[i].line, tag.label)
            first = i
        if first is not None and tag.role in "ES":
            yield Mention(((cells[first].start, cells[i].end),), tag.label, cells[first].line)
            first = None


def decode_tags(tagged: Tagged, source: Source) -> None:
    """Fill in each sentence's entities and unknown tokens. The scheme is judged from the whole file."""
    table = _tag_table(tagged, source)
    layers: list[tuple[Sentence, list[Cell], list[Tag]]] = []
    for sentence, cells in tagged:
        stacks = [[tag for value in cell.tags for tag in table[value]] for cell in cells]
        depth = max(map(len, stacks), default=0)
        if depth > MAX_NESTING:
            raise source.error(f"a token has more than the limit of {MAX_NESTING} tags", sentence.line)
        for cell, stack in zip(cells, stacks, strict=True):
            if stack and all(tag.role == "?" for tag in stack):
                sentence.unknown += range(cell.start, cell.end)
        for level in range(depth):
            layers.append((sentence, cells, [s[level] if level < len(s) else OUTSIDE for s in stacks]))
    # In IOB1 a B only ever parts two neighbours of one label, and I begins every other entity.
    must_begin = any(
        tag.role == "B" and before.label != tag.label
        for _, _, tags in layers
        for before, tag in pairwise([OUTSIDE, *tags])
    )
    must_end = must_begin and any(tag.role == "E" for tags in table.values() for tag in tags)
    for sentence, cells, tags in layers:
        sentence.mentions += _entities(tags, cells, must_begin, must_end, source)


def split_tags(text: str) -> list[str] | None:
    """The tags in 'B-PER I-PER O' or 'B-PER,I-PER,O', or their numbers. None for any other text."""
    tags = text.replace(",", " ").split()
    if tags and all(map(_TAG_NUMBER.fullmatch, tags)):
        return tags
    return tags if all(map(is_tag, tags)) and not set(tags) <= set(UNKNOWN) else None
