"""Giving an LSTM fewer inputs, where it makes little use of the rest.

Three fifths of a small model's products multiply the words' rows by the LSTM's input weights. What comes out
varies in far fewer directions than a row has columns, so a row need only hold its principal components. The
step to those depends on the word alone, and so is taken before the row is cached.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...layers.embeddings import Input
from ...layers.encoders import Bidirectional
from ...layers.network import Network
from ...runtime.arrays import Batch
from .tracing import replaced

# Of the variance in the LSTM's gates. This changes one or two entities in a hundred.
_MOST_LOST = 0.006
# `IntegerLstm` adds two columns, and ONNX Runtime multiplies sixteen at a time.
_WIDTHS = range(30, 1024, 16)
_LEAST_UNITS_A_COLUMN = 4


def _input_from(input: Input, projected: Tensor, line_breaks: Tensor | None = None) -> Tensor:
    """What an input that reads only words makes of their rows. It needs no layout of the sequences."""
    return input(Batch(torch.empty(0), torch.empty(0), projected=projected, line_breaks=line_breaks))


class Narrowing(nn.Module):
    """From a word's row to the principal components of the input that it gives."""

    def __init__(self, input: Input, to_components: Tensor, mean: Tensor) -> None:
        super().__init__()
        self.input = input
        self.weight = nn.Buffer(to_components)
        self.bias = nn.Buffer(-to_components @ mean)

    def forward(self, projected: Tensor) -> Tensor:
        """projected: (n_words, input_width) to (n_words, n_components)."""
        return F.linear(_input_from(self.input, projected), self.weight, self.bias)


class _NarrowInput(nn.Module):
    """Stands in for `Input`, where the rows have been through a `Narrowing`."""

    def __init__(self, line_break: Tensor) -> None:
        super().__init__()
        self.line_break = nn.Buffer(line_break)

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        assert batch.projected is not None
        if batch.line_breaks is None:
            return batch.projected
        return batch.projected + batch.line_breaks[:, None] * self.line_break


def _first_lstm(network: Network) -> Bidirectional | None:
    """The LSTM that alone reads the input, if that is a projection of words and of nothing else."""
    input = network.input
    if not isinstance(input.projection, nn.Linear) or input.projection.in_features != input.words.width:
        return None
    layer = network.encoder.layers[0] if network.encoder else None
    return layer if isinstance(layer, Bidirectional) and isinstance(layer.ahead, nn.LSTM) else None


def _main_directions(gates: Tensor, needed: Tensor) -> Tensor:
    """Orthonormal columns that span `needed`, (n_gates,), and nearly all the variance of `gates`.

    gates: (n_units, n_gates), centred.
    """
    _, sizes, directions = torch.linalg.svd(gates, full_matrices=False)
    variances = sizes.square()
    width = next(n for n in _WIDTHS if variances[n - 1 :].sum() <= _MOST_LOST * variances.sum())
    directions = torch.linalg.qr(torch.cat([needed[None], directions[: width - 1]]).T).Q
    # Turned at random, the components are all of one size, so that one 8-bit scale suits them.
    noise = torch.randn(2 * [directions.shape[1]], generator=torch.Generator().manual_seed(0))
    return directions @ torch.linalg.qr(noise).Q


@torch.no_grad()
def narrowed(network: Network, sample: Batch[Tensor]) -> tuple[nn.Module, Network]:
    """A step that makes the words' rows narrower, and a copy of the network that reads its result.

    `sample` has the rows of varied words. If they cannot be narrowed, the step does nothing.
    """
    lstm, input, projected = _first_lstm(network), network.input, sample.projected
    if lstm is None or projected is None or len(projected) < _LEAST_UNITS_A_COLUMN * input.width:
        return nn.Identity(), network
    x = _input_from(input, projected)
    everywhere = None if sample.line_breaks is None else torch.ones_like(sample.line_breaks)
    line_break = (_input_from(input, projected, everywhere) - x).mean(dim=0)
    weight = torch.cat([cell.get_parameter("weight_ih_l0") for cell in lstm.children()])
    mean = x.mean(dim=0)
    to_gates = _main_directions((x - mean) @ weight.T, weight @ line_break)
    to_components = to_gates.T @ weight
    if len(to_components) >= input.width:
        return nn.Identity(), network

    copied = replaced(network, lambda name, layer: None)
    copied.input = _NarrowInput(to_components @ line_break)
    cells = list(copied.encoder.layers[0].children())
    for cell, own_gates in zip(cells, to_gates.split([4 * cell.hidden_size for cell in cells]), strict=True):
        cell.bias_ih_l0 = nn.Parameter(cell.bias_ih_l0 + cell.weight_ih_l0 @ mean)
        cell.weight_ih_l0 = nn.Parameter(own_gates)
        cell.input_size = len(to_components)
    return Narrowing(input, to_components, mean), copied
