"""Learning where the tokenizer must split, from training entities that end inside its tokens."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.util import registry

from ..runtime.entities import GOLD_KEY, read_entities
from ..runtime.units import INVISIBLE

_LEAST_GAINS = 3
_LEAST_PRECISION = 0.25
_MARK = re.compile(r"[^\w\s]|_")
_LETTER = r"[^\W\d_]"


def _escape(text: str) -> str:
    """A pattern for `text` that has no dollar sign, which a config would read as a variable."""
    return re.escape(text).replace(r"\$", r"\x24")


def _mark_rules(token: str, at: int) -> tuple[str, ...]:
    """Patterns that split a token at the mark `token[at]`: always, or only beside the word next to it."""
    mark = _escape(token[at])
    more = r"(?=\S)" if at + 1 < len(token) else r"\Z"
    rules = [rf"(?<=\S){mark}{more}"]
    after = re.match(r"(\w+)|\S", token[at + 1 :])
    if after:
        word_end = r"\b" if after[1] else ""
        rules.append(rf"(?<=\S){mark}(?={_escape(after[0])}{word_end})")
    before = _MARK.split(token[:at])[-1]
    if before:
        rules.append(rf"(?<=\b{_escape(before)}){mark}{more}")
    return tuple(rules)


def _number_rules(token: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each place where a digit meets a letter, with patterns that split there always or by that word."""
    for word in re.finditer(f"{_LETTER}+", token):
        if token[: word.start()][-1:].isdecimal():
            yield word.start(), (rf"(?<=\d)(?={_LETTER})", rf"(?<=\d)(?={word[0]}(?!{_LETTER}))")
        if token[word.end() :][:1].isdecimal():
            yield word.end(), (rf"(?<={_LETTER})(?=\d)", rf"(?<=(?<!{_LETTER}){word[0]})(?=\d)")


def _places(tokens: Doc, edges: set[int]) -> Iterator[tuple[tuple[str, ...], bool]]:
    """For each place where a token can be split, the rules for it, and whether an entity needs it."""
    for token in tokens:
        for match in _MARK.finditer(token.text, 1):
            at = token.idx + match.start()
            is_needed = at in edges or (at + 1 in edges and match.end() < len(token))
            yield _mark_rules(token.text, match.start()), is_needed
        for at, rules in _number_rules(token.text):
            yield rules, token.idx + at in edges


def _edges(doc: Doc) -> list[set[int]]:
    return [
        {edge for fragment in entity.fragments for edge in fragment}
        for entity in read_entities(doc, GOLD_KEY)
    ]


def count_unreachable(docs: Iterable[Doc], nlp: Language) -> int:
    """How many gold entities start or end inside one of the pipeline's tokens."""
    total = 0
    for doc in docs:
        entities = _edges(doc)
        if entities:
            tokens = nlp.make_doc(doc.text)
            boundaries = {edge for token in tokens for edge in (token.idx, token.idx + len(token))}
            total += sum(not edges <= boundaries for edges in entities)
    return total


def learn_infixes(docs: Iterable[Doc], nlp: Language) -> list[str]:
    """Infix patterns that each reach several entities' edges, and seldom split a token for nothing."""
    if not isinstance(nlp.tokenizer, Tokenizer):
        return []
    uses: Counter[str] = Counter()
    needed = []
    for doc in docs:
        for rules, is_needed in _places(nlp.make_doc(doc.text), set().union(*_edges(doc))):
            uses.update(rules)
            if is_needed:
                needed.append(rules)
    gains = Counter(rule for rules in needed for rule in rules)
    learned = set()
    for rules in needed:
        good = [rule for rule in rules if gains[rule] >= max(_LEAST_GAINS, _LEAST_PRECISION * uses[rule])]
        learned.update(good[:1])
    return sorted(learned)


def add_infixes(nlp: Language, infixes: Sequence[str]) -> None:
    """Have the pipeline's tokenizer split at these patterns too."""
    if infixes:
        tokenizer: Any = nlp.tokenizer
        own = [tokenizer.infix_finditer.__self__.pattern] if tokenizer.infix_finditer else []
        tokenizer.infix_finditer = re.compile("|".join([*own, *infixes])).finditer


def split_off_invisible(nlp: Language) -> None:
    """Have the tokenizer take invisible characters off a word's ends, where they hide its punctuation."""
    tokenizer: Any = nlp.tokenizer
    for name, pattern in ("prefix_search", f"^[{INVISIBLE}]+"), ("suffix_search", f"[{INVISIBLE}]+$"):
        own = getattr(tokenizer, name, None)
        if isinstance(tokenizer, Tokenizer) and own and pattern not in own.__self__.pattern:
            setattr(tokenizer, name, re.compile(f"{own.__self__.pattern}|{pattern}").search)


@registry.callbacks("spacy_ner_grammar.add_infixes.v1")
def create_add_infixes(
    infixes: Sequence[str], first: Callable[[Language], object] | None = None, invisible: bool = False
) -> Callable[[Language], Language]:
    """For [initialize.before_init]: run the callback `first`, then add to the tokenizer's infixes.

    With `invisible`, it also splits characters such as the zero-width space off the ends of a word.
    """

    def callback(nlp: Language) -> Language:
        if first is not None:
            first(nlp)
        add_infixes(nlp, infixes)
        if invisible:
            split_off_invisible(nlp)
        return nlp

    return callback
