"""Taking the word pieces that a language needs from a transformer, with their vectors."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors import safe_open
from spacy.util import logger

from ..errors import InputError
from ..runtime.features.piece_table import WORD_START, pack_pieces
from .blueprint import Tables

_MOST_WORDS = 1_000_000
# A letter is in the alphabet if it is in a piece that this many words use.
_COMMON = 20


def _find_files(name: str) -> list[Path] | None:
    from huggingface_hub import hf_hub_download

    files = "tokenizer.json", "model.safetensors"
    if Path(name).is_dir():
        return [Path(name, file) for file in files]
    try:
        return [Path(hf_hub_download(name, file)) for file in files]
    except Exception as error:  # With no network, the hub's client raises many kinds.
        logger.warning(f"Training without a piece table, since {name} cannot be had: {error}")
        return None


def _commonest_pieces(tokenizer_json: str, words: Iterable[str], n_pieces: int) -> list[int]:
    """WORD_START alone, the pieces that most words use, and then other names in the words' alphabet."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(tokenizer_json)
    counts: Counter[int] = Counter()
    words = islice(words, _MOST_WORDS)
    while text := " ".join(islice(words, 10_000)):
        counts.update(tokenizer.encode(text, add_special_tokens=False).ids)
    start = tokenizer.token_to_id(WORD_START)
    if start is None:
        raise InputError(f"a piece table needs a tokenizer that marks a word's start with {WORD_START}")
    for piece in start, *tokenizer.get_added_tokens_decoder():
        del counts[piece]
    pieces = tokenizer.get_vocab()
    alphabet = {letter for text, piece in pieces.items() if counts[piece] >= _COMMON for letter in text}
    for text, piece in pieces.items():
        # A piece that is a whole name is in few words, but it is where the table knows most.
        if text.startswith(WORD_START) and text[1:2].isupper() and alphabet.issuperset(text[1:]):
            counts[piece] += 1
    return [start, *sorted(counts, key=lambda piece: (-counts[piece], piece))[: n_pieces - 1]]


def _principal_components(vectors: np.ndarray, width: int) -> np.ndarray:
    """The first components of the standardised vectors, each with a variance of one."""
    vectors = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-12)
    variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
    return vectors @ (axes[:, -width:] / np.sqrt(variances[-width:].clip(1e-6)))


def fit_piece_table(name: str, words: Iterable[str], *, n_pieces: int, width: int) -> Tables:
    """`name` is a transformer's name or folder. The result is empty if that cannot be downloaded."""
    files = _find_files(name)
    if files is None:
        return {}
    tokenizer_json = files[0].read_text(encoding="utf-8")
    model = json.loads(tokenizer_json)["model"]
    if "unk_id" not in model:
        raise InputError("a piece table needs a Unigram tokenizer, as XLM-R's is", name)
    chosen = _commonest_pieces(tokenizer_json, words, n_pieces)
    with safe_open(files[1], "pt") as weights:
        key = next(key for key in weights.keys() if key.endswith("word_embeddings.weight"))  # noqa: SIM118
        vectors = weights.get_tensor(key)[chosen].float().numpy()
    pieces, scores = zip(*(model["vocab"][piece] for piece in chosen), strict=True)
    return pack_pieces(list(pieces), list(scores), _principal_components(vectors, width))
