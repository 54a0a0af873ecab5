"""The word embedding that NorG and TCAA share."""

from collections.abc import Sequence

from spacy.util import registry

from ..errors import check_choice
from ..layers.embeddings import WordEmbedding
from ..runtime.features.vectors import require_vectors, rows_in_use
from ..runtime.features.words import ATTRIBUTES, WordSettings
from .blueprint import Resources, Sizes, Tables, earlier_version
from .piece_table import fit_piece_table


@registry.misc("spacy_ner_grammar.Words.v2")
def word_settings(
    *,
    vectors: bool | None = None,
    parts: bool = True,
    lowercase: bool = False,
    normalise: bool = True,
    attributes: Sequence[str] = ("LOWER", "PREFIX", "SUFFIX", "SHAPE"),
    attribute_width: int = 32,
    n_rows: int = 32768,
    character_width: int = 96,
    word_dropout: float = 0.3,
    pieces: str | None = None,
    piece_width: int = 192,
    n_pieces: int = 65536,
) -> WordSettings:
    """The features of a word. docs/norg.md explains the settings."""
    for name in attributes:
        check_choice("an item of attributes", name, ATTRIBUTES)
    return WordSettings(
        vectors=vectors,
        parts=parts,
        lowercase=lowercase,
        normalise=normalise,
        attributes=tuple(attributes),
        attribute_width=attribute_width,
        n_rows=n_rows,
        character_width=character_width,
        word_dropout=word_dropout,
        pieces=pieces,
        piece_width=piece_width,
        n_pieces=n_pieces,
    )


word_settings_v1 = earlier_version(word_settings, normalise=False)
registry.misc.register("spacy_ner_grammar.Words.v1", func=word_settings_v1)


def fit_words(settings: WordSettings, resources: Resources) -> tuple[Sizes, Tables]:
    sizes: Sizes = {"vector_width": 0}
    tables: Tables = {}
    vectors = resources.vectors
    if settings.vectors or (settings.vectors is None and vectors.size):
        require_vectors(vectors)
        sizes = {"vector_width": vectors.shape[1] + settings.parts, "n_vectors": rows_in_use(vectors)}
    if settings.pieces:
        # The vocabulary holds the training text's words, and those of the base pipeline.
        words = resources.vocab.strings
        tables = fit_piece_table(
            settings.pieces, words, n_pieces=settings.n_pieces, width=settings.piece_width
        )
    if tables:
        sizes["piece_width"] = tables["piece_vectors"].shape[1]
    return sizes, tables


def reads_words(settings: WordSettings, sizes: Sizes) -> bool:
    return bool(
        sizes["vector_width"] or sizes.get("piece_width") or settings.attributes or settings.character_width
    )


def word_embedding(settings: WordSettings, sizes: Sizes) -> WordEmbedding:
    return WordEmbedding(
        vector_width=sizes["vector_width"],
        n_attributes=len(settings.attributes),
        attribute_width=settings.attribute_width,
        n_rows=settings.n_rows,
        character_width=settings.character_width,
        word_dropout=settings.word_dropout,
        piece_width=sizes.get("piece_width", 0),
    )
