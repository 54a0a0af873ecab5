"""Feeding a network from a transformer or another spaCy encoder (the `tok2vec` setting)."""

import threading
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from spacy.tokens import Doc, Span
from spacy.util import registry
from thinc.api import Model, torch2xp, xp2torch
from torch import Tensor

from ..errors import InputError
from ..layers.int8 import use_int8
from ..runtime.features.word_pieces import spans_within, window_doc
from ..runtime.units import Units, Window, read_units
from .hub import revision

FROZEN = "frozen"
"""The name of the Thinc model that `Frozen.v1` builds."""

# Thinc switches a transformer to eval mode and back around each call, so only one thread may be inside.
_PREDICTING = threading.RLock()


def _run(tok2vec: Model, docs: list[Doc], is_train: bool) -> tuple[list, Callable]:
    if is_train:
        return tok2vec.begin_update(docs)
    with _PREDICTING:
        return tok2vec(docs, is_train=False)


class Encoding:
    """One call's encoder output, a batch of windows at a time.

    An encoder inside the component reads each window as a Doc of its own, so its memory is bounded and
    it leaves nothing on the user's Docs. A listener can only be asked for the whole Docs, once.
    """

    def __init__(self, tok2vec: Model, units: Units, is_train: bool) -> None:
        self._tok2vec, self._units, self._is_train = tok2vec, units, is_train
        self._pending: list[tuple[list[Tensor], Callable]] = []
        self._shared: Tensor | None = None
        if any(hasattr(node, "upstream_name") for node in tok2vec.walk()):
            self._shared = self._encode(list(units.docs))
            if not self._shared.any():
                raise InputError("the encoder that this component listens to gave zeros: is it disabled?")

    def _encode(self, docs: list[Doc]) -> Tensor:
        arrays, backprop = _run(self._tok2vec, docs, self._is_train)
        tensors = [xp2torch(array, requires_grad=self._is_train) for array in arrays]
        if self._is_train:
            self._pending.append((tensors, backprop))
        return torch.cat(tensors)

    def __call__(self, windows: list[Window]) -> Tensor:
        """The windows' vectors, (n_units, width)."""
        if self._shared is None:
            return self._encode([window_doc(self._units, window) for window in windows])
        return self._shared[self._units.tokens[read_units(windows)]]

    def backprop(self) -> None:
        """Hand the encoder the gradients that the network has left on its output."""
        for tensors, backprop in self._pending:
            gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in tensors]
            backprop([torch2xp(gradient) for gradient in gradients])


def _load_pinned(model: Any, X: object = None, Y: object = None) -> None:
    """Initialise a spacy-transformers model at its pinned commit, or at its config's own `revision`."""
    from spacy_transformers.layers.transformer_model import huggingface_from_pretrained
    from transformers import AutoModel

    if model.attrs["has_transformer"]:
        return
    name = model.attrs["name"]
    pinned = {"revision": model._init_transformer_config.get("revision", revision(name))}
    # spacy-transformers hands a config's settings to the tokenizer and the config, but never to the weights.
    weights = SimpleNamespace(from_pretrained=partial(AutoModel.from_pretrained, **pinned))
    settings = pinned | model._init_tokenizer_config, pinned | model._init_transformer_config
    model.attrs["set_transformer"](model, huggingface_from_pretrained(name, *settings, model_cls=weights))


def pin_revisions(tok2vec: Model) -> None:
    """Have any spacy-transformers encoder in `tok2vec` download the commit in hub.py, if it has one there."""
    for node in tok2vec.walk():
        if "set_transformer" in node.attrs and revision(node.attrs["name"]):
            node.init = _load_pinned


def _bounded_spans(docs: list[Doc], max_pieces: int) -> list[list[Span]]:
    return [list(spans_within(doc, max_pieces)) for doc in docs]


def span_limit(get_spans: Callable) -> int | None:
    """The `max_pieces` of a `bounded_spans`, or None for any other getter."""
    is_ours = isinstance(get_spans, partial) and get_spans.func is _bounded_spans
    return get_spans.keywords["max_pieces"] if is_ours else None  # type: ignore[attr-defined]


@registry.misc("spacy_ner_grammar.BoundedSpans.v1")
def bounded_spans(max_pieces: int = 510) -> Callable[[list[Doc]], list[list[Span]]]:
    """A `get_spans` for spacy-transformers whose overlapping spans never pass `max_pieces` word pieces.

    The stock getters count tokens, and tokens past the limit silently get zero vectors.
    """
    return partial(_bounded_spans, max_pieces=max_pieces)


def _read_frozen(model: Model, docs: list[Doc], is_train: bool, *, int8: bool) -> tuple[list, Callable]:
    if int8:
        # spacy-transformers has no public way to its torch module, and replaces the module on every load.
        for shim in (shim for node in model.walk() for shim in node.shims if hasattr(shim, "_hfmodel")):
            use_int8(shim._model)
    return model.layers[0].predict(docs), lambda _: docs


def _refuse_to_train(model: Model, X: object = None, Y: object = None) -> None:
    raise InputError(
        "spacy_ner_grammar.Frozen.v1 only opens stored pipelines. To train, use `--config transformer`, "
        "or spacy_ner_grammar.Transformer.v1 as the tok2vec."
    )


@registry.architectures("spacy_ner_grammar.Frozen.v1")
def build_frozen(encoder: Model, *, int8: bool = False) -> Model:
    """The fixed spacy-transformers encoder of a stored pipeline. A new pipeline cannot start with it."""
    return Model(FROZEN, partial(_read_frozen, int8=int8), init=_refuse_to_train, layers=[encoder])
