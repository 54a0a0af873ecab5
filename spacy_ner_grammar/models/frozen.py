"""A pretrained encoder that is not trained, so that each text needs encoding only once."""

from collections.abc import Callable
from functools import partial

import numpy as np
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model, Shim, to_numpy

from ..errors import InputError
from ..layers.int8 import use_int8

FROZEN = "frozen"
MAX_BYTES = 4 << 30


class _Encodings:
    """What training has encoded so far. It stays empty in a pipeline that only predicts, and is not saved."""

    def __init__(self) -> None:
        self.arrays: dict[bytes, np.ndarray] = {}
        self.room = 0

    def __reduce__(self) -> tuple:
        return _Encodings, ()


def _transformer_shims(model: Model) -> list[Shim]:
    """spacy-transformers has no public way to its torch module. A test of the int8 setting pins this."""
    return [shim for node in model.walk() for shim in node.shims if hasattr(shim, "_hfmodel")]


def _forward(model: Model, docs: list[Doc], is_train: bool, *, int8: bool) -> tuple[list, Callable]:
    kept: _Encodings = model.attrs["encodings"]
    if is_train and not kept.arrays:
        kept.room = MAX_BYTES
    keys = [doc.to_array(["ORTH", "SPACY"]).tobytes() for doc in docs]
    new = {key: doc for key, doc in zip(keys, docs, strict=True) if key not in kept.arrays}
    if int8 and new:
        # Loading replaces the module, so this cannot be done once and for all.
        for shim in _transformer_shims(model):
            use_int8(shim._model)
    arrays = map(to_numpy, model.layers[0].predict(list(new.values())) if new else ())
    found = dict(zip(new, arrays, strict=True))
    for key, array in found.items():
        if array.nbytes <= kept.room:
            kept.arrays[key] = array
            kept.room -= array.nbytes
    outputs = [model.ops.xp.asarray(found[key] if key in found else kept.arrays[key]) for key in keys]
    return outputs, lambda _: docs


def _init(model: Model, X: list[Doc] | None = None, Y: object = None) -> None:
    model.layers[0].initialize(X=X)


@registry.architectures("spacy_ner_grammar.Frozen.v1")
def build_frozen(encoder: Model, *, int8: bool = False) -> Model:
    if int8 and not _transformer_shims(encoder):
        raise InputError("int8 is for an encoder from spacy-transformers: set it to false")
    forward = partial(_forward, int8=int8)
    return Model(FROZEN, forward, init=_init, layers=[encoder], attrs={"encodings": _Encodings()})
