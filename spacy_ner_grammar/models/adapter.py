"""The one Thinc adapter, which builds, runs, trains and stores any of the networks.

A model's file describes it in a `ModelSettings`, and `register_architecture` gives that a name in spaCy's
registry. A component then holds a `NetworkModel`, whose shim holds the PyTorch network.
"""

import copy
import inspect
import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from spacy.util import registry
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, Shim, get_torch_default_device
from torch import Tensor, nn

from ..errors import InputError
from ..layers.network import Network
from ..runtime.arrays import Arrays, Narrow, Scores, Targets, Words
from ..runtime.decoding.crf import CrfDecoder
from ..runtime.features.reader import FeatureReader, WordCache
from ..runtime.units import Units, Window, Windowing, read_units, score_in_windows
from .encoding import Encoding, pin_revisions
from .forking import delaying_forks

Sizes = dict[str, int]
"""The sizes that depend on the training data, such as `n_labels` and `encoded_width`. They are saved."""
Tables = dict[str, np.ndarray]
"""Fixed arrays that the features read, such as a lexicon. They are saved too."""

# In a file of weights, the name of the sizes, and the prefix of each table's name.
SIZES, TABLES = "__sizes__", "tables."

_BATCH_UNITS = 4096
_TOK2VEC_BATCH_UNITS = 1024
_IMPORTING_PROCESS = os.getpid()


# Describing a model


class Resources(NamedTuple):
    """What there is to go by when a model is first trained."""

    vocab: Vocab
    vectors: Vectors
    has_grammar: bool


@dataclass(frozen=True, kw_only=True)
class ModelSettings(ABC):
    """A model's config keys, as fields, and how its features and its network follow from them."""

    name: ClassVar[str]
    """The name of the Thinc model, by which a component knows its own architecture."""

    whole_documents: bool = True
    """Whether to read across sentence marks, and see line breaks and tabs."""
    averaging: float = 0.998
    """The saved weights are a moving average with this decay. 0 saves the last."""
    learn_rate_scale: float = 1.0
    """Multiplies the optimizer's rate for everything but `tok2vec`."""

    @property
    def characters(self) -> bool:
        """Whether the units are characters, and not tokens."""
        return False

    @abstractmethod
    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        """Check the settings, and take what the model needs from the vocabulary and the vectors."""

    @abstractmethod
    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        """What turns Docs into the network's input."""

    @abstractmethod
    def network(self, sizes: Sizes) -> Network:
        """A new network with random weights."""

    def windowing(
        self, sizes: Sizes, *, least_context: int = 0, batch_units: int = _BATCH_UNITS
    ) -> Windowing:
        """How long texts are cut into windows. Saved models' results depend on these lengths."""
        has_tok2vec = bool(sizes["encoded_width"])
        context = max(16 if self.whole_documents else 32, least_context)
        # A transformer's cost for each word grows with the window, so it gets short ones.
        longest = max(128 if self.whole_documents and has_tok2vec else 256, 8 * context)
        batch_units = min(batch_units, _TOK2VEC_BATCH_UNITS) if has_tok2vec else batch_units
        return Windowing(self.whole_documents, longest, context, batch_units)


def register_architecture(
    name: str, settings_class: type[ModelSettings], **defaults: Any
) -> Callable[..., "NetworkModel"]:
    """Register and return a function that takes `tok2vec` and the fields of `settings_class`.

    An earlier version of an architecture has the same settings with other `defaults`.
    """
    make_settings = partial(settings_class, **defaults)

    def build(*, tok2vec: Model | None = None, **settings: Any) -> NetworkModel:
        return NetworkModel(make_settings(**settings), tok2vec)

    # spaCy fills and checks a config by the function's signature.
    own, fields = inspect.signature(build), inspect.signature(make_settings).parameters.values()
    build.__signature__ = own.replace(parameters=[own.parameters["tok2vec"], *fields])  # type: ignore[attr-defined]
    build.__name__, build.__doc__ = name, settings_class.__doc__
    registry.architectures.register(name, func=build)
    return build


# Keeping apart from the program that the network runs in


@contextmanager
def _own_torch_state(*, training: bool) -> Iterator[None]:
    """Turn off the program's autocast, have gradients exactly when training, and hold back its forks."""
    with ExitStack() as stack:
        stack.enter_context(delaying_forks())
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


def _in_single_precision(module: nn.Module) -> nn.Module:
    """Undo the program's default dtype, which new weights take."""
    for parameter in module.parameters():
        if parameter.dtype == torch.get_default_dtype():
            parameter.data = parameter.data.float()
    return module


def _allow_read_only_disk() -> None:
    """Let libraries import PyTorch's compiler, which makes a cache folder though nothing is compiled."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # No folder is writable, so name one that is there already.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(__file__).parent))


# Holding, stepping and storing a network


def encode_sizes(sizes: dict[str, Any]) -> Tensor:
    """The sizes as the bytes of their JSON, so that they can be stored beside the weights."""
    return torch.frombuffer(bytearray(json.dumps(sizes, sort_keys=True).encode()), dtype=torch.uint8)


def decode_sizes(tensor: Tensor) -> dict[str, Any]:
    """Undo `encode_sizes`."""
    return json.loads(tensor.numpy().tobytes())


class TorchShim(Shim):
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
        self._learner: nn.Module | None = None
        self._n_steps = 0

    def _weights_changed(self) -> None:
        """Forget whatever was computed from the old weights."""

    @property
    def is_built(self) -> bool:
        """Whether there is a network yet."""
        return self._model is not None

    @property
    def network(self) -> Any:
        """The module that predicts and is saved."""
        if self._model is None:
            raise InputError("the component has no weights: train it, or load a trained pipeline")
        return self._model

    @torch.inference_mode(False)
    def build(self, sizes: dict[str, Any], tables: Tables) -> None:
        """Make a network of these sizes, with random weights."""
        _allow_read_only_disk()
        self._model = _in_single_precision(self._make(sizes)).to(get_torch_default_device()).eval()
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
        """The copy of the network that trains. It is made, with its optimizer, on first use."""
        if self._learner is None:
            # What does not train is shared, not copied.
            fixed = {id(p): p for p in self.network.parameters() if not p.requires_grad}
            self._learner = copy.deepcopy(self.network, fixed).train()
            for layer in self._learner.modules():
                if isinstance(layer, nn.RNNBase):
                    # cuDNN wants the weights in one block of memory, and a copy has each on its own.
                    layer.flatten_parameters()
            # Thinc's own Adam takes each tensor through NumPy, at three times the cost.
            self._optimizer = torch.optim.Adam(self._learner.parameters(), fused=True)
        return self._learner

    @property
    def _adam(self) -> torch.optim.Optimizer:
        assert self.learner is not None and self._optimizer is not None
        return self._optimizer

    @torch.no_grad()
    def finish_update(self, optimizer: Optimizer) -> None:
        """Take one step of Adam with the settings of Thinc's optimizer, and update the moving average."""
        parameters = list(self.learner.parameters())
        if all(parameter.grad is None for parameter in parameters):
            return
        if not (optimizer.b1 and optimizer.b2) or optimizer.use_radam:
            raise InputError("this component trains with Adam.v1 only: change [training.optimizer]")
        if optimizer.grad_clip:
            nn.utils.clip_grad_norm_(parameters, optimizer.grad_clip, foreach=True)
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
        """Move the network. Any training starts afresh from its weights."""
        if self.is_built:
            self.network.to("cpu" if device_type == "cpu" else f"cuda:{device_id}")
            self._learner = self._optimizer = None
            self._weights_changed()

    def to_bytes(self) -> bytes:
        """The weights, tables and sizes in the safetensors format, or nothing before there is a network."""
        if not self.is_built:
            return b""
        tables = {TABLES + name: torch.tensor(array) for name, array in self.tables.items()}
        return safetensors.torch.save(self.network.state_dict() | tables | {SIZES: encode_sizes(self.cfg)})

    def from_bytes(self, data: bytes) -> Self:
        """Build the network that `to_bytes` stored."""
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
        """Undo `training_to_bytes`."""
        tensors = safetensors.torch.load(data)
        self._n_steps = int(tensors.pop("n_steps"))
        parameters = dict(self.learner.named_parameters())
        for path, tensor in tensors.items():
            name, key = path.split("/")
            if key == "value":
                parameters[name].data.copy_(tensor)
            else:
                self._adam.state[parameters[name]][key] = tensor.to(parameters[name].device, copy=True)


class ModelShim(TorchShim):
    """The shim of a whole model. It also holds the features before the network, and any CRF decoder after."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(
            settings.network, averaging=settings.averaging, learn_rate_scale=settings.learn_rate_scale
        )
        self.settings = settings
        self._crf: CrfDecoder | None = None

    def build(self, sizes: Sizes, tables: Tables) -> None:
        """Make the features, and a network with random weights."""
        self._features = self.settings.features(sizes, tables)
        super().build(sizes, tables)

    def _weights_changed(self) -> None:
        self._features.cache = WordCache()
        self._crf = None

    @property
    def features(self) -> FeatureReader:
        """What turns Docs into the network's input."""
        assert self.network is not None
        return self._features

    @property
    def crf(self) -> CrfDecoder:
        """The decoder for the present weights of a head that has a CRF."""
        if self._crf is None:
            self._crf = self.network.head.crf.decoder()
        return self._crf


# Running it


@dataclass
class ModelInput:
    """With `targets`, the model returns the loss on them, and without, the units' scores."""

    units: Units
    targets: Targets[np.ndarray] | None = None
    narrow: Narrow | None = None


class NetworkModel(Model[ModelInput, Any]):
    """The Thinc model of a component. It reads the features, and hands their arrays to the network."""

    def __init__(self, settings: ModelSettings, tok2vec: Model | None = None) -> None:
        super().__init__(
            settings.name,
            _forward,
            layers=[] if tok2vec is None else [tok2vec],
            refs={} if tok2vec is None else {"tok2vec": tok2vec},
            shims=[ModelShim(settings)],
            attrs={"dropout_rate": 0.0},
        )
        if tok2vec is not None:
            pin_revisions(tok2vec)

    @property
    def shim(self) -> ModelShim:
        """What holds the network and its features."""
        assert isinstance(self.shims[0], ModelShim)
        return self.shims[0]

    @property
    def settings(self) -> ModelSettings:
        """The settings that the config gave."""
        return self.shim.settings

    @property
    def tok2vec(self) -> Model | None:
        """A transformer or any other spaCy encoder, whose output joins the network's input."""
        return self.layers[0] if self.layers else None

    @property
    def features(self) -> FeatureReader:
        """What turns Docs into the network's input."""
        return self.shim.features

    @property
    def crf(self) -> CrfDecoder:
        """The decoder of a head that has a CRF."""
        return self.shim.crf

    def score(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        """The network's scores for the units. `narrow` drops what decoding does not need, batch by batch."""
        return self.predict(ModelInput(units, narrow=narrow))


def _to_tensors(arrays: Arrays, network: Network) -> Any:
    device = next(network.parameters()).device
    return arrays.map(lambda array: torch.as_tensor(array, device=device))


def _predict(model: NetworkModel, given: ModelInput, encoding: Encoding | None) -> Scores[np.ndarray]:
    network, features = model.shim.network, model.shim.features

    def project(words: Words[np.ndarray]) -> np.ndarray:
        return network.input.project_words(_to_tensors(words, network)).cpu().numpy()

    def score(windows: list[Window]) -> Scores[np.ndarray]:
        batch = _to_tensors(features.batch(given.units, windows, project), network)
        batch.encoded = encoding(windows) if encoding else None
        scores = network(batch).map(lambda tensor: tensor.cpu().numpy())
        return given.narrow(scores) if given.narrow else scores

    features.cache_words(given.units, project)
    return score_in_windows(given.units, features.windowing, score)


def _losses(model: NetworkModel, given: ModelInput, encoding: Encoding | None) -> list[Tensor]:
    """The loss of each batch of windows."""
    assert given.targets is not None
    learner, features = model.shim.learner, model.shim.features
    learner.input.dropout = model.attrs["dropout_rate"]
    losses = []
    for windows in features.windowing.batches(given.units):
        batch = _to_tensors(features.batch(given.units, windows), learner)
        batch.encoded = encoding(windows) if encoding else None
        rows = read_units(windows)
        targets = given.targets.map(lambda array, rows=rows: array[rows])  # type: ignore[misc]
        losses.append(learner.loss(batch, _to_tensors(targets, learner)))
    return losses


def _forward(model: NetworkModel, given: ModelInput, is_train: bool) -> tuple[Any, Callable]:
    with _own_torch_state(training=is_train):
        encoding = None if model.tok2vec is None else Encoding(model.tok2vec, given.units, is_train)
        if not is_train:
            return _predict(model, given, encoding), lambda _: given
        losses = _losses(model, given, encoding)

    def backprop(d_loss: float) -> ModelInput:
        with _own_torch_state(training=True):
            for loss in losses:
                (d_loss * loss).backward()
            if encoding:
                encoding.backprop()
        return given

    return sum(loss.item() for loss in losses), backprop
