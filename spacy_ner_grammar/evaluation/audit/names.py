"""How each name is annotated, everywhere that its words occur."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from spacy.matcher import PhraseMatcher
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..gold import Sentence
from ..predicting import Prediction

# Longer entities seldom recur, and matching them would take time that grows with the square of a text.
MAX_NAME_TOKENS = 12


class Occurrence(NamedTuple):
    """A name in a sentence, with its gold label, or None if no gold entity touches it."""

    start: int
    end: int
    label: str | None


class Usage:
    """The occurrences of every name that the gold or the model marks somewhere.

    Those inside a longer entity or on tokens of unknown annotation say nothing, and are left out.
    """

    def __init__(self, predictions: list[Prediction]) -> None:
        vocab = Vocab()
        matcher = PhraseMatcher(vocab)
        names = {words for prediction in predictions for words in _marked_words(prediction)}
        matcher.add("name", [Doc(vocab, list(words)) for words in names])
        self.occurrences: dict[int, list[Occurrence]] = {}
        self._counts: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        for prediction in predictions:
            sentence = prediction.sentence
            matches = matcher(Doc(vocab, [token.text for token in sentence.span]))
            found = list(_occurrences(sentence, [(first, stop) for _, first, stop in matches]))
            self.occurrences[sentence.number] = found
            for start, end, label in found:
                self._counts[sentence.text[start:end]][label] += 1

    def elsewhere(self, name: str, here: str | None) -> Counter[str | None]:
        """How often the name has each label, or None, apart from one occurrence with the label `here`."""
        return self._counts[name] - Counter([here])

    def count(self, name: str, label: str | None) -> int:
        """How often the name has this label."""
        return self._counts[name][label]


def _marked_words(prediction: Prediction) -> Iterator[tuple[str, ...]]:
    sentence = prediction.sentence
    for entity in [*sentence.entities, *prediction.entities]:
        tokens = sentence.tokens_under(entity.start, entity.end)
        if len(entity.fragments) == 1 and 0 < len(tokens) <= MAX_NAME_TOKENS:
            yield tuple(sentence.span[i].text for i in tokens)


def _occurrences(sentence: Sentence, matches: list[tuple[int, int]]) -> Iterator[Occurrence]:
    """`matches` are ranges of tokens."""
    labels: defaultdict[tuple[tuple[int, int], ...], list[str]] = defaultdict(list)
    not_plain = set(sentence.unknown)
    for entity in sentence.entities:
        labels[entity.fragments].append(entity.label)
        not_plain.update(sentence.tokens_under(entity.start, entity.end))
    for first, stop in sorted(matches):
        start, end = sentence.starts[first], sentence.ends[stop - 1]
        for label in labels.get(((start, end),), ()):
            yield Occurrence(start, end, label)
        if not_plain.isdisjoint(range(first, stop)):
            yield Occurrence(start, end, None)
