"""Keeping our networks apart from the PyTorch settings of the program that they run in."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

_IMPORTING_PROCESS = os.getpid()


@contextmanager
def own_state(*, training: bool) -> Iterator[None]:
    """Turn off the program's autocast, and have gradients exactly when training."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(not training))
        stack.enter_context(torch.set_grad_enabled(training))
        for device in "cpu", "cuda":
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        n_threads = torch.get_num_threads()
        if n_threads > 1 and os.getpid() != _IMPORTING_PROCESS:
            # OpenMP's threads do not survive a fork, and a child that waits for them hangs: use none there.
            torch.set_num_threads(1)
            stack.callback(torch.set_num_threads, n_threads)
        yield


def in_single_precision(module: nn.Module) -> nn.Module:
    """Undo the program's default dtype, which new weights take."""
    for parameter in module.parameters():
        if parameter.dtype == torch.get_default_dtype():
            parameter.data = parameter.data.float()
    return module
