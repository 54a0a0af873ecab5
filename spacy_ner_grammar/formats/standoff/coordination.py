"""GENIA's coordinated terms: "B and T cells" holds "B cells", with a gap, and "T cells".

The outer element names each term in full, as lex="(AND B_cell T_cell)". The inner ones mark the parts, as
lex="B*", "T*" and "*cell". A term is the sequence of parts that spells its name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..document import Mention, Range
from ..source import MAX_NESTING, Source


class Term(NamedTuple):
    """A <cons> element. `inner` has all those inside it, in the order in which they end."""

    start: int
    end: int
    lex: str
    sem: str
    line: int
    inner: list["Term"]


def _letters(lex: str) -> str:
    """The corpus is not consistent about plurals, articles, hyphens or case."""
    return re.sub(r"^the_|s(?=[_*)]|$)|[^\w+]|_", "", lex).lower()


def _spell(name: str, parts: list[tuple[str, Range]]) -> tuple[Range, ...]:
    """Where several parts could begin the name, the one nearest to the rest wins."""
    prefixes: dict[int, tuple[Range, ...]] = {0: ()}
    for letters, (start, end) in parts:
        for size, fragments in list(prefixes.items()):
            if letters and name.startswith(letters, size) and (not fragments or fragments[-1][1] <= start):
                prefixes[size + len(letters)] = (*fragments, (start, end))
        if len(name) in prefixes:
            return prefixes[len(name)]
        if len(prefixes) > MAX_NESTING:
            break
    return ()


def conjuncts(term: Term, source: Source) -> Iterator[Mention]:
    """One mention a term, labelled with its class. It has no fragments if no parts spell it."""
    classes = re.findall(r"G#[^\s()]+", term.sem)
    if max(len(classes), len(term.inner)) > MAX_NESTING:
        raise source.error(f"a coordination has more than the limit of {MAX_NESTING} parts", term.line)
    operators = set(re.findall(r"\([^\s(]+", term.sem))
    names = [_letters(word) for word in term.lex.split() if word not in operators]
    parts = [(_letters(part.lex), (part.start, part.end)) for part in term.inner]
    for i, label in enumerate(classes):
        yield Mention(_spell(names[i], parts) if len(names) == len(classes) else (), label, term.line)
