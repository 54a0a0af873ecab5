"""Sparing a Hugging Face encoder's linear layers the padding, which is a fifth of a training batch."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class SkipPadding(TorchFunctionMode):
    """Within this context, a linear layer gives zeros where mask: (n_sequences, max_length) is false."""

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
