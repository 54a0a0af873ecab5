"""The features of a word: its pretrained vectors, hashed attributes, spelling and subword embeddings.

Merging tokens changes spaCy's table of vectors: the merged text gets a new row, or overwrites the one that it
had. So a table is recognised by a fingerprint that survives a few such changes.
"""

import unicodedata
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from spacy.attrs import ORTH
from spacy.strings import get_string_id
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ...errors import InputError, check_choice
from ..arrays import N_LETTER_ROWS, Words, hash_rows
from ..units import Units, visible
from .subwords import SubwordEmbeddings

_N_SAMPLES = 16
_LONGEST_PART = 16
_BUCKET_BITS = 17
_BUCKET_SHIFT = 64 - _BUCKET_BITS


def _sample(vectors: Vectors, n_rows: int) -> np.ndarray:
    return to_numpy(vectors.data[: n_rows : max(1, n_rows // _N_SAMPLES)])


def _checksum(rows: np.ndarray) -> str:
    return f"{zlib.crc32(rows.tobytes()):08x}"


def rows_in_use(vectors: Vectors) -> int:
    """How many rows of the table some word has."""
    return vectors.shape[0] if vectors.mode == "floret" else max(vectors.key2row.values()) + 1


def fingerprint(vectors: Vectors) -> str:
    """The table's shape, and a checksum for each of a few rows."""
    n_rows, width = rows_in_use(vectors), vectors.shape[1]
    return f"{n_rows}x{width}-" + ".".join(map(_checksum, _sample(vectors, n_rows)))


def has_fingerprint(vectors: Vectors, wanted: str) -> bool:
    """Whether this is the table that `wanted` was taken from, though it may have grown since."""
    shape, checksums = wanted.split("-")
    n_rows, width = map(int, shape.split("x"))
    if vectors.shape[0] < n_rows or vectors.shape[1] != width:
        return False
    sample = _sample(vectors, n_rows)
    if checksums == _checksum(sample):  # Format 1 has one checksum for all the rows.
        return True
    same = sum(
        _checksum(row) == checksum for row, checksum in zip(sample, checksums.split("."), strict=False)
    )
    return same > len(sample) / 2


def require_vectors(vectors: Vectors) -> None:
    """Refuse an empty table."""
    if not vectors.size:
        raise InputError(
            "the model uses pretrained vectors, but there are none. Load a pipeline's vectors in the "
            "config's [initialize] block, or set vectors = false in the model's settings."
        )


def _also_in_lower_case(forms: Iterable[str]) -> Iterator[str]:
    for form in forms:
        yield form
        lower = form.lower()
        if lower != form:
            yield lower


def pack_vectors(vectors: Vectors, n_rows: int | None, *, int8: bool) -> dict[str, np.ndarray]:
    """The tables for `WordVectors.from_tables`. They hold no strings, so they load in a moment."""
    n_rows = n_rows or vectors.shape[0]
    keys, rows = np.array(sorted(vectors.key2row.items()), dtype=np.uint64).T
    data = to_numpy(vectors.data[:n_rows])
    if int8:
        # A vector is brought to one scale when it is looked up, so its own need not be kept.
        data = np.round(127 * data / np.abs(data).max(axis=1, keepdims=True).clip(1e-30)).astype(np.int8)
    return {
        "vector_keys": keys[rows < n_rows],
        "vector_rows": rows[rows < n_rows].astype(np.min_scalar_type(n_rows)),
        "vector_data": data,
    }


class _SortedKeys:
    """Finds a hash's row among sorted hashes. A dict of half a million would be slow to build, and 50 MB."""

    def __init__(self, keys: np.ndarray, rows: np.ndarray) -> None:
        buckets = np.bincount((keys >> _BUCKET_SHIFT).view(np.int64), minlength=1 << _BUCKET_BITS)
        # A memoryview gives Python's own integers, several times faster than an array does.
        self._firsts = np.append(0, buckets.cumsum()).astype(np.uint32).data
        self._keys, self._rows = keys.data, rows.data

    def find(self, key: int) -> int | None:
        bucket = key >> _BUCKET_SHIFT
        stop = self._firsts[bucket + 1]
        place = bisect_left(self._keys, key, self._firsts[bucket], stop)
        return self._rows[place] if place < stop and self._keys[place] == key else None


class WordVectors:
    """Looks words up in a table. Rows from `n_rows` on were added after training, and do not count.

    `find` gives the row of a string's hash, or None. `floret` is spaCy's table, if it has no such rows.
    """

    def __init__(
        self, find: Callable[[int], int | None], data: np.ndarray, n_rows: int, floret: Vectors | None = None
    ) -> None:
        self._find, self._data, self._n_rows, self._floret = find, data, n_rows, floret

    @classmethod
    def of(cls, vectors: Vectors, n_rows: int | None) -> "WordVectors":
        """Reads a spaCy table where it is."""
        floret = vectors if vectors.mode == "floret" else None
        return cls(vectors.key2row.get, vectors.data, n_rows or vectors.shape[0], floret)

    @classmethod
    def from_tables(cls, tables: dict[str, np.ndarray]) -> "WordVectors":
        """Reads what `pack_vectors` made."""
        keys = _SortedKeys(tables["vector_keys"], tables["vector_rows"])
        return cls(keys.find, tables["vector_data"], len(tables["vector_data"]))

    def _row(self, forms: Iterable[str]) -> int:
        """The row of the first form that has one, or -1."""
        for form in forms:
            row = self._find(get_string_id(form))
            if row is not None and row < self._n_rows:
                return row
        return -1

    def _take(self, rows: list) -> np.ndarray:
        index = np.array(rows)
        return to_numpy(self._data[index]) * (index >= 0).astype(np.float32)[..., None]

    def _end_rows(self, word: str) -> tuple[int, int]:
        """The rows of the word's longest known beginning and ending."""
        lengths = range(min(len(word) - 1, _LONGEST_PART), 1, -1)
        beginnings = _also_in_lower_case(word[:n] for n in lengths)
        endings = _also_in_lower_case(word[-n:] for n in lengths)
        return self._row(beginnings), self._row(endings)

    def look_up(self, forms: list[tuple[str, ...]], *, parts: bool) -> np.ndarray:
        """For each word, the vector of the first of its forms that has one, or zero; all at one scale.

        With `parts`, an unknown word takes the vectors of its longest known beginning and ending, and a last
        column marks it. The ending weighs more, being the head of a compound.
        """
        unknown: list[int] = []
        if self._floret is not None:
            found = to_numpy(self._floret.get_batch([word for word, *_ in forms]))
        else:
            rows = [self._row(each) for each in forms]
            unknown = [i for i, row in enumerate(rows) if row < 0]
            found = self._take(rows)
        if parts and unknown:
            ends = self._take([self._end_rows(forms[i][0]) for i in unknown])
            ends /= np.sqrt(np.square(ends).sum(axis=2, keepdims=True)) + 1e-12
            found[unknown] = 0.5 * ends[:, 0] + ends[:, 1]
        found /= np.sqrt(np.square(found).sum(axis=1, keepdims=True) / found.shape[1] + 1e-12)
        if not parts:
            return found
        marks = np.zeros((len(forms), 1), dtype=found.dtype)
        marks[unknown] = 1
        return np.concatenate([found, marks], axis=1)


ATTRIBUTES = ("ORTH", "LOWER", "PREFIX", "SUFFIX", "SHAPE")
_SPELLING_ENDS = 7
_LONGEST_ACRONYM = 4


@dataclass(frozen=True, kw_only=True)
class WordSettings:
    """The features of a word on its own, for `norg` and `tcaa`."""

    vectors: bool | None = None
    """Whether to read the pipeline's fixed word vectors. With null it does, if there are any."""
    parts: bool = True
    """Whether a word with no vector takes those of its longest known beginning and ending."""
    lowercase: bool = False
    """Whether words are looked up and spelled in lower case."""
    normalise: bool = True
    """Whether to compose accents (NFC), and also look a word's vector up with a capital."""
    attributes: Sequence[str] = ("LOWER", "PREFIX", "SUFFIX", "SHAPE")
    """Those of `LOWER`, `PREFIX`, `SUFFIX`, `SHAPE` and `ORTH` that get learned, hashed embeddings."""
    attribute_width: int = 32
    """The width of those embeddings."""
    n_rows: int = 32768
    """The rows of the table that they share."""
    character_width: int = 96
    """The width of a CNN over a word's first and last seven characters. 0 leaves it out."""
    word_dropout: float = 0.3
    """How often each of these parts is blanked in training."""
    pieces: str | None = None
    """The transformer for subword embeddings, by name or folder. It needs a Unigram `tokenizer.json` and
    `model.safetensors`. The default configs name `FacebookAI/xlm-roberta-base`."""
    piece_width: int = 192
    """How many principal components of its vectors to keep."""
    n_pieces: int = 65536
    """The most subwords to keep."""

    def __post_init__(self) -> None:
        for name in self.attributes:
            check_choice("an item of attributes", name, ATTRIBUTES)


def spell(words: Iterable[str]) -> np.ndarray:
    """Code points padded with zeros, (n_words, length). A long word keeps its two ends."""
    n = _SPELLING_ENDS
    short = np.array([word if len(word) <= 2 * n else word[:n] + word[-n:] for word in words])
    return short.view(np.uint32).reshape(len(short), -1).astype(np.int64)


def usual_case(word: str) -> str:
    """A word in capitals as a name is usually written, unless it is short enough to be an acronym."""
    return word.title() if len(word) > _LONGEST_ACRONYM and word.isupper() else word


class WordFeatures:
    """The features of a word alone. `sizes` and `tables` are what the model took from its training data."""

    characters = False

    def __init__(self, settings: WordSettings, sizes: dict[str, int], tables: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.sizes = sizes
        self._own_vectors = WordVectors.from_tables(tables) if "vector_keys" in tables else None
        self._subwords = SubwordEmbeddings(tables) if sizes.get("piece_width") else None
        lowered = {"ORTH": "LOWER"} if settings.lowercase else {}
        self._attributes = [lowered.get(name, name).lower() for name in settings.attributes]

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray:
        """A number for each of these units, the same wherever their features are."""
        return units.column(ORTH, rows)

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]:
        """The features of these units."""
        vocab = units.docs[0].vocab
        words = [vocab.strings[key] for key in self.keys(units, rows).view(np.uint64).tolist()]
        return self.of_words(words, vocab)

    def of_words(self, words: list[str], vocab: Vocab) -> Words[np.ndarray]:
        """The features of these words."""
        settings = self.settings
        features: Words[np.ndarray] = Words()
        words = [visible(word) for word in words]
        if settings.normalise:
            words = [unicodedata.normalize("NFC", word) for word in words]
        lexemes = [vocab[word] for word in words]
        if settings.lowercase:
            words = [lexeme.lower_ for lexeme in lexemes]
        if self._attributes:
            values = list(map(attrgetter(*self._attributes), lexemes))
            # The attributes share one table, so each is told apart by its number.
            keys = np.array(values, dtype=np.uint64).view(np.int64).reshape(len(words), -1)
            keys += np.arange(len(self._attributes))
            features.attributes = hash_rows(keys, settings.n_rows)
        if settings.character_width:
            letters = spell(words)
            features.spelling = hash_rows(letters, N_LETTER_ROWS)
            features.spelled = letters != 0
        if self.sizes["vector_width"]:
            vectors = self._own_vectors or WordVectors.of(vocab.vectors, self.sizes.get("n_vectors"))
            forms = [self._forms(word, lexeme.lower_) for word, lexeme in zip(words, lexemes, strict=True)]
            features.vectors = vectors.look_up(forms, parts=settings.parts)
        if self._subwords:
            features.pieces = self._subwords.look_up([usual_case(word) for word in words])
        return features

    def _forms(self, word: str, lower: str) -> tuple[str, ...]:
        """The forms to look for in the table of vectors, in order."""
        forms = (word,) if word == lower else (word, lower)
        return (*forms, word.title()) if self.settings.normalise else forms
