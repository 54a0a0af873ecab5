"""The one Thinc model around every network. It runs the features, and hands their arrays to torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from thinc.api import Model

from ..layers.network import Network
from ..runtime.arrays import Arrays, Scores, Targets, Words
from ..runtime.decoding.crf import CrfDecoder
from ..runtime.features.reader import FeatureReader
from ..runtime.features.word_cache import WordCache
from ..runtime.recognisers.base import Narrow
from ..runtime.units import Units
from ..runtime.windows import Window, read_units, score_in_windows
from .blueprint import Blueprint, Sizes, Tables
from .encoding import Encoding
from .shim import NetworkShim
from .torch_state import own_state


@dataclass
class ModelInput:
    """With `targets`, the model returns the loss on them, and without, the units' scores."""

    units: Units
    targets: Targets[np.ndarray] | None = None
    narrow: Narrow | None = None


class BlueprintShim(NetworkShim):
    """Also holds the stages before and after the network, which follow from its sizes and weights."""

    def __init__(self, blueprint: Blueprint, *, averaging: float, learn_rate_scale: float) -> None:
        super().__init__(blueprint.network, averaging=averaging, learn_rate_scale=learn_rate_scale)
        self.blueprint = blueprint
        self._crf: CrfDecoder | None = None

    def build(self, sizes: Sizes, tables: Tables) -> None:
        self._features = self.blueprint.features(sizes, tables)
        super().build(sizes, tables)

    def _weights_changed(self) -> None:
        self._features.cache = WordCache()
        self._crf = None

    @property
    def features(self) -> FeatureReader:
        assert self.network is not None
        return self._features

    @property
    def crf(self) -> CrfDecoder:
        """For a head that has one."""
        if self._crf is None:
            self._crf = self.network.head.crf.decoder()
        return self._crf


class NetworkModel(Model[ModelInput, Any]):
    """`tok2vec` is a transformer or any other spaCy encoder, whose output joins the network's input."""

    def __init__(
        self,
        name: str,
        blueprint: Blueprint,
        tok2vec: Model | None,
        *,
        averaging: float,
        learn_rate_scale: float,
    ) -> None:
        super().__init__(
            name,
            _forward,
            layers=[] if tok2vec is None else [tok2vec],
            refs={} if tok2vec is None else {"tok2vec": tok2vec},
            shims=[BlueprintShim(blueprint, averaging=averaging, learn_rate_scale=learn_rate_scale)],
            attrs={"dropout_rate": 0.0},
        )

    @property
    def shim(self) -> BlueprintShim:
        assert isinstance(self.shims[0], BlueprintShim)
        return self.shims[0]

    @property
    def tok2vec(self) -> Model | None:
        return self.layers[0] if self.layers else None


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


def _losses(model: NetworkModel, given: ModelInput, encoding: Encoding | None) -> list[torch.Tensor]:
    """One for each batch of windows."""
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
    with own_state(training=is_train):
        encoding = None if model.tok2vec is None else Encoding(model.tok2vec, given.units, is_train)
        if not is_train:
            return _predict(model, given, encoding), lambda _: given
        losses = _losses(model, given, encoding)

    def backprop(d_loss: float) -> ModelInput:
        with own_state(training=True):
            for loss in losses:
                (d_loss * loss).backward()
            if encoding:
                encoding.backprop()
        return given

    return sum(loss.item() for loss in losses), backprop
