"""Sparing an exported tokenizer its rules, on the words and the places that none of them can split.

On a word that it has not cached, spaCy's tokenizer spends most of its time in searches that find nothing.
"""

import re

# The standard library has no public way to look inside a pattern. tests/deployment/test_tokenizer.py pins it.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from spacy.tokenizer import Tokenizer

_LETTER_RANGES = "A-Za-zÀ-ÖØ-öø-ɏΑ-ΡΣ-ωЀ-џ"
_PLAIN_WORD = re.compile(f"[{_LETTER_RANGES}]+\\Z")
_NOT_AMONG_LETTERS = f"(?!(?<![^{_LETTER_RANGES}])[{_LETTER_RANGES}])"
_LETTERS = {code for code in range(ord("џ") + 1) if _PLAIN_WORD.match(chr(code))}


def _may_match(kind: str, argument: Any) -> bool:
    """False only if this part of a pattern cannot match anywhere in a plain word."""
    match kind:
        case "LITERAL":
            return argument in _LETTERS
        case "RANGE":
            return any(argument[0] <= code <= argument[1] for code in _LETTERS)
        case "CATEGORY":
            return argument.name not in ("CATEGORY_DIGIT", "CATEGORY_SPACE", "CATEGORY_NOT_WORD")
        case "IN":
            return any(_may_match(member.name, value) for member, value in argument)
        case "BRANCH":
            return any(map(_all_may_match, argument[1]))
        case "ASSERT":
            return _all_may_match(argument[1])
        case "SUBPATTERN":
            return bool(argument[1] & re.IGNORECASE) or _all_may_match(argument[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            return argument[0] == 0 or _all_may_match(argument[2])
    return True


def _all_may_match(parts: Any) -> bool:
    return all(_may_match(kind.name, argument) for kind, argument in parts)


def _may_start(parts: Any) -> bool:
    """False only if no match can start among letters: at one that comes first, or after another."""
    for kind, argument in parts:
        match kind.name, argument:
            case "ASSERT", (-1, behind) if len(behind) and behind[-1][0].name in ("LITERAL", "IN"):
                if not _all_may_match(behind[-1:]):
                    return False
            case (("ASSERT" | "ASSERT_NOT" | "AT"), _):
                continue
            case "BRANCH", (_, branches):
                return any(map(_may_start, branches))
            case "SUBPATTERN", (_, 0, _, inner):
                return _may_start(inner)
            case (("MAX_REPEAT" | "MIN_REPEAT"), (least, _, inner)):
                return least == 0 or _may_start(inner)
            case name, _:
                return name not in ("LITERAL", "IN") or _may_match(name, argument)
    return True


def _pattern_of(search: Any) -> str | None:
    """The pattern that this is a method of, unless it has flags."""
    compiled = getattr(search, "__self__", None)
    if not isinstance(compiled, re.Pattern) or compiled.flags != re.UNICODE:
        return None
    return None if compiled.pattern.startswith("(?u") else compiled.pattern


def _may_split(search: Any) -> bool:
    pattern = _pattern_of(search)
    return pattern is None or _all_may_match(_parser.parse(pattern))


def _skipping_letters(search: Any) -> Any:
    """The same search, made to step over letters without trying each rule, if none can start among them."""
    pattern = _pattern_of(search)
    if pattern is None or pattern.startswith(_NOT_AMONG_LETTERS) or _may_start(_parser.parse(pattern)):
        return search
    return getattr(re.compile(f"{_NOT_AMONG_LETTERS}(?:{pattern})"), search.__name__)


def skip_plain_words(tokenizer: Any) -> None:
    """Keep a tokenizer's rules off words and runs of letters alone, where that surely changes no result."""
    if type(tokenizer) is not Tokenizer:
        return
    searches = tokenizer.prefix_search, tokenizer.suffix_search, tokenizer.infix_finditer
    if tokenizer.token_match is None and not any(map(_may_split, filter(None, searches))):
        tokenizer.token_match = _PLAIN_WORD.match
    tokenizer.suffix_search = _skipping_letters(tokenizer.suffix_search)
    tokenizer.infix_finditer = _skipping_letters(tokenizer.infix_finditer)
