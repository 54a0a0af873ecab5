"""Layers in 8-bit integers, for tracing. Each row has its own scale, so no result depends on its batch."""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from ...layers.int8 import INPUT_LEVELS, WEIGHT_LEVELS, ZERO
from ...layers.sequences import take


def to_levels(weight: Tensor, n_levels: int = WEIGHT_LEVELS) -> tuple[Tensor, Tensor]:
    """weight: (..., width) as int8, and what one step is worth in each row, (...,)."""
    weight = weight.detach()
    steps = torch.maximum(weight.amax(dim=-1), -weight.amin(dim=-1)).float().clamp(min=1e-12) / n_levels
    return (weight / steps[..., None]).round_().to(torch.int8), steps


class IntegerLinear(nn.Module):
    """It can be traced, but not run."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        levels, steps = to_levels(weight)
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


class IntegerTable(nn.Module):
    """A table of embeddings in a quarter of the room. With `hashed`, a key is the sum of two rows."""

    def __init__(self, weight: Tensor, *, hashed: bool = False) -> None:
        super().__init__()
        levels, steps = to_levels(weight, INPUT_LEVELS)
        self.levels = nn.Buffer(levels)
        self.steps = nn.Buffer(steps[:, None])
        self.hashed = hashed

    def forward(self, rows: Tensor) -> Tensor:
        """rows: (...,), or (..., 2) if hashed; to (..., width)."""
        vectors = take(self.levels, rows).float() * take(self.steps, rows)
        return vectors[..., 0, :] + vectors[..., 1, :] if self.hashed else vectors
