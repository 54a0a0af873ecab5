"""A pretrained Hugging Face encoder that gives a vector for each word, and what makes it quick to train."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


class FixedEmbeddings(nn.Module):
    """The subword embeddings, fixed and in half precision, since they can be most of a model."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().half(), requires_grad=False)

    def forward(self, ids: Tensor) -> Tensor:
        """ids: (...,) to (..., width)."""
        return self.weight[ids].float()


class SkipPadding(TorchFunctionMode):
    """Spares an encoder's linear layers the padding, which is a fifth of a training batch.

    Within this context, a linear layer gives zeros where mask: (n_sequences, max_length) is false.
    """

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.shape = mask.shape
        self.rows = mask.flatten().nonzero()[:, 0]

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is not F.linear or kwargs or args[0].shape[:-1] != self.shape:
            return func(*args, **(kwargs or {}))
        padded, *weights = args
        mapped = F.linear(padded.flatten(0, 1).index_select(0, self.rows), *weights)
        output = mapped.new_zeros(self.shape.numel(), mapped.shape[1])
        return output.index_copy_(0, self.rows, mapped).unflatten(0, self.shape)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions of its own for bfloat16."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


class WordTransformer(nn.Module):
    """An encoder whose subword embeddings and lowest `frozen_layers` layers are fixed. The top one trains."""

    def __init__(self, encoder: Any, *, frozen_layers: int, mixed_precision: bool) -> None:
        super().__init__()
        n_layers = encoder.config.num_hidden_layers
        frozen_layers = min(frozen_layers, n_layers - 1)
        encoder.set_input_embeddings(FixedEmbeddings(encoder.get_input_embeddings().weight))
        if frozen_layers:
            lists = (part for part in encoder.modules() if isinstance(part, nn.ModuleList))
            # ALBERT has no such list: its layers share their weights, so none can be frozen.
            layers = next((part for part in lists if len(part) == n_layers), nn.ModuleList())
            encoder.embeddings.requires_grad_(False)
            layers[:frozen_layers].requires_grad_(False)
        self.encoder = encoder
        self.mixed_precision = mixed_precision
        self.width = encoder.config.hidden_size

    def _fastest_way(self, mask: Tensor) -> AbstractContextManager:
        """The context to run the encoder in. Only training has a shortcut."""
        if self.training and self.mixed_precision and has_fast_bfloat16(mask.device):
            if mask.is_cpu:
                # There, PyTorch's fused attention takes several times as long in bfloat16.
                self.encoder.set_attn_implementation("eager")
            return torch.autocast(mask.device.type, torch.bfloat16)
        return SkipPadding(mask) if self.training and mask.is_cpu else nullcontext()

    def forward(self, ids: Tensor, mask: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """The mean of each word's first and last subword, (n_words, width).

        ids, mask: (n_sequences, max_length). first, last: (n_words,), places in `ids` counted row by row.
        """
        with self._fastest_way(mask):
            output = self.encoder(input_ids=ids, attention_mask=mask)
        pieces = output.last_hidden_state.flatten(0, 1).float()
        return (pieces.index_select(0, first) + pieces.index_select(0, last)) / 2
