"""The registered word embedding that NorG and TCAA share."""

from collections.abc import Sequence

from spacy.util import registry

from ..errors import check_choice
from ..layers.embeddings import WordSettings
from .features import ATTRIBUTES


@registry.misc("spacy_ner_grammar.Words.v1")
def word_settings(
    *,
    vectors: bool = True,
    parts: bool = True,
    lowercase: bool = False,
    attributes: Sequence[str] = ("LOWER", "PREFIX", "SUFFIX", "SHAPE"),
    attribute_width: int = 32,
    n_rows: int = 32768,
    character_width: int = 96,
    word_dropout: float = 0.3,
) -> WordSettings:
    for name in attributes:
        check_choice("an item of attributes", name, tuple(ATTRIBUTES))
    return WordSettings(
        vectors=vectors,
        parts=parts,
        lowercase=lowercase,
        attributes=tuple(attributes),
        attribute_width=attribute_width,
        n_rows=n_rows,
        character_width=character_width,
        word_dropout=word_dropout,
    )
