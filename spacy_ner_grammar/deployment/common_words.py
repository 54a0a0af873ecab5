"""A language's commonest words, which an export has ready so that it is fast from its first sentence.

They come from the pretrained vectors and spaCy's stop words, and never from the user's text.
"""

import sys
from itertools import islice

import numpy as np
from spacy.tokens import Doc
from spacy.util import get_lang_class
from spacy.vocab import Vocab

from ..runtime.exported.model import COMMON_WORDS, READY_KEYS, READY_ROWS, ExportedModel, Parts
from ..runtime.units import Units

# Each costs the tokenizer 15 microseconds when the pipeline is loaded.
_N_TOKENIZED_WORDS = 16_384


def stop_words(vocab: Vocab) -> list[str]:
    """spaCy's stop words for the vocabulary's language, sorted."""
    return sorted(filter(str.strip, get_lang_class(vocab.lang or "xx").Defaults.stop_words))


def lexicon_characters(tables: dict[str, np.ndarray]) -> list[str]:
    """The single characters of a Chinese lexicon, if the tables have one, roughly the commonest first."""
    if "lexicon_keys" not in tables:
        return []
    # The key of a single character is its code point.
    keys = tables["lexicon_keys"][tables["lexicon_ranks"].argsort(kind="stable")]
    return [chr(key) for key in keys.tolist() if 0 < key <= sys.maxunicode]


def common_words(vocab: Vocab, n_vectors: int, n_words: int) -> list[str]:
    """The stop words, and then the commonest words that have one of the first `n_vectors` vectors.

    Most tables of vectors list their words by frequency. In one that does not, short words stand in.
    """
    strings, stops = vocab.strings, stop_words(vocab)
    words = [strings[key] for key, row in vocab.vectors.key2row.items() if row < n_vectors and key in strings]
    known_stops = set(stops).intersection(words)
    if len(known_stops.intersection(words[:n_words])) < len(known_stops) / 2:
        words.sort(key=lambda word: (not (word.isalpha() and word.islower()), len(word)))
    return list(islice(dict.fromkeys(filter(str.strip, stops + words)), n_words))


def add_common_words(parts: Parts, vocab: Vocab, n_vectors: int) -> None:
    """Store the rows with which the word cache starts, half full, and the words for the tokenizer's cache."""
    model = ExportedModel(parts, n_threads=1)
    own, n_words = model.features.own, model.features.cache.max_words // 2
    if own.characters:
        words = lexicon_characters(parts.tables)[:n_words]
    else:
        words = common_words(vocab, n_vectors, n_words)
        text = " ".join(filter(str.isalpha, words[:_N_TOKENIZED_WORDS]))
        parts.tables[COMMON_WORDS] = np.frombuffer(text.encode(), dtype=np.uint8)
    units = Units([Doc(vocab, words)], characters=own.characters)
    if len(units):
        keys, firsts = np.unique(own.keys(units, np.arange(len(units))), return_index=True)
        # The commonest rows lie together, and so share the CPU's cache.
        order = firsts.argsort()
        parts.tables[READY_KEYS] = keys[order]
        parts.tables[READY_ROWS] = model.features.project_new(units, firsts[order], model.project)
