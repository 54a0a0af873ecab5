"""The Thinc shim around a torch module: building it, stepping it and storing it."""

import copy
import json
from collections.abc import Callable
from typing import Any

import safetensors.torch
import torch
from thinc.api import Optimizer, Shim, get_torch_default_device

from ..errors import InputError
from .blueprint import Tables
from .torch_state import in_single_precision

SIZES = "__sizes__"
TABLES = "tables."


def encode_sizes(sizes: dict[str, Any]) -> torch.Tensor:
    return torch.frombuffer(bytearray(json.dumps(sizes, sort_keys=True).encode()), dtype=torch.uint8)


def decode_sizes(tensor: torch.Tensor) -> dict[str, Any]:
    return json.loads(tensor.numpy().tobytes())


class NetworkShim(Shim):
    """Holds a network whose sizes, `cfg`, depend on the data, so it is empty until `build` or `from_bytes`.

    `network` predicts, is saved, and stays in eval mode, so threads can share it. Training works on a
    copy, the learner, and `network` follows it as a moving average. (Thinc's `use_averages` does not
    reach torch parameters.)
    """

    def __init__(
        self, make: Callable[[dict[str, Any]], Any], *, averaging: float, learn_rate_scale: float
    ) -> None:
        super().__init__(None)
        if not 0 <= averaging < 1:
            raise InputError(f"averaging is {averaging}, but must be at least 0 and below 1")
        self.tables: Tables = {}
        self._make = make
        self._averaging = averaging
        self._learn_rate_scale = learn_rate_scale
        self._learner: torch.nn.Module | None = None
        self._n_steps = 0

    def _weights_changed(self) -> None:
        """Forget whatever was computed from the old weights."""

    @property
    def is_built(self) -> bool:
        return self._model is not None

    @property
    def network(self) -> Any:
        if self._model is None:
            raise InputError("the component has no weights: train it, or load a trained pipeline")
        return self._model

    @torch.inference_mode(False)
    def build(self, sizes: dict[str, Any], tables: Tables) -> None:
        self._model = in_single_precision(self._make(sizes)).to(get_torch_default_device()).eval()
        self.cfg = dict(sizes)
        self.tables = tables
        self._learner = self._optimizer = None
        self._n_steps = 0
        self._weights_changed()

    def resize(self, **sizes: int) -> None:
        """Grow the network. Labels only ever add rows at the end, so the old weights keep their places."""
        old = self.network.state_dict()
        self.build(self.cfg | sizes, self.tables)
        for name, tensor in self.network.state_dict().items():
            tensor[tuple(map(slice, old[name].shape))] = old[name]

    @property
    def learner(self) -> Any:
        if self._learner is None:
            # What does not train is shared, not copied.
            fixed = {id(p): p for p in self.network.parameters() if not p.requires_grad}
            self._learner = copy.deepcopy(self.network, fixed).train()
            # Thinc's own Adam takes each tensor through NumPy, at three times the cost.
            self._optimizer = torch.optim.Adam(self._learner.parameters(), fused=True)
        return self._learner

    @property
    def _adam(self) -> torch.optim.Optimizer:
        assert self.learner is not None and self._optimizer is not None
        return self._optimizer

    @torch.no_grad()
    def finish_update(self, optimizer: Optimizer) -> None:
        parameters = list(self.learner.parameters())
        if all(parameter.grad is None for parameter in parameters):
            return
        if not (optimizer.b1 and optimizer.b2) or optimizer.use_radam:
            raise InputError("this component trains with Adam.v1 only: change [training.optimizer]")
        if optimizer.grad_clip:
            torch.nn.utils.clip_grad_norm_(parameters, optimizer.grad_clip, foreach=True)
        self._adam.param_groups[0].update(
            lr=optimizer.learn_rate * self._learn_rate_scale,
            betas=(optimizer.b1, optimizer.b2),
            eps=optimizer.eps,
            weight_decay=optimizer.L2,
            decoupled_weight_decay=optimizer.L2_is_weight_decay,
        )
        self._adam.step()
        self._adam.zero_grad()
        self._n_steps += 1
        # Early on the average is short, so that it does not cling to the random start.
        kept = min(self._averaging, self._n_steps / (self._n_steps + 9))
        for average, current in zip(self.network.parameters(), parameters, strict=True):
            if current.requires_grad:
                average.lerp_(current, 1 - kept)
        self._weights_changed()

    def to_device(self, device_type: str, device_id: int) -> None:
        if self.is_built:
            self.network.to("cpu" if device_type == "cpu" else f"cuda:{device_id}")
            self._learner = self._optimizer = None
            self._weights_changed()

    def to_bytes(self) -> bytes:
        if not self.is_built:
            return b""
        tables = {TABLES + name: torch.tensor(array) for name, array in self.tables.items()}
        return safetensors.torch.save(self.network.state_dict() | tables | {SIZES: encode_sizes(self.cfg)})

    def from_bytes(self, data: bytes) -> "NetworkShim":
        if data:
            tensors = safetensors.torch.load(data)
            names = [name for name in tensors if name.startswith(TABLES)]
            tables = {name.removeprefix(TABLES): tensors.pop(name).numpy() for name in names}
            # Building draws random weights, which must not move the program's own random numbers.
            with torch.random.fork_rng(devices=[]):
                self.build(decode_sizes(tensors.pop(SIZES)), tables)
            self.network.load_state_dict(tensors)
        return self

    def training_to_bytes(self) -> bytes:
        """What resuming needs beside `to_bytes`: the learner and Adam's moments."""
        tensors = {"n_steps": torch.tensor(self._n_steps)}
        for name, parameter in self.learner.named_parameters():
            if parameter.requires_grad:
                state = self._adam.state.get(parameter, {}) | {"value": parameter.detach()}
                tensors |= {f"{name}/{key}": value for key, value in state.items()}
        return safetensors.torch.save(tensors)

    def training_from_bytes(self, data: bytes) -> None:
        tensors = safetensors.torch.load(data)
        self._n_steps = int(tensors.pop("n_steps"))
        parameters = dict(self.learner.named_parameters())
        for path, tensor in tensors.items():
            name, key = path.split("/")
            if key == "value":
                parameters[name].data.copy_(tensor)
            else:
                self._adam.state[parameters[name]][key] = tensor.to(parameters[name].device, copy=True)
