"""Running a Hugging Face encoder's linear layers in integers, on an x86 CPU.

It calls oneDNN's operators, which torch does not document, because torch's own dynamic quantisation takes
one scale from the whole batch. tests/layers/test_int8.py pins them.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# Without VNNI a CPU adds two products in 16 bits, which 8-bit inputs and 7-bit weights cannot overflow.
WEIGHT_LEVELS, INPUT_LEVELS, ZERO = 63, 127, 128
_SUPPORTED = "x86" in torch.backends.quantized.supported_engines


class Int8Linear(nn.Linear):
    """Scales each input row on its own, so that a row's result does not depend on its batch.

    The float weights stay, and are what is saved. They must not change once the layer has run.
    """

    _packed: tuple[Tensor, Tensor, Tensor] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_packed": None}

    @torch.no_grad()
    def forward(self, input: Tensor) -> Tensor:
        """input: (..., in_features) to (..., out_features)."""
        if not (_SUPPORTED and input.is_cpu):
            return super().forward(input)
        if self._packed is None:
            steps = _steps(self.weight, WEIGHT_LEVELS)
            weight = torch.ops.onednn.qlinear_prepack((self.weight / steps).round().to(torch.int8), None)
            self._packed = weight, steps[:, 0], torch.zeros(len(steps), dtype=torch.long)
        rows = input.flatten(0, -2)
        steps = _steps(rows, INPUT_LEVELS)
        levels = (rows / steps).add_(ZERO + 0.5).to(torch.uint8)
        output = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, ZERO, *self._packed, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(steps)
        return (output if self.bias is None else output.add_(self.bias)).unflatten(0, input.shape[:-1])


def _steps(rows: Tensor, n_levels: int) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-12) / n_levels


def _without_padding(encoder: nn.Module, *, attention_mask: Tensor, **inputs: Tensor) -> Any:
    """Run the sequences of each length on their own. All arguments are (n_sequences, max_length).

    Padding changes the last bits of attention, and rounding to integers would magnify that layer by layer.
    """
    forward = partial(type(encoder).forward, encoder)
    if not (_SUPPORTED and attention_mask.is_cpu):
        return forward(attention_mask=attention_mask, **inputs)
    lengths, hidden = attention_mask.sum(dim=1, keepdim=True), None
    for length in lengths.unique().tolist():
        places = (attention_mask != 0) & (lengths == length)
        output = forward(**{name: x[places].view(-1, int(length)) for name, x in inputs.items()})
        found = output.last_hidden_state.flatten(0, 1)
        if hidden is None:
            hidden = found.new_zeros(*places.shape, found.shape[1])
        hidden[places] = found
    return type(output)(last_hidden_state=hidden)


def use_int8(encoder: nn.Module) -> None:
    """Change an encoder in place. It can then no longer be trained."""
    if "forward" not in vars(encoder):
        for layer in encoder.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = Int8Linear
        encoder.forward = partial(_without_padding, encoder)


def use_floats(encoder: nn.Module) -> None:
    """Undo `use_int8`, if it has been done."""
    vars(encoder).pop("forward", None)
    for layer in encoder.modules():
        if type(layer) is Int8Linear:
            layer.__class__ = nn.Linear  # type: ignore[assignment]
