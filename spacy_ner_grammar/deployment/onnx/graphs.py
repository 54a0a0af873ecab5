"""The graphs of a trained component: one for its words, and one for the rest of its network."""

from functools import partial
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from torch import Tensor, nn

from ...layers.embeddings import HashEmbedding
from ...layers.encoders import Bidirectional
from ...layers.input import Input
from ...layers.int8 import INPUT_LEVELS
from ...layers.network import Network
from ...models.adapter import BlueprintShim
from ...models.grid_head import Side
from ...runtime.arrays import Batch, Words
from ...runtime.exported.parts import NETWORK, WORDS
from ...runtime.units import Units
from .grid import WideSide, has_ranked_attention
from .integers import IntegerLinear, IntegerTable
from .recurrent import IntegerLstm, Recurrent
from .tracing import Function, replaced, trace

# Below this many weights, scaling a layer's input costs more than integers save.
_LEAST_WEIGHTS = 1 << 15
# A cached word's row and an LSTM's input are clipped this far past the largest value in the sample.
_HEADROOM = 1.25
_N_EXAMPLE_MATCHES = 5


def _project(network: Network, words: dict[str, Tensor]) -> dict[str, Tensor]:
    return {"projected": network.input.project_words(Words(**words))}


def _score(network: Network, batch: dict[str, Any]) -> dict[str, Tensor]:
    return network(Batch(**batch)).named()


class _WordLevels(nn.Module):
    """`Input.project_words` in integers, with its result as a whole number of steps."""

    def __init__(self, input: Input, step: float) -> None:
        super().__init__()
        self.words, self.step = input.words, step
        self.projection: nn.Module = input.projection
        if isinstance(input.projection, nn.Linear):
            weight = input.projection.weight[:, : input.words.width]
            self.projection = IntegerLinear(weight, input.projection.bias)

    def forward(self, words: dict[str, Tensor]) -> dict[str, Tensor]:
        levels = self.projection(torch.cat(self.words(Words(**words)), dim=1)) / self.step
        return {"projected": levels.round().clamp(-INPUT_LEVELS, INPUT_LEVELS).to(torch.int8)}


def _score_from_levels(network: Network, batch: dict[str, Tensor], *, step: float) -> dict[str, Tensor]:
    return _score(network, batch | {"projected": batch["projected"].float() * step})


def _example(shim: BlueprintShim, docs: list[Doc]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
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


def _run(network: Network, batch: dict[str, np.ndarray]) -> tuple[list[str], dict[str, float]]:
    """The names of the network's outputs, and the largest input of each recurrent layer, by its name."""
    peaks: dict[str, float] = {}

    def note(name: str, layer: nn.Module, inputs: tuple) -> None:
        peaks[name] = inputs[0].abs().max().item()

    watched = replaced(network, lambda name, layer: None)
    for name, layer in watched.named_modules():
        if isinstance(layer, Bidirectional):
            layer.register_forward_pre_hook(partial(note, name))
    scores = _score(watched, {name: torch.from_numpy(array) for name, array in batch.items()})
    return list(scores), peaks


def _in_floats(name: str, layer: nn.Module) -> nn.Module | None:
    if isinstance(layer, Bidirectional):
        return Recurrent(layer)
    return WideSide(layer) if isinstance(layer, Side) and has_ranked_attention(layer) else None


def _in_integers(name: str, layer: nn.Module, peaks: dict[str, float]) -> nn.Module | None:
    if isinstance(layer, Bidirectional) and isinstance(layer.ahead, nn.LSTM):
        return IntegerLstm(layer, _HEADROOM * peaks[name])
    if isinstance(layer, HashEmbedding) and name == "input.words.attributes":
        return IntegerTable(layer.weight, hashed=True)
    # The input's layers are applied in parts, or to no rows at all.
    if type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS and not name.startswith("input."):
        return IntegerLinear(layer.weight, layer.bias)
    return _in_floats(name, layer)


@torch.no_grad()
def network_graphs(shim: BlueprintShim, sample: list[Doc], *, int8: bool) -> dict[str, bytes]:
    """By file name. `sample` is several Docs of varied words, which set the range of an 8-bit LSTM."""
    words, batch = _example(shim, sample)
    outputs, peaks = _run(shim.network, batch)
    network = replaced(shim.network, partial(_in_integers, peaks=peaks) if int8 else _in_floats)
    projector: nn.Module = network
    project: Function = _project
    score: Function = _score
    if int8 and words:
        step = _HEADROOM * float(np.abs(batch["projected"]).max()) / INPUT_LEVELS
        projector, project = _WordLevels(network.input, step), _WordLevels.forward
        score = partial(_score_from_levels, step=step)
        batch["projected"] = batch["projected"].astype(np.int8)
    graphs = {NETWORK: trace(network, score, _with_matches(batch), outputs, ragged=("mask",))}
    if words:
        graphs[WORDS] = trace(projector, project, words, ["projected"], ragged=("spelling", "spelled"))
    return graphs
