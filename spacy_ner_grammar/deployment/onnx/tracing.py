"""From a PyTorch module to the bytes of an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError

# The first with Gelu as one operator.
_OPSET = 20
Function = Callable[[Any, dict[str, Tensor]], dict[str, Tensor]]


class _Call(nn.Module):
    def __init__(self, module: nn.Module, function: Function, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.module = module
        self.function, self.inputs, self.outputs = function, inputs, outputs

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        found = self.function(self.module, dict(zip(self.inputs, tensors, strict=True)))
        return [found[name] for name in self.outputs]


def replaced(module: nn.Module, replacement: Callable[[str, nn.Module], nn.Module | None]) -> Any:
    """A copy that shares the weights, with each layer for which `replacement` gives another swapped."""
    shared = {id(parameter): parameter for parameter in module.parameters()}
    copied = copy.deepcopy(module, shared)
    for name, layer in list(copied.named_modules()):
        new = replacement(name, layer)
        if new is not None:
            copied.set_submodule(name, new)
    return copied


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter has much to say about PyTorch's own insides, and nothing that a user can act on."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def trace(
    module: nn.Module,
    function: Function,
    example: dict[str, np.ndarray],
    outputs: list[str],
    *,
    ragged: tuple[str, ...] = (),
) -> bytes:
    """The graph of `function(module, inputs)`, for any length of each input's first axis.

    The inputs named in `ragged` have a free second axis too. No free axis may be 0 or 1 in the example.
    """
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    free = torch.export.Dim.DYNAMIC
    shapes = [{0: free, 1: free} if name in ragged else {0: free} for name in example]
    tensors = [torch.tensor(array) for array in example.values()]
    try:
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                _Call(module, function, list(example), outputs).eval(),
                (tensors,),
                input_names=list(example),
                output_names=outputs,
                dynamic_shapes=(shapes,),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"PyTorch cannot export this network to ONNX: {cause}") from error
    assert program is not None
    # Each node has the stack that made it, with the paths of this machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto.SerializeToString()
