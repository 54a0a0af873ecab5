"""The one Thinc model around all three networks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from thinc.api import Model

from ..layers.batch import Batch, Network, Sequences
from .encoding import Encoding
from .features import Features
from .shim import NetworkShim
from .units import Rows, Units, Window, batch_windows, gather_rows, split_windows

_IMPORTING_PROCESS = os.getpid()
_ENCODER_BATCH_UNITS = 1024


@dataclass
class Job:
    """The model's input. It returns each Doc's output rows, or in training the loss on `targets`."""

    docs: list[Units]
    targets: list[Rows] | None = None


class NetworkModel(Model[Job, Any]):
    def __init__(self, name: str, features: Features, shim: NetworkShim, tok2vec: Model | None) -> None:
        layers = [] if tok2vec is None else [tok2vec]
        super().__init__(
            name,
            _forward,
            layers=layers,
            refs={"tok2vec": tok2vec} if layers else {},
            shims=[shim],
            attrs={"dropout_rate": 0.0, "features": features},
        )

    @property
    def features(self) -> Features:
        return self.attrs["features"]

    @property
    def shim(self) -> NetworkShim:
        assert isinstance(self.shims[0], NetworkShim)
        return self.shims[0]

    @property
    def tok2vec(self) -> Model | None:
        return self.layers[0] if self.layers else None


@contextmanager
def _safe_after_fork() -> Iterator[None]:
    """OpenMP's threads do not survive a fork, and a child that waits for them hangs: use none there."""
    n_threads = torch.get_num_threads()
    if n_threads == 1 or os.getpid() == _IMPORTING_PROCESS:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)


def _tensors(rows: Rows, network: Network) -> dict[str, torch.Tensor]:
    device = next(network.parameters()).device
    return {name: torch.from_numpy(array).to(device) for name, array in rows.items()}


def _batches(
    model: NetworkModel, network: Network, docs: list[Units], encoding: Encoding | None
) -> Iterator[tuple[list[Window], Batch]]:
    rows = [model.features.read(units) if len(units) else {} for units in docs]
    max_units = min(network.batch_units, _ENCODER_BATCH_UNITS) if encoding else network.batch_units
    for windows in batch_windows(split_windows(docs, network.context), max_units):
        arrays = model.features.collate(gather_rows(rows, windows), docs[0].doc.vocab)
        features = _tensors(arrays | {"lengths": np.array([len(w.read) for w in windows])}, network)
        encoded = encoding(windows) if encoding else None
        yield (
            windows,
            Batch(Sequences(features.pop("lengths")), features, encoded, model.attrs["dropout_rate"]),
        )


def _predict(model: NetworkModel, docs: list[Units], encoding: Encoding | None) -> list[Rows]:
    network = model.shim.network
    results: list[Rows] = [{} for _ in docs]
    for windows, batch in _batches(model, network, docs, encoding):
        with torch.inference_mode():
            outputs = network(batch)
        for name, tensor in outputs.items():
            array, row = tensor.cpu().numpy(), 0
            for doc, read, keep in windows:
                if name not in results[doc]:
                    results[doc][name] = np.empty((len(docs[doc]), *array.shape[1:]), array.dtype)
                first = row + keep.start - read.start
                results[doc][name][keep.start : keep.stop] = array[first : first + len(keep)]
                row += len(read)
    return results


def _forward(model: NetworkModel, job: Job, is_train: bool) -> tuple[Any, Callable]:
    with _safe_after_fork():
        encoding = None
        if model.tok2vec is not None and any(len(units) for units in job.docs):
            encoding = Encoding(model.tok2vec, job.docs, is_train)
        if not is_train:
            return _predict(model, job.docs, encoding), lambda _: job
    assert job.targets is not None
    learner = model.shim.learner
    losses = [
        learner.loss(batch, _tensors(gather_rows(job.targets, windows), learner))
        for windows, batch in _batches(model, learner, job.docs, encoding)
    ]

    def backprop(d_loss: float) -> Job:
        for loss in losses:
            (d_loss * loss).backward()
        if encoding:
            encoding.backprop()
        return job

    return sum(loss.item() for loss in losses), backprop
