"""The word features that NorG and TCAA share, and taking subword embeddings from a transformer for them."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from spacy.util import logger, registry

from ..errors import InputError
from ..layers.embeddings import WordEmbedding
from ..runtime.features.subwords import WORD_START, pack_pieces
from ..runtime.features.words import WordSettings, require_vectors, rows_in_use
from .adapter import Resources, Sizes, Tables
from .hub import revision

_MOST_WORDS = 1_000_000
# A letter is in the alphabet if it is in a subword that this many words use.
_COMMON = 20


def register_words(name: str, **defaults: Any) -> Callable[..., WordSettings]:
    """Register and return a function that makes `WordSettings`, with other `defaults` if any are given."""
    make = partial(WordSettings, **defaults)
    make.__name__ = name  # type: ignore[attr-defined]
    registry.misc.register(name, func=make)
    return make


@dataclass(frozen=True, kw_only=True)
class FirstWordSettings(WordSettings):
    """The settings of `spacy_ner_grammar.Words.v1`.

    A null takes the default of `WordSettings`, unless the architecture has its own and calls `with_defaults`.
    """

    normalise: bool = False
    attribute_width: int | None = None  # type: ignore[assignment]
    n_rows: int | None = None  # type: ignore[assignment]
    character_width: int | None = None  # type: ignore[assignment]
    word_dropout: float | None = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        left_out = {name: getattr(WordSettings, name) for name, value in vars(self).items() if value is None}
        vars(self).update(left_out, left_out=set(left_out))

    def with_defaults(self, **defaults: Any) -> WordSettings:
        """A copy that has these values wherever the config gave none."""
        return replace(self, **{name: defaults[name] for name in defaults.keys() & vars(self)["left_out"]})


word_settings = register_words("spacy_ner_grammar.Words.v2")
word_settings_v1 = registry.misc.register("spacy_ner_grammar.Words.v1", func=FirstWordSettings)


def fit_words(settings: WordSettings, resources: Resources) -> tuple[Sizes, Tables]:
    """Find the width of the word vectors, if they are used, and make the tables of any subword embeddings."""
    sizes: Sizes = {"vector_width": 0}
    tables: Tables = {}
    vectors = resources.vectors
    if settings.vectors or (settings.vectors is None and vectors.size):
        require_vectors(vectors)
        sizes = {"vector_width": vectors.shape[1] + settings.parts, "n_vectors": rows_in_use(vectors)}
    if settings.pieces:
        # The vocabulary holds the training text's words, and those of the base pipeline.
        words = resources.vocab.strings
        tables = fit_subword_embeddings(
            settings.pieces, words, n_pieces=settings.n_pieces, width=settings.piece_width
        )
    if tables:
        sizes["piece_width"] = tables["piece_vectors"].shape[1]
    return sizes, tables


def reads_words(settings: WordSettings, sizes: Sizes) -> bool:
    """Whether any feature of a word is in use. A model may have only its `tok2vec` to go by."""
    return bool(
        sizes["vector_width"] or sizes.get("piece_width") or settings.attributes or settings.character_width
    )


def word_embedding(settings: WordSettings, sizes: Sizes) -> WordEmbedding:
    """The layer that embeds the features which these settings turn on."""
    return WordEmbedding(
        vector_width=sizes["vector_width"],
        n_attributes=len(settings.attributes),
        attribute_width=settings.attribute_width,
        n_rows=settings.n_rows,
        character_width=settings.character_width,
        word_dropout=settings.word_dropout,
        piece_width=sizes.get("piece_width", 0),
    )


def _find_files(name: str) -> list[Path] | None:
    """A transformer's tokenizer and weights, or None if it is known to exist and the hub is out of reach."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    files = "tokenizer.json", "model.safetensors"
    if Path(name).is_dir():
        if missing := [file for file in files if not Path(name, file).is_file()]:
            raise InputError(f"`pieces` names this folder, but it has no {missing[0]}", name)
        return [Path(name, file) for file in files]
    try:
        return [Path(hf_hub_download(name, file, revision=revision(name))) for file in files]
    except Exception as error:  # The hub's client raises many kinds, with no common base.
        # Without an answer from the hub, a mistyped name looks like any other. Only a pinned one is sure.
        if revision(name) and isinstance(error, LocalEntryNotFoundError):
            logger.warning(
                f"The Hugging Face hub cannot be reached to download {name}. Training goes on without "
                "subword embeddings, and the model will be less accurate on names that it has not seen."
            )
            return None
        raise InputError(
            f"`pieces` is {name!r}, which is not a folder and cannot be downloaded. Check the name, or set "
            f"it to null to train without subword embeddings. The Hugging Face hub's client says: {error}"
        ) from error


def _commonest_subwords(tokenizer_json: str, words: Iterable[str], n_pieces: int) -> list[int]:
    """WORD_START alone, the subwords that most words use, and then other names in the words' alphabet."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(tokenizer_json)
    counts: Counter[int] = Counter()
    words = islice(words, _MOST_WORDS)
    while text := " ".join(islice(words, 10_000)):
        counts.update(tokenizer.encode(text, add_special_tokens=False).ids)
    start = tokenizer.token_to_id(WORD_START)
    if start is None:
        raise InputError(f"subword embeddings need a tokenizer that marks a word's start with {WORD_START}")
    for piece in start, *tokenizer.get_added_tokens_decoder():
        del counts[piece]
    pieces = tokenizer.get_vocab()
    alphabet = {letter for text, piece in pieces.items() if counts[piece] >= _COMMON for letter in text}
    for text, piece in pieces.items():
        # A subword that is a whole name is in few words, but it is where the transformer knows most.
        if text.startswith(WORD_START) and text[1:2].isupper() and alphabet.issuperset(text[1:]):
            counts[piece] += 1
    return [start, *sorted(counts, key=lambda piece: (-counts[piece], piece))[: n_pieces - 1]]


def _principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """The first components of the standardised vectors, each with a variance of one."""
    vectors = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-12)
    variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
    return vectors @ (axes[:, -width:] / np.sqrt(variances[-width:].clip(1e-6)))


def fit_subword_embeddings(name: str, words: Iterable[str], *, n_pieces: int, width: int) -> Tables:
    """The `n_pieces` subwords that these words need most, with a transformer's vectors cut to `width`.

    `name` is the transformer's name or folder. The result is empty for a default one with no network.
    """
    files = _find_files(name)
    if files is None:
        return {}
    tokenizer_json = files[0].read_text(encoding="utf-8")
    model = json.loads(tokenizer_json)["model"]
    if "unk_id" not in model:
        raise InputError("subword embeddings need a Unigram tokenizer, as XLM-R's is", name)
    chosen = _commonest_subwords(tokenizer_json, words, n_pieces)
    with safe_open(files[1], "pt") as weights:
        key = next(key for key in weights.keys() if key.endswith("word_embeddings.weight"))  # noqa: SIM118
        vectors = weights.get_tensor(key)[chosen].float().numpy()
    pieces, scores = zip(*(model["vocab"][piece] for piece in chosen), strict=True)
    return pack_pieces(list(pieces), list(scores), _principal_components(vectors, width))
