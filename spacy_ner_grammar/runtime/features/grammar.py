"""The lemmas, parts of speech and parse that earlier components have set."""

import warnings
from collections.abc import Sequence

import numpy as np
from spacy.attrs import DEP, HEAD, IS_PUNCT, LEMMA, ORTH, POS
from spacy.parts_of_speech import IDS as PARTS_OF_SPEECH

from ...errors import InputError
from ..arrays import N_DEPENDENCY_ROWS, Batch, hash_rows
from ..units import Units
from .reader import places_in_sequences

_POS_IDS = np.array(sorted(map(int, PARTS_OF_SPEECH.values())))
_COLUMNS = {"LEMMA": LEMMA, "POS": POS, "DEP": DEP}
_PROVIDERS = {
    "LEMMA": "lemmas (add a lemmatizer or trainable_lemmatizer)",
    "POS": "parts of speech (add a morphologizer, or a tagger and attribute_ruler)",
    "DEP": "dependency parse (add a parser)",
}
_LEAST_ALIKE = 4


class GrammarFeatures:
    """A token's grammar. `required` names what the network reads: any of LEMMA, POS and DEP."""

    attributes: tuple[int, ...] = (LEMMA, POS, DEP, HEAD)
    component = "norg"

    def __init__(self, required: Sequence[str]) -> None:
        self.required = tuple(required)

    def check(self, units: Units) -> None:
        """Refuse a Doc with no grammar, and warn of one whose grammar is plainly nonsense."""
        docs = np.diff(units.firsts).nonzero()[0]
        firsts = units.firsts[docs]
        present = {
            name: np.logical_or.reduceat(units.column(_COLUMNS[name]), firsts) for name in self.required
        }
        for index in (~np.all(list(present.values()), axis=0)).nonzero()[0]:
            missing = [_PROVIDERS[name] for name in present if not present[name][index]]
            raise InputError(
                f"{self.component} reads grammar, but the Doc {units.docs[docs[index]][:8].text[:60]!r} has "
                f"no {' and no '.join(missing)}. Those components and their tok2vec must be enabled and come "
                f"before {self.component}. In training, list them in the corpus's `upstream` or in "
                "annotating_components."
            )
        pos = units.column(POS)
        alike = np.minimum.reduceat(pos, firsts) == np.maximum.reduceat(pos, firsts)
        for index in docs[alike & (pos[firsts] != 0)]:
            self._check_alike(units, index)

    def _check_alike(self, units: Units, index: int) -> None:
        """A tagger whose shared tok2vec is off reads zeros, and gives words and punctuation one tag."""
        doc = units.docs[index]
        mixed = len({token.is_punct for token in doc if not token.is_space}) == 2
        if mixed and len(units.of_doc(index)) >= _LEAST_ALIKE and not doc.tensor.size:
            warnings.warn(
                f"{self.component} got a Doc in which words and punctuation all have one part of speech. If "
                "the tok2vec that the tagger and parser listen to is disabled, enable it: "
                f"{self.component} is far less accurate.",
                stacklevel=1,
            )

    def add_to(self, batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> None:
        """Give the batch the grammar of these units."""
        if "LEMMA" in self.required:
            batch.lemma_stamp = units.column(LEMMA, rows) == units.column(ORTH, rows)
        if "POS" in self.required:
            batch.pos = _POS_IDS.searchsorted(units.column(POS, rows))
        if "DEP" in self.required:
            batch.dep = hash_rows(units.column(DEP, rows), N_DEPENDENCY_ROWS)
            batch.head = _heads(batch, units, rows)


class SubtreeFeatures(GrammarFeatures):
    """The span of each unit's subtree, without the punctuation at its edges."""

    attributes = (POS, DEP, HEAD, IS_PUNCT)
    component = "tcaa"

    def __init__(self) -> None:
        super().__init__(["DEP"])

    def add_to(self, batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> None:
        """Give the batch the subtrees of these units."""
        batch.subtrees = subtree_edges(_heads(batch, units, rows), units.column(IS_PUNCT, rows) != 0)


def subtree_edges(heads: np.ndarray, is_punctuation: np.ndarray) -> np.ndarray:
    """`Batch.subtrees`, from the row of each unit's head."""
    rows = np.arange(len(heads))
    firsts, lasts = np.where(is_punctuation, len(rows), rows), np.where(is_punctuation, -1, rows)
    # Each round doubles the depth that has been gathered.
    for _ in range(len(rows).bit_length()):
        np.minimum.at(firsts, heads, firsts.copy())
        np.maximum.at(lasts, heads, lasts.copy())
        if np.array_equal(heads, heads[heads]):
            break
        heads = heads[heads]
    return np.where(is_punctuation[:, None], [1, 0], np.stack([firsts, lasts], axis=1))


def _heads(batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> np.ndarray:
    """A unit whose head is whitespace, or lies outside its window, becomes a root."""
    head_tokens = units.tokens[rows] + units.column(HEAD, rows)
    head_units = units.tokens.searchsorted(head_tokens).clip(max=len(units) - 1)
    offsets = (head_units - rows) * (units.tokens[head_units] == head_tokens)
    position, remaining = places_in_sequences(batch)
    inside = (offsets >= -position) & (offsets <= remaining)
    return np.arange(len(rows)) + offsets * inside
