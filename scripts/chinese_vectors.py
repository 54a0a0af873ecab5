"""The word and character vectors that BEM-NER's paper assumes, trained on unlabelled Chinese text.

The result is a base pipeline with no components: a table of vectors, and a segmenter that keeps to its words.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.util import load_meta
from spacy.vectors import Vectors
from spacy.vocab import Vocab

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import replacing_folder
from spacy_ner_grammar.formats.collection import TextRecord, open_collection
from spacy_ner_grammar.training.base import BASES, credits

from .assets import get_pipeline
from .corpora import CORPORA
from .distilling import public_text

VECTORS = Path("corpus", "zh-vectors")
# Most of the segmenter's rarer words are a name glued to its neighbour.
_LEAST_WORD_COUNT = 10


def dictionary(sentences: Sequence[list[str]]) -> list[str]:
    """The common words, and every character but Latin letters and digits.

    pkuseg takes the longest entry that it finds at each place, so any other word falls into its characters.
    """
    counts = Counter(word for sentence in sentences for word in sentence)
    characters = {character for character in "".join(counts) if not character.encode().isalnum()}
    common = {word for word, count in counts.items() if count >= _LEAST_WORD_COUNT and len(word) > 1}
    return sorted(common | characters)


def _skip_gram(sentences: Sequence[list[str]], width: int) -> tuple[list[str], np.ndarray]:
    """One table for words and characters, which reads each sentence both ways. Its rows have length 1."""
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise InputError("training vectors needs gensim: pip install gensim") from None
    both_ways = [units for words in sentences for units in (words, list("".join(words)))]
    # With one worker, a seed gives one result.
    table = Word2Vec(both_ways, vector_size=width, sg=1, min_count=3, sample=1e-4, seed=0, workers=1).wv
    rows = table.vectors - table.vectors.mean(axis=0)
    return table.index_to_key, rows / np.linalg.norm(rows, axis=1, keepdims=True)


def join_vectors(vocab: Vocab, words: list[str], rows: np.ndarray) -> Vectors:
    """The vocabulary's vectors beside the `rows` of `words`, cut back to their width by principal components.

    A word that only one table has gets zeros from the other. The vocabulary's words stay first, in order.
    """
    old = np.asarray(vocab.vectors.data)
    scale = np.sqrt(np.square(old).sum(axis=1).mean())
    with_new = np.hstack([np.array([vocab.get_vector(word) for word in words]) / scale, rows])
    old_alone = np.hstack([old / scale, np.zeros((len(old), rows.shape[1]), "f")])
    _, directions = np.linalg.eigh(with_new.T @ with_new)
    # Dropout would harm a vector that has most of its length in a few columns, so a rotation spreads it.
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(old.shape[1],) * 2))
    data = np.vstack([old_alone, with_new]) @ directions[:, -old.shape[1] :] @ rotation
    joined = Vectors(strings=vocab.strings, data=data.astype("f"))
    new_rows = {vocab.strings.add(word): row for row, word in enumerate(words, len(old))}
    for key, row in (vocab.vectors.key2row | new_rows).items():
        joined.add(key, row=row)
    return joined


def train_vectors() -> None:
    """Make the pipeline `VECTORS` from the text that Weibo's students read, unless it is there."""
    if VECTORS.exists():
        return
    files, sources = public_text(CORPORA["weibo"])
    print(f"Training vectors on {', '.join(map(str, files))}.")
    texts = [each.text for file in files for each in open_collection(file) if isinstance(each, TextRecord)]
    base = get_pipeline(BASES["zh"])
    nlp = spacy.load(base, exclude=load_meta(base / "meta.json")["components"])
    tokenizer: Any = nlp.tokenizer
    cut = tokenizer.pkuseg_seg.cut
    tokenizer.pkuseg_update_user_dict(dictionary(list(map(cut, texts))))
    words, rows = _skip_gram(list(map(cut, texts)), nlp.vocab.vectors_length)
    nlp.vocab.vectors = join_vectors(nlp.vocab, words, rows)
    nlp.meta.update(name="weibo_vectors", author="", license="", sources=credits(base) + sources)
    with replacing_folder(VECTORS) as folder:
        nlp.to_disk(folder)
