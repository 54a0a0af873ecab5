"""A pretrained Hugging Face encoder that gives a vector for each word."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from .padding import SkipPadding


class PieceTable(nn.Module):
    """The embeddings of the word pieces, fixed and in half precision: they can be most of a model."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().half(), requires_grad=False)

    def forward(self, ids: Tensor) -> Tensor:
        return self.weight[ids].float()


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


class WordTransformer(nn.Module):
    """The embeddings and the lowest `frozen_layers` layers do not train."""

    def __init__(self, encoder: Any, *, frozen_layers: int, mixed_precision: bool) -> None:
        super().__init__()
        n_layers = encoder.config.num_hidden_layers
        if not 0 <= frozen_layers < n_layers:
            raise InputError(f"frozen_layers is {frozen_layers}, but must be from 0 to {n_layers - 1}")
        encoder.set_input_embeddings(PieceTable(encoder.get_input_embeddings().weight))
        if frozen_layers:
            lists = (part for part in encoder.modules() if isinstance(part, nn.ModuleList))
            layers = next(part for part in lists if len(part) == n_layers)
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
        """The mean of each word's first and last piece, (n_words, width). See `Pieces` for the shapes."""
        with self._fastest_way(mask):
            output = self.encoder(input_ids=ids, attention_mask=mask)
        pieces = output.last_hidden_state.flatten(0, 1).float()
        return (pieces.index_select(0, first) + pieces.index_select(0, last)) / 2
