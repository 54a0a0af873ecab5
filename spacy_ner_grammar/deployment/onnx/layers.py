"""Stand-ins for PyTorch layers, in the forms that ONNX Runtime runs fastest. Most can be traced, but not run.

In 8-bit integers each row has its own scale, so no result depends on its batch.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from ...layers.encoders import Bidirectional
from ...layers.int8 import INPUT_LEVELS, WEIGHT_LEVELS, ZERO
from ...layers.sequences import Sequences, take
from ...models.norg import TreeLayer
from ...models.tcaa_grid import Side

# Where each of ONNX's gates lies among PyTorch's.
_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}
_SATURATING = 20.0


def _to_levels(weight: Tensor, n_levels: int = WEIGHT_LEVELS) -> tuple[Tensor, Tensor]:
    """weight: (..., width) as int8, and what one step is worth in each row, (...,)."""
    weight = weight.detach()
    steps = torch.maximum(weight.amax(dim=-1), -weight.amin(dim=-1)).float().clamp(min=1e-12) / n_levels
    return (weight / steps[..., None]).round_().to(torch.int8), steps


class IntegerLinear(nn.Module):
    """A linear layer whose weights and input are both in 8 bits."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        levels, steps = _to_levels(weight)
        self.levels = nn.Buffer(levels.T.contiguous())
        self.steps = nn.Buffer(steps)
        self.input_step = nn.Buffer(torch.tensor(1 / INPUT_LEVELS, dtype=torch.float32))
        self.zero = nn.Buffer(torch.tensor(ZERO, dtype=torch.uint8))
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        """x: (..., input_width) to (..., width)."""
        peaks = x.abs().amax(dim=-1, keepdim=True) + 1e-12
        inputs = [x / peaks, self.input_step, self.zero]
        levels = symbolic("QuantizeLinear", inputs, dtype=torch.uint8, shape=x.shape)
        output = symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            [levels, self.levels, self.input_step, self.steps, self.zero],
            dtype=x.dtype,
            shape=(*x.shape[:-1], len(self.steps)),
            version=1,
        )
        return output * peaks if self.bias is None else output * peaks + self.bias


class UnfusedNorm(nn.Module):
    """A layer norm that ONNX Runtime does not join to the sum before it, which would be far slower."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, x: Tensor) -> Tensor:
        """x: (..., width) to the same shape."""
        return self.norm(x.unsqueeze(0)).squeeze(0)


class IntegerTable(nn.Module):
    """A table of embeddings in a quarter of the room. With `hashed`, a key is the sum of two rows."""

    def __init__(self, weight: Tensor, *, hashed: bool = False) -> None:
        super().__init__()
        levels, steps = _to_levels(weight, INPUT_LEVELS)
        self.levels = nn.Buffer(levels)
        self.steps = nn.Buffer(steps[:, None])
        self.hashed = hashed

    def forward(self, rows: Tensor) -> Tensor:
        """rows: (...,), or (..., 2) if hashed; to (..., width)."""
        vectors = take(self.levels, rows).float() * take(self.steps, rows)
        return vectors[..., 0, :] + vectors[..., 1, :] if self.hashed else vectors


def _by_gate(layer: Bidirectional, name: str, size: int) -> Tensor:
    """One kind of weight, as (2 directions, n_gates, size, n_inputs). Any further units are zero."""
    halves = []
    for cell in layer.ahead, layer.back:
        order = _GATES[cell.mode]
        weight = getattr(cell, name).detach().reshape(len(order), cell.hidden_size, -1)[order]
        extra = size - cell.hidden_size
        halves.append(F.pad(weight, (0, extra if name == "weight_hh_l0" else 0, 0, extra)))
    return torch.stack(halves)


class Recurrent(nn.Module):
    """A `Bidirectional` layer as ONNX's own LSTM or GRU operator, which takes the sequences' lengths.

    Each direction gets `extra_units` more, which the output leaves out.
    """

    def __init__(self, layer: Bidirectional, extra_units: int = 0) -> None:
        super().__init__()
        self.operator = layer.ahead.mode
        self.widths = layer.ahead.hidden_size, layer.back.hidden_size
        self.size = max(self.widths) + extra_units
        self.input_weight = nn.Buffer(_by_gate(layer, "weight_ih_l0", self.size).flatten(1, 2))
        self.state_weight = nn.Buffer(_by_gate(layer, "weight_hh_l0", self.size).flatten(1, 2))
        biases = [_by_gate(layer, name, self.size).flatten(1) for name in ("bias_ih_l0", "bias_hh_l0")]
        self.bias = nn.Buffer(torch.cat(biases, dim=1))

    def _prepare(self, x: Tensor) -> Tensor:
        return x

    def _operator(self, steps: Tensor, lengths: Tensor) -> tuple[str, list[Tensor | None]]:
        return self.operator, [steps, self.input_weight, self.state_weight, self.bias, lengths]

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """x: (n_units, input_width) to (n_units, width)."""
        n_sequences, max_length = sequences.mask.shape
        rows, _ = sequences.steps(backwards=False)
        name, inputs = self._operator(take(self._prepare(x), rows), sequences.lengths.int())
        settings: dict = {"direction": "bidirectional", "hidden_size": self.size}
        if self.operator == "GRU":
            settings["linear_before_reset"] = 1
        shape = max_length, 2, n_sequences, self.size
        version = 1 if "::" in name else None
        output = symbolic(name, inputs, settings, dtype=x.dtype, shape=shape, version=version)
        ahead = 2 * n_sequences * sequences.position + sequences.sequence
        places = torch.stack([ahead, ahead + n_sequences], dim=1)
        both = take(output.reshape(-1, self.size), places)
        if self.widths[0] == self.widths[1]:
            return both[..., : self.widths[0]].reshape(-1, sum(self.widths))
        return torch.cat([both[:, 0, : self.widths[0]], both[:, 1, : self.widths[1]]], dim=1)


class IntegerLstm(Recurrent):
    """ONNX Runtime's 8-bit LSTM, made to give a sequence the same result in any batch.

    That operator scales its input, and its state at each step, by their extremes over the whole batch.
    Here the extremes never change. The input is clipped at `limit`, and gains two columns that hold -limit
    and +limit. The state gains two units whose gates are wide open, which no other unit can outgrow.
    """

    def __init__(self, layer: Bidirectional, limit: float) -> None:
        super().__init__(layer, extra_units=2)
        self.limit = limit
        gates = self.bias.view(2, 8, self.size)
        gates[:, :4, -2:] = _SATURATING
        gates[:, 3, -1] = -_SATURATING
        input_levels, input_steps = _to_levels(F.pad(self.input_weight, (1, 1)))
        state_levels, state_steps = _to_levels(self.state_weight)
        self.input_weight = nn.Buffer(input_levels.mT.contiguous())
        self.state_weight = nn.Buffer(state_levels.mT.contiguous())
        self.input_steps = nn.Buffer(input_steps)
        self.state_steps = nn.Buffer(state_steps)
        self.zeros = nn.Buffer(torch.zeros_like(input_steps, dtype=torch.int8))

    def _prepare(self, x: Tensor) -> Tensor:
        lowest = x.new_full((x.shape[0], 1), -self.limit)
        return torch.cat([lowest, x.clamp(-self.limit, self.limit), -lowest], dim=1)

    def _operator(self, steps: Tensor, lengths: Tensor) -> tuple[str, list[Tensor | None]]:
        _, inputs = super()._operator(steps, lengths)
        scales = [self.input_steps, self.zeros, self.state_steps, self.zeros]
        return "com.microsoft::DynamicQuantizeLSTM", [*inputs, None, None, None, *scales]


def own_attention(layer: TreeLayer) -> TreeLayer:
    """The same graph attention without torch-geometric, whose number of edges depends on the parse."""
    with torch.device("meta"):
        own = TreeLayer("attention", directions=list(layer.layers), library=False, **layer.arguments)
    own.load_state_dict(layer.state_dict(), assign=True)
    return own


def has_ranked_attention(side: Side) -> bool:
    """Whether `WideSide` can stand in for this one."""
    return hasattr(side, "attention") and side.attention.rank > 0


class WideSide(nn.Module):
    """TCAA's `Side`, laid out for ONNX Runtime, which is slow on a short last axis.

    Every large tensor ends in one axis of n_spans * n_classes.
    """

    def __init__(self, side: Side) -> None:
        super().__init__()
        self.side = side

    def forward(self, endpoints: Sequence[Tensor], columns: Tensor, cells: list[Tensor]) -> Tensor:
        """The arguments and the result are those of `Side`."""
        side, attention = self.side, self.side.attention
        grid, gate, *roles = cells
        n_spans, n_classes = columns.shape[1], len(side.bias)
        head, tail, keys = (
            F.linear(x, factor[:-1].T, factor[-1]) for x, factor in zip(roles, attention.factors, strict=True)
        )
        # A product with this repeats each span once for each class.
        spread = torch.eye(n_spans).repeat_interleave(n_classes, dim=1)
        beyond = torch.full((n_spans, n_spans), -1e30).tril(-1) @ spread
        queries = ((head * tail).mT @ spread) * attention.scales.T.repeat(1, n_spans)
        scores = torch.bmm(keys, queries) + beyond
        weights = (scores - scores.amax(dim=1, keepdim=True)).exp()
        # The softmax's division can wait until after the ReLU, when there is less to divide.
        gated = (torch.bmm(grid.mT, weights) * (gate.mT @ spread)).relu()
        logits = (gated * side.weight.T.repeat(1, n_spans)).sum(dim=1) / weights.sum(dim=1)
        return logits.unflatten(1, (n_spans, n_classes)) + side.pair_logits(endpoints, columns)
