"""What the adapter needs to turn Docs into one network's input, and the features of words."""

from collections.abc import Iterable

import numpy as np
from spacy.attrs import LOWER, ORTH, PREFIX, SHAPE, SUFFIX
from spacy.strings import get_string_id
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ..errors import InputError
from ..layers.embeddings import WordSettings
from ..runtime.units import Rows, Units, read_columns
from ..runtime.vectors import fingerprint

ATTRIBUTES = {"ORTH": ORTH, "LOWER": LOWER, "PREFIX": PREFIX, "SUFFIX": SUFFIX, "SHAPE": SHAPE}
_SPELLING_ENDS = 7
_LONGEST_PART = 16


class Features:
    characters = False
    """Whether the units are characters and not tokens."""

    def sizes(self, vectors: Vectors) -> dict[str, int]:
        """The sizes that a new network takes from the pretrained vectors."""
        raise NotImplementedError

    def read(self, docs: list[Units]) -> Rows:
        """The Docs' rows, end to end. `keys`, if there are any, go through `words` a batch at a time."""
        raise NotImplementedError

    def words(self, keys: np.ndarray, vocab: Vocab) -> Rows:
        """The features that depend on the word alone, which are too large to hold for whole Docs."""
        raise NotImplementedError

    def vectors_fingerprint(self, vocab: Vocab) -> str | None:
        """Identifies the pipeline's vectors, if the features depend on them."""
        return None


def spell(words: Iterable[str]) -> np.ndarray:
    """Code points padded with zeros, (n_words, length). A long word keeps its two ends."""
    n = _SPELLING_ENDS
    short = np.array([word if len(word) <= 2 * n else word[:n] + word[-n:] for word in words])
    return short.view(np.uint32).reshape(len(short), -1).astype(np.int64)


def require_vectors(vectors: Vectors) -> None:
    if not vectors.size:
        raise InputError(
            "the model uses pretrained vectors, but there are none. Load a pipeline's vectors in the "
            "config's [initialize] block, or set vectors = false in the model's settings."
        )


class WordFeatures(Features):
    def __init__(self, settings: WordSettings) -> None:
        self.settings = settings
        # The exact form comes first, and the other columns depend on it alone.
        names = ["ORTH", "LOWER", *settings.attributes]
        self._columns = [
            ORTH,
            *(LOWER if settings.lowercase and n == "ORTH" else ATTRIBUTES[n] for n in names),
        ]

    def sizes(self, vectors: Vectors) -> dict[str, int]:
        if self.settings.vectors:
            require_vectors(vectors)
        return {"vector_width": vectors.shape[1] + self.settings.parts if self.settings.vectors else 0}

    def read(self, docs: list[Units]) -> Rows:
        settings = self.settings
        used = settings.vectors or settings.attributes or settings.character_width
        columns = read_columns(docs, self._columns)
        return {"lower": columns[:, 2].astype(np.int64)} | ({"keys": columns} if used else {})

    def words(self, keys: np.ndarray, vocab: Vocab) -> Rows:
        rows: Rows = {}
        _, firsts, rows["word"] = np.unique(keys[:, 0], return_index=True, return_inverse=True)
        keys = keys[firsts, 1:]
        rows["attributes"] = keys[:, 2:].view(np.int64)
        if self.settings.character_width:
            rows["spelling"] = spell(vocab.strings[key] for key in keys[:, 0].tolist())
        if self.settings.vectors:
            rows["vectors"] = _look_up(vocab, *keys[:, :2].T.tolist(), parts=self.settings.parts)
        return rows

    def vectors_fingerprint(self, vocab: Vocab) -> str | None:
        if not self.settings.vectors:
            return None
        return fingerprint(vocab.vectors)


def _part_row(index: dict[int, int], parts: Iterable[str]) -> int:
    keys = (get_string_id(form) for part in parts for form in (part, part.lower()))
    return next((index[key] for key in keys if key in index), -1)


def _end_rows(index: dict[int, int], word: str) -> tuple[int, int]:
    """The rows of the word's longest known beginning and ending, or -1."""
    lengths = range(min(len(word) - 1, _LONGEST_PART), 1, -1)
    return _part_row(index, (word[:n] for n in lengths)), _part_row(index, (word[-n:] for n in lengths))


def _look_up(vocab: Vocab, forms: list[int], lower_forms: list[int], *, parts: bool) -> np.ndarray:
    """Each form's vector, or its lower case's, or zero; scaled alike whatever the table's own scale.

    With `parts`, an unknown word takes the vectors of its longest known beginning and ending, and a last
    column marks it. The ending weighs more, being the head of a compound.
    """
    vectors, unknown = vocab.vectors, np.zeros(len(forms), dtype=bool)
    if vectors.mode == "floret":
        found = to_numpy(vectors.get_batch(forms))
    else:
        index = vectors.key2row
        rows = np.array([index.get(a, index.get(b, -1)) for a, b in zip(forms, lower_forms, strict=True)])
        unknown = rows < 0
        found = to_numpy(vectors.data[rows]) * ~unknown[:, None]
        if parts and unknown.any():
            rows = np.array([_end_rows(index, vocab.strings[forms[i]]) for i in np.flatnonzero(unknown)])
            ends = to_numpy(vectors.data[rows]) * (rows >= 0)[..., None]
            ends /= np.linalg.norm(ends, axis=2, keepdims=True) + 1e-12
            found[unknown] = 0.5 * ends[:, 0] + ends[:, 1]
    found = found / np.sqrt(np.square(found).mean(axis=1, keepdims=True) + 1e-12)
    return np.column_stack([found, unknown]) if parts else found
