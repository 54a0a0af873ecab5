"""The ONNX graphs of a trained component: one for its words, one for its network, one for any transformer."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from spacy.tokens import Doc
from thinc.api import Model
from torch import Tensor, nn

from ...errors import InputError
from ...layers.embeddings import HashEmbedding, Input
from ...layers.encoders import Bidirectional
from ...layers.int8 import INPUT_LEVELS, use_floats
from ...layers.network import Network
from ...models.adapter import ModelShim
from ...models.encoding import FROZEN, span_limit
from ...models.norg import TreeLayer
from ...models.tcaa_grid import Side
from ...models.transformer import TransformerShim
from ...runtime.arrays import Batch, Words
from ...runtime.exported.model import NETWORK, WORDS
from ...runtime.units import Units
from .layers import (
    IntegerLinear,
    IntegerLstm,
    IntegerTable,
    Recurrent,
    UnfusedNorm,
    WideSide,
    has_ranked_attention,
    own_attention,
)
from .narrowing import narrowed
from .tracing import Function, replaced, trace

# Below this many weights, scaling a layer's input costs more than integers save.
_LEAST_WEIGHTS = 1 << 15
# A cached word's row and an LSTM's input are clipped this far past the largest value in the sample.
_HEADROOM = 1.25
_N_EXAMPLE_MATCHES = 5
_MOST_PIECES = 8192
_REFUSAL = (
    "this tok2vec cannot be exported. Those that can are spacy_ner_grammar.Transformer.v1, and a "
    "Tok2VecTransformer with BoundedSpans and reduce_mean. Distil the pipeline, and export the student."
)


# The words and the network


def _project(network: Network, words: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"projected": network.input.project_words(Words(**words))}


def _score(network: Network, batch: dict[str, Any]) -> dict[str, Tensor]:
    return network(Batch(**batch)).named()


def _whole_steps(rows: Tensor, step: float) -> Tensor:
    return (rows / step).round().clamp(-INPUT_LEVELS, INPUT_LEVELS).to(torch.int8)


def _attributes_in_integers(name: str, layer: nn.Module) -> nn.Module | None:
    if isinstance(layer, HashEmbedding) and name == "attributes":
        return IntegerTable(layer.weight, hashed=True)
    return None


class _WordLevels(nn.Module):
    """`Input.project_words` in integers and then `narrowing`, with the result as a whole number of steps."""

    def __init__(self, input: Input, narrowing: nn.Module, step: float) -> None:
        super().__init__()
        self.words = replaced(input.words, _attributes_in_integers)
        self.narrowing, self.step = narrowing, step
        self.projection: nn.Module = input.projection
        if isinstance(input.projection, nn.Linear):
            weight = input.projection.weight[:, : input.words.width]
            self.projection = IntegerLinear(weight, input.projection.bias)

    def forward(self, words: dict[str, Tensor]) -> dict[str, Tensor]:
        projected = self.projection(torch.cat(self.words(Words(**words)), dim=1))
        return {"projected": _whole_steps(self.narrowing(projected), self.step)}


def _score_from_levels(network: Network, batch: dict[str, Tensor], *, step: float) -> dict[str, Tensor]:
    return _score(network, batch | {"projected": batch["projected"].float() * step})


def _example(shim: ModelShim, docs: list[Doc]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The Docs' words, and the Docs as one batch for prediction."""
    features = shim.features
    attributes = features.context.attributes if features.context else ()
    units = Units(docs, characters=features.own.characters, attributes=attributes)
    batch = features.batch(units, list(features.windowing.windows(units)))
    words: dict[str, np.ndarray] = {}
    if batch.words is not None:
        words = batch.words.named()
        projected = _project(shim.network, batch.words.map(torch.from_numpy).named())["projected"]
        batch.projected = projected.numpy()[batch.word]
        batch.words = batch.word = None
    if shim.cfg["encoded_width"]:
        batch.encoded = np.zeros((len(batch.slots), shim.cfg["encoded_width"]), dtype=np.float32)
    return words, batch.named()


def _with_matches(batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A sample may have none of the lexicon's words, and the exporter would take that for a rule."""
    stand_ins = {
        name: np.zeros((_N_EXAMPLE_MATCHES, *array.shape[1:]), array.dtype)
        for name, array in batch.items()
        if name.startswith("match_")
    }
    return batch | stand_ins


def _run(
    network: Network, score: Function, batch: dict[str, np.ndarray]
) -> tuple[list[str], dict[str, float]]:
    """The names of the network's outputs, and the largest input of each recurrent layer, by its name."""
    peaks: dict[str, float] = {}

    def note(name: str, layer: nn.Module, inputs: tuple) -> None:
        peaks[name] = inputs[0].abs().max().item()

    watched = replaced(network, lambda name, layer: None)
    for name, layer in watched.named_modules():
        if isinstance(layer, Bidirectional):
            layer.register_forward_pre_hook(partial(note, name))
    scores = score(watched, {name: torch.from_numpy(array) for name, array in batch.items()})
    return list(scores), peaks


def _in_floats(name: str, layer: nn.Module) -> nn.Module | None:
    if isinstance(layer, Bidirectional):
        return Recurrent(layer)
    if isinstance(layer, TreeLayer) and layer.library and layer.kind == "attention":
        return own_attention(layer)
    return WideSide(layer) if isinstance(layer, Side) and has_ranked_attention(layer) else None


def _in_integers(name: str, layer: nn.Module, peaks: dict[str, float]) -> nn.Module | None:
    if isinstance(layer, Bidirectional) and isinstance(layer.ahead, nn.LSTM):
        return IntegerLstm(layer, _HEADROOM * peaks[name])
    # The input's layers are applied in parts, or to no rows at all.
    if type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS and not name.startswith("input."):
        return IntegerLinear(layer.weight, layer.bias)
    return _in_floats(name, layer)


@torch.no_grad()
def network_graphs(shim: ModelShim, sample: list[Doc], *, int8: bool) -> dict[str, bytes]:
    """The graphs of the words and the network, by file name.

    `sample` is several Docs of varied words, which set the range of an 8-bit LSTM.
    """
    words, batch = _example(shim, sample)
    network = shim.network
    projector: nn.Module = network
    project: Function = _project
    score: Function = _score
    if int8 and words:
        tensors: dict[str, Any] = {name: torch.from_numpy(array) for name, array in batch.items()}
        narrowing, network = narrowed(network, Batch(**tensors))
        rows = narrowing(tensors["projected"])
        step = _HEADROOM * rows.abs().max().item() / INPUT_LEVELS
        projector, project = _WordLevels(shim.network.input, narrowing, step), _WordLevels.forward
        score = partial(_score_from_levels, step=step)
        batch["projected"] = _whole_steps(rows, step).numpy()
    outputs, peaks = _run(network, score, batch)
    network = replaced(network, partial(_in_integers, peaks=peaks) if int8 else _in_floats)
    graphs = {NETWORK: trace(network, score, _with_matches(batch), outputs, ragged=("mask",))}
    if words:
        graphs[WORDS] = trace(projector, project, words, ["projected"], ragged=("spelling", "spelled"))
    return graphs


# The transformer


class Transformer(NamedTuple):
    """A Hugging Face encoder, with what its export needs beside the graph.

    `tokenizer` is JSON for the `tokenizers` library. `settings` are for `ExportedTransformer`.
    """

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
    """The transformer inside a component's `tok2vec`. Any other kind of encoder is refused."""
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


def _encoder_layer(name: str, layer: nn.Module, *, int8: bool) -> nn.Module | None:
    if isinstance(layer, nn.LayerNorm):
        return UnfusedNorm(layer)
    return IntegerLinear(layer.weight, layer.bias) if int8 and isinstance(layer, nn.Linear) else None


@torch.no_grad()
def transformer_graph(encoder: nn.Module, *, int8: bool, pieces: list[int] | None = None) -> bytes:
    """From `ids`, (n_sequences, length) with no padding, to the last layer's `vectors`.

    In int8 it may keep only these `pieces` of the table of embeddings, and `ids` then count among them.
    """
    copied = replaced(encoder, partial(_encoder_layer, int8=int8))
    if int8:
        table = copied.get_input_embeddings().weight
        copied.set_input_embeddings(IntegerTable(table if pieces is None else table[pieces]))
    use_floats(copied)
    # The other kinds of attention export with steps that only masks need.
    copied.set_attn_implementation("eager")
    example = {"ids": np.zeros((2, 7), dtype=np.int64)}
    return trace(copied, _encode, example, ["vectors"], ragged=("ids",))
