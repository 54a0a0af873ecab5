"""Sparing an exported tokenizer its rules, on the words that none of them can split.

On a word that it has not cached, spaCy's tokenizer spends most of its time in searches that find nothing.
"""

import re

# The standard library has no public way to look inside a pattern. tests/deployment/test_tokenizer.py pins it.
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from spacy.tokenizer import Tokenizer

_PLAIN_WORD = re.compile("[A-Za-zÀ-ÖØ-öø-ɏΑ-ΡΣ-ωЀ-џ]+\\Z")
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


def _may_split(search: Any) -> bool:
    pattern = getattr(search, "__self__", None)
    if not isinstance(pattern, re.Pattern) or pattern.flags & re.IGNORECASE:
        return True
    return _all_may_match(_parser.parse(pattern.pattern, pattern.flags))


def skip_plain_words(tokenizer: Any) -> None:
    """Have a word of letters alone pass as a token at once, if that surely changes no result."""
    if type(tokenizer) is Tokenizer and tokenizer.token_match is None:
        searches = tokenizer.prefix_search, tokenizer.suffix_search, tokenizer.infix_finditer
        if not any(map(_may_split, filter(None, searches))):
            tokenizer.token_match = _PLAIN_WORD.match
