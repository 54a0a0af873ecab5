"""A `Bidirectional` layer as ONNX's own LSTM or GRU operator, which takes the sequences' lengths."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from ...layers.encoders import Bidirectional
from ...layers.sequences import Sequences, take
from .integers import to_levels

# Where each of ONNX's gates lies among PyTorch's.
_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}
_SATURATING = 20.0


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
    """It can be traced, but not run. Each direction gets `extra_units` more, which the output leaves out."""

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
        input_levels, input_steps = to_levels(F.pad(self.input_weight, (1, 1)))
        state_levels, state_steps = to_levels(self.state_weight)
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
