"""Telling when a text repeats one that is known, whatever its case, punctuation and spacing."""

from collections.abc import Iterable, Iterator

from ...formats.texts.passages import split_words

_RUN_OF_WORDS, _RUN_OF_CHARACTERS = 8, 15


def plain_words(words: Iterable[str]) -> tuple[str, ...]:
    """The words in lower case, without punctuation."""
    return tuple(map(str.lower, filter(str.isalnum, words)))


def _runs(words: tuple[str, ...], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[i:] for i in range(length)), strict=False))


class Repeats:
    """Texts that must not come again: `whole` ones as they are, and `guarded` ones not even in part."""

    def __init__(self, whole: Iterable[str] = (), guarded: Iterable[str] = ()) -> None:
        self._texts = {hash(plain_words(split_words(text))) for text in whole}
        self._runs: set[int] = set()
        for text in guarded:
            words = plain_words(split_words(text))
            self._texts.add(hash(words))
            for length in _RUN_OF_WORDS, _RUN_OF_CHARACTERS:
                self._runs.update(_runs(words, length))

    def admit(self, words: list[str]) -> bool:
        """Whether a text of these words is new. If it is, it is known from now on."""
        plain = plain_words(words)
        if not plain or hash(plain) in self._texts:
            return False
        is_unspaced = sum(map(len, plain)) < 2 * len(plain)
        length = _RUN_OF_CHARACTERS if is_unspaced else _RUN_OF_WORDS
        if self._runs and not self._runs.isdisjoint(_runs(plain, length)):
            return False
        self._texts.add(hash(plain))
        return True
