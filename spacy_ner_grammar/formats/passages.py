"""Cutting raw text into sentences and passages, fast enough for millions of words: no tokenizer runs."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

FEWEST_WORDS = 40
MOST_WORDS = 120

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"[{_UNSPACED}]")
"""A character of Chinese or Japanese."""
_LETTER = rf"[^\W{_UNSPACED}]"
# Decomposed accents, and the vowel signs of Indian scripts, Thai and Arabic, are not letters to `re`.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
_JOINERS = "\u00ad\u200c\u200d"
_WORD = re.compile(rf"{_LETTER}+(?:[{_JOINERS}]*[{_MARKS}]+{_LETTER}*|[{_JOINERS}]+{_LETTER}+)*|\S")
# A full stop after an initial or a title such as "St." ends nothing.
_SENTENCE_END = re.compile(
    r"""(?:\.(?<!\b\w\.)(?<!\b[A-Z]\w\.)|[!?…])["'»”’)]{0,3}\s+|[。！？]+[”」』]*\s*|\n[^\S\n]*\n\s*"""
)

Extent = tuple[int, int]


def split_words(text: str) -> list[str]:
    """Roughly a tokenizer's tokens: words, punctuation marks, and characters of Chinese or Japanese."""
    return _WORD.findall(text)


def word_extents(text: str) -> list[Extent]:
    """Where each of those words lies."""
    return [word.span() for word in _WORD.finditer(text)]


def _clear_of(cuts: list[int], keep_whole: Sequence[Extent]) -> list[int]:
    inside = {offset for start, end in keep_whole for offset in range(start + 1, end)}
    return [cut for cut in cuts if cut not in inside]


def sentence_starts(text: str, keep_whole: Sequence[Extent] = ()) -> list[int]:
    """The offset of each sentence, from 0. None falls inside an extent of `keep_whole`."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    starts = [end for end in ends if end < len(text) and not text[end].islower()]
    return [0, *_clear_of(starts, keep_whole)]


def _possible_cuts(text: str, keep_whole: Sequence[Extent]) -> Iterator[tuple[int, int]]:
    """Each place where a passage may end, with the words since the last. Long sentences have several."""
    cuts: list[int] = []
    for start, end in pairwise([*sentence_starts(text), len(text)]):
        if end - start > MOST_WORDS and len(_WORD.findall(text, start, end)) > MOST_WORDS:
            words = [word.start() for word in _WORD.finditer(text, start, end)]
            cuts += words[FEWEST_WORDS::FEWEST_WORDS]
        cuts.append(end)
    for start, end in pairwise([0, *_clear_of(cuts, keep_whole)]):
        yield end, len(_WORD.findall(text, start, end))


def cut_passages(text: str, keep_whole: Sequence[Extent] = ()) -> Iterator[Extent]:
    """Passages of whole sentences, without outer whitespace, of up to MOST_WORDS words.

    Once a passage has FEWEST_WORDS, it ends with its paragraph.
    """
    starts, n_words, last = [0], 0, 0
    for cut, n_more in _possible_cuts(text, keep_whole):
        ends_paragraph = n_words >= FEWEST_WORDS and text[last - 1] == "\n"
        if ends_paragraph or (n_words and n_words + n_more > MOST_WORDS):
            starts.append(last)
            n_words = 0
        n_words += n_more
        last = cut
    for start, end in pairwise([*starts, len(text)]):
        passage = text[start:end]
        if passage.strip():
            yield end - len(passage.lstrip()), start + len(passage.rstrip())
