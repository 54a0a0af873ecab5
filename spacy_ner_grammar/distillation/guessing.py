"""Guessing the names that a list lacks, so that a student does not learn that they are no entities.

A list of names is partial annotation: its matches are entities, but the rest of the text is only unlabelled.
So a linear classifier learns to tell the listed words from all others, with the two sides weighted equally
(positive-unlabelled learning). The unlisted words that it takes for listed ones are the guesses.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from math import log1p
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Token
from spacy.vocab import Vocab

from ..runtime.candidates import likeliest
from ..runtime.entities import Entity
from ..training.silver_labels import Labelled

# A word that is as like the listed words as the others scores 0.5.
_LEAST_SCORE = 0.6
# Fewer listed words do not show what a label's names have in common.
_FEWEST_WORDS = 5
_MOST_WORDS = 100_000
_N_NEIGHBOURS = 100
_PENALTY = 0.03
# The weights of a word's neighbours and of its shape, beside a vector of length 1.
_NEIGHBOUR_WEIGHT, _SHAPE_WEIGHT = 0.7, 0.5

Texts = Callable[[], Iterable[Labelled]]
"""Gives the texts with the list's matches, anew at each call."""


class Guess(NamedTuple):
    """A word's label, how like the listed words it is, from about 0 to 1, and how often the text has it."""

    label: str
    score: float
    n_mentions: int


class NewName(NamedTuple):
    """A name that the list lacks, with its label and the number of times that the text has it."""

    text: str
    label: str
    n_mentions: int


def _matches(labelled: Labelled) -> list[Entity]:
    return list(likeliest(labelled.candidates, flat=True))


def _vectors(words: list[str], vocab: Vocab) -> np.ndarray:
    """Each word's vector at length 1, or zeros. A vocabulary with no vectors gives no columns."""
    vectors = np.zeros((len(words), vocab.vectors_length), "float32")
    for row, word in enumerate(words if vocab.vectors_length else ()):
        vectors[row] = vocab.get_vector(word if vocab.has_vector(word) else word.lower())
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)


def _shapes(words: list[str], counts: Counter[str], in_any_case: Counter[str]) -> np.ndarray:
    """Each word's kinds of character, how often the text has it in lower case, and how common it is."""
    rows = [
        (
            *(word.istitle(), word.islower(), word.isupper(), word.isalpha()),
            any(map(str.isdigit, word)),
            not any(map(str.isalnum, word)),
            counts[word.lower()] / in_any_case[word.lower()],
            np.log(in_any_case[word.lower()]) / 8,
        )
        for word in words
    ]
    return np.array(rows, "float32")


def _neighbours(texts: Texts, nlp: Language, words: list[str], common: list[str]) -> np.ndarray:
    """How often each word follows, and precedes, each common word, another in lower case, or any other."""
    rows = {word: row for row, word in enumerate(words)}
    columns = {word: column for column, word in enumerate(common)}
    counts = np.zeros((len(words), 2, len(common) + 2), "float32")
    for labelled in texts():
        for first, second in pairwise(token.text for token in nlp.make_doc(labelled.text)):
            for side, (word, other) in enumerate([(second, first), (first, second)]):
                if word in rows:
                    counts[rows[word], side, columns.get(other.lower(), -1 - other.islower())] += 1
    return counts.reshape(len(words), -1)


def _left_out_scores(features: np.ndarray, listed: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each word's score for each label, from a ridge regression that is fitted to all the other words.

    features: (n_words, n_features). listed: (n_words, n_labels), how far each word counts as listed.
    """
    positive = listed.sum(axis=1)
    boost = max(1.0, (weights @ (1 - positive)) / (weights @ positive))
    gains = boost * positive + 1 - positive
    targets, weights = listed * (boost / gains)[:, None], gains * weights / weights.sum()
    # The last column is the intercept. It is large, so that the penalty hardly bears on it.
    x = np.pad(features - features.mean(axis=0), ((0, 0), (0, 1)), constant_values=3)
    weighted = x * weights[:, None]
    solved = x @ np.linalg.inv(weighted.T @ x + _PENALTY * np.eye(x.shape[1], dtype=x.dtype))
    leverage = np.einsum("wf,wf->w", solved, weighted)[:, None]
    return (solved @ (weighted.T @ targets) - leverage * targets) / (1 - leverage)


def _guess_words(texts: Texts, nlp: Language, vocab: Vocab) -> dict[str, Guess]:
    """The words of the texts that resemble the listed ones, in their vectors, neighbours and shape."""
    counts: Counter[str] = Counter()
    in_any_case: Counter[str] = Counter()
    # Only a name's last word stands for it: "red" in "red onion" is no name by itself.
    endings: dict[str, Counter[str]] = defaultdict(Counter)
    for labelled in texts():
        doc, ends = nlp.make_doc(labelled.text), {match.end: match.label for match in _matches(labelled)}
        for token in doc:
            counts[token.text] += 1
            in_any_case[token.text.lower()] += 1
            if label := ends.get(token.idx + len(token)):
                endings[label][token.text] += 1
    words = [word for word, _ in counts.most_common(_MOST_WORDS)]
    labels = sorted(label for label in endings if len(endings[label].keys() & words) >= _FEWEST_WORDS)
    if not labels:
        return {}

    totals = np.array([[counts[word]] for word in words], "float32")
    common = [word for word, _ in in_any_case.most_common(_N_NEIGHBOURS)]
    features = [
        _vectors(words, vocab),
        _NEIGHBOUR_WEIGHT * np.sqrt(_neighbours(texts, nlp, words, common) / totals),
        _SHAPE_WEIGHT * _shapes(words, counts, in_any_case),
    ]
    shares = np.array([[endings[label][word] for label in labels] for word in words], "float32") / totals
    # The root lets a word count that is only at times in a match, as "cheese" is in "goat cheese".
    listed = shares / np.sqrt(shares.sum(axis=1, keepdims=True) + 1e-9)
    scores = _left_out_scores(np.hstack(features), listed, np.log1p(totals[:, 0]))
    return {
        word: Guess(labels[row.argmax()], float(row.sum()), in_any_case[word.lower()])
        for word, row in zip(words, scores, strict=True)
        if row.sum() > _LEAST_SCORE and _may_be_name(word, nlp)
    }


def _may_be_name(word: str, nlp: Language) -> bool:
    """A stop word, a number or a lone character, which is all that Chinese has here, is never guessed."""
    return len(word) > 1 and any(map(str.isalpha, word)) and word.lower() not in nlp.Defaults.stop_words


class Guesser:
    """Adds the guessed names to a list's matches.

    vocab: has the word vectors, if there are any.
    reviewed: the user has been through the words with this many mentions or more, and listed the right ones.
    """

    def __init__(self, texts: Texts, nlp: Language, vocab: Vocab, *, reviewed: float) -> None:
        self._texts, self._nlp = texts, nlp
        self._guesses = _guess_words(texts, nlp, vocab)
        self._unreviewed = {word: each for word, each in self._guesses.items() if each.n_mentions < reviewed}

    def _guessed(self, labelled: Labelled, guesses: dict[str, Guess]) -> Iterator[tuple[Entity, float]]:
        """Each run of words with one label that is more than a match, with its least score.

        So a guessed word beside a match lengthens it. A run that would join two matches is left out.
        """
        match_at = {offset: match for match in _matches(labelled) for offset in range(match.start, match.end)}

        def label_of(token: Token) -> str | None:
            found = match_at.get(token.idx) or guesses.get(token.text)
            return found.label if found else None

        for label, group in groupby(self._nlp.make_doc(labelled.text), label_of):
            tokens = list(group)
            scores = [guesses[t.text].score for t in tokens if label and t.idx not in match_at]
            if label and scores and len({match_at[t.idx] for t in tokens if t.idx in match_at}) < 2:
                yield Entity(((tokens[0].idx, tokens[-1].idx + len(tokens[-1])),), label), min(scores)

    def complete(self, labelled: Labelled) -> Labelled:
        """The text with the guessed names, and with the matches that are not part of one."""
        guessed = {entity: 1.0 for entity, _ in self._guessed(labelled, self._unreviewed)}
        kept = {
            match: probability
            for match, probability in labelled.candidates.items()
            if not any(name.start < match.end and match.start < name.end for name in guessed)
        }
        return Labelled(labelled.text, kept | guessed)

    def new_names(self) -> list[NewName]:
        """The guessed names in their commonest spelling. Those that are likely and common come first."""
        spellings: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        margins: dict[str, float] = {}
        for labelled in self._texts():
            for entity, score in self._guessed(labelled, self._guesses):
                text = labelled.text[entity.start : entity.end]
                spellings[text.lower(), entity.label][text] += 1
                margins[text] = score - _LEAST_SCORE
        names = [
            NewName(counts.most_common(1)[0][0], label, counts.total())
            for (_, label), counts in spellings.items()
        ]
        return sorted(names, key=lambda name: -margins[name.text] * log1p(name.n_mentions))
