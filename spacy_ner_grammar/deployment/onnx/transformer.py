"""A component's `tok2vec` as a graph, if it is a transformer."""

from typing import Any, NamedTuple

import numpy as np
import torch
from thinc.api import Model
from torch import Tensor, nn

from ...errors import InputError
from ...layers.int8 import use_floats
from ...layers.transformer import PieceTable
from ...models.encoding import span_limit
from ...models.frozen import FROZEN
from ...models.transformer import TransformerShim
from .integers import IntegerLinear, IntegerTable
from .tracing import replaced, trace

_MOST_PIECES = 8192
_REFUSAL = (
    "this tok2vec cannot be exported. Those that can are spacy_ner_grammar.Transformer.v1, and a "
    "Tok2VecTransformer with BoundedSpans and reduce_mean. Distil the pipeline, and export the student."
)


class Transformer(NamedTuple):
    """`tokenizer` is JSON for the `tokenizers` library. `settings` are for `ExportedTransformer`."""

    encoder: nn.Module
    tokenizer: str
    settings: dict[str, Any]


def _from_spacy_transformers(model: Model) -> Transformer:
    inner: list[Any] = [node for node in model.walk() if "get_spans" in node.attrs]
    pooling = model.layers[-1] if model.layers else model
    if len(inner) != 1 or [node.name for node in pooling.walk()] != ["trfs2arrays", "reduce_mean"]:
        raise InputError(_REFUSAL)
    encoder, tokenizer = inner[0].transformer, inner[0].tokenizer
    span_pieces = span_limit(inner[0].attrs["get_spans"])
    if not span_pieces or not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(_REFUSAL)
    settings = {
        "width": encoder.config.hidden_size,
        "max_pieces": min(tokenizer.model_max_length, _MOST_PIECES),
        "padding_id": tokenizer.pad_token_id,
        "span_pieces": span_pieces,
    }
    return Transformer(encoder, tokenizer.backend_tokenizer.to_str(), settings)


def find_transformer(tok2vec: Model) -> Transformer:
    """Refuses any other encoder."""
    shim = tok2vec.shims[0] if tok2vec.shims else None
    if isinstance(shim, TransformerShim):
        settings = {name: shim.cfg[name] for name in ("max_pieces", "padding_id")}
        return Transformer(
            shim.network.encoder, shim.cfg["tokenizer"], settings | {"width": shim.network.width}
        )
    if tok2vec.name == FROZEN:
        return find_transformer(tok2vec.layers[0])
    return _from_spacy_transformers(tok2vec)


def _encode(encoder: nn.Module, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"vectors": encoder(input_ids=inputs["ids"]).last_hidden_state}


def _in_integers(name: str, layer: nn.Module) -> nn.Module | None:
    if isinstance(layer, nn.Linear):
        return IntegerLinear(layer.weight, layer.bias)
    if name.endswith("word_embeddings") and isinstance(layer, PieceTable | nn.Embedding):
        return IntegerTable(layer.weight)
    return None


@torch.no_grad()
def transformer_graph(encoder: nn.Module, *, int8: bool) -> bytes:
    """From `ids`, (n_sequences, length) with no padding, to the last layer's `vectors`."""
    copied = replaced(encoder, _in_integers if int8 else lambda name, layer: None)
    use_floats(copied)
    # The other kinds of attention export with steps that only masks need.
    copied.set_attn_implementation("eager")
    example = {"ids": np.zeros((2, 7), dtype=np.int64)}
    return trace(copied, _encode, example, ["vectors"], ragged=("ids",))
