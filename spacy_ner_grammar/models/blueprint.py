"""What a model says about itself, so that one adapter can build, train, store and export any of them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from spacy.vectors import Vectors
from spacy.vocab import Vocab

from ..errors import InputError
from ..layers.encoders import Encoder
from ..layers.network import Network
from ..runtime.features.reader import FeatureReader
from ..runtime.windows import Windowing

Sizes = dict[str, int]
"""The sizes that depend on the training data, such as `n_labels` and `encoded_width`. They are saved."""
Tables = dict[str, np.ndarray]
"""Fixed arrays that the features read, such as a lexicon. They are saved too."""

BATCH_UNITS = 4096
_TOK2VEC_BATCH_UNITS = 1024


class Resources(NamedTuple):
    """What there is to go by when a model is first trained."""

    vocab: Vocab
    vectors: Vectors
    has_grammar: bool


class Blueprint(Protocol):
    """A model's settings, and how its three stages follow from them."""

    @property
    def characters(self) -> bool:
        """Whether the units are characters, and not tokens."""

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]: ...

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader: ...

    def network(self, sizes: Sizes) -> Network: ...


def windowing(
    sizes: Sizes, *, whole_documents: bool, least_context: int = 0, batch_units: int = BATCH_UNITS
) -> Windowing:
    """Saved models' results depend on these lengths."""
    has_tok2vec = bool(sizes["encoded_width"])
    context = max(16 if whole_documents else 32, least_context)
    # A transformer's cost for each word grows with the window, so it gets short ones.
    longest = max(128 if whole_documents and has_tok2vec else 256, 8 * context)
    batch_units = min(batch_units, _TOK2VEC_BATCH_UNITS) if has_tok2vec else batch_units
    return Windowing(whole_documents, longest, context, batch_units)


def check_depth(depth: int) -> None:
    if depth < 1:
        raise InputError(f"depth is {depth}, but must be at least 1. For no encoder, set encoder = null.")


def make_encoder(
    kind: str | None, input_width: int, width: int, *, depth: int, dropout: float
) -> Encoder | None:
    return None if kind is None else Encoder(kind, input_width, width, depth=depth, dropout=dropout)


def earlier_version(build: Callable, **defaults: Any) -> Callable:
    """A registered function as an earlier `.vN` name has it: the same settings, with other defaults."""
    earlier = partial(build, **defaults)
    earlier.__name__ = build.__name__  # type: ignore[attr-defined]
    return earlier
