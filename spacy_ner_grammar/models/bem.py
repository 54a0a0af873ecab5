"""The BEM-NER architecture, its features, and filling its lexicon."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from spacy.util import registry
from spacy.vectors import Vectors
from thinc.api import Model, to_numpy

from ..errors import InputError
from ..layers.bem import BemNetwork, BemSettings
from ..layers.lexicon import MAX_WORD_LENGTH, Lexicon
from ..runtime.units import Rows, Units, code_points
from .adapter import NetworkModel
from .features import Features, require_vectors, spell
from .shim import NetworkShim
from .table import register_model


def _fold(characters: np.ndarray) -> np.ndarray:
    """Full-width letters, digits and punctuation as their ASCII twins, one for one."""
    characters = characters.astype(np.int64)
    return np.where((characters >= 0xFF01) & (characters <= 0xFF5E), characters - 0xFEE0, characters)


def _entries(vectors: Vectors) -> dict[str, int]:
    require_vectors(vectors)
    strings = vectors.strings
    words = ((strings[key], row) for key, row in vectors.key2row.items() if key in strings)
    entries = {word: row for word, row in words if 0 < len(word) <= MAX_WORD_LENGTH}
    if not entries:
        raise InputError("bem_ner needs a table of words, and these vectors list none (floret vectors don't)")
    return entries


def fill_lexicon(lexicon: Lexicon, vectors: Vectors) -> None:
    entries = _entries(vectors)
    words, rows = _fold(spell(entries)), torch.tensor(list(entries.values()))
    lexicon.fill(torch.from_numpy(words), rows, torch.from_numpy(to_numpy(vectors.data)))


class SpellingFeatures(Features):
    def __init__(self, settings: BemSettings) -> None:
        self.characters = settings.units == "characters"
        self._vectors = settings.vectors

    def sizes(self, vectors: Vectors) -> dict[str, int]:
        if not self._vectors:
            return {"vector_width": 0}
        n_vectors, width = vectors.shape
        return {"n_words": len(_entries(vectors)), "n_vectors": n_vectors, "vector_width": width}

    def _spell(self, units: Units) -> np.ndarray:
        if self.characters:
            return code_points(units.text)[units.starts, None]
        places = units.starts[:, None] + np.arange(MAX_WORD_LENGTH)
        return code_points(units.text).take(places, mode="clip") * (places < units.ends[:, None])

    def read(self, docs: list[Units]) -> Rows:
        return {"spelling": _fold(np.concatenate([self._spell(units) for units in docs if len(units)]))}


@registry.architectures("spacy_ner_grammar.BEM.v1")
def build_bem(
    *,
    tok2vec: Model | None = None,
    units: str = "characters",
    vectors: bool = True,
    character_width: int = 64,
    word_width: int = 96,
    word_dropout: float = 0.15,
    input_width: int = 160,
    hidden_width: int = 192,
    window: int = 5,
    attention_width: int = 48,
    boundary_tasks: bool = True,
    encoder: str = "lstm",
    fixed_fusion: Sequence[str] = (),
    hidden_dropout: float = 0.4,
    scheme: str = "BMESO",
    averaging: float = 0.995,
    learn_rate_scale: float = 1.0,
) -> Model:
    settings = BemSettings(
        units=units,
        vectors=vectors,
        character_width=character_width,
        word_width=word_width,
        word_dropout=word_dropout,
        input_width=input_width,
        hidden_width=hidden_width,
        window=window,
        attention_width=attention_width,
        boundary_tasks=boundary_tasks,
        encoder=encoder,
        fixed_fusion=tuple(fixed_fusion),
        hidden_dropout=hidden_dropout,
        scheme=scheme,
    )
    shim = NetworkShim(partial(BemNetwork, settings), averaging=averaging, learn_rate_scale=learn_rate_scale)
    return NetworkModel("bem", SpellingFeatures(settings), shim, tok2vec)


register_model(
    name="bem",
    factory="bem_ner",
    architecture="spacy_ner_grammar.BEM.v1",
    peer="ner",
    flat=True,
    reads_grammar=False,
    lang="zh",
    transformer="google-bert/bert-base-chinese",
)
