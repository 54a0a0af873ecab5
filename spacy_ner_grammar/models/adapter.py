"""The one Thinc model around all three networks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from spacy.vocab import Vocab
from thinc.api import Model

from ..layers.batch import Batch, Network, Sequences
from ..runtime.units import (
    Rows,
    Units,
    Window,
    batch_windows,
    first_rows,
    gather_rows,
    kept_rows,
    split_windows,
)
from .encoding import Encoding
from .features import Features
from .shim import NetworkShim

_IMPORTING_PROCESS = os.getpid()
_ENCODER_BATCH_UNITS = 1024


@dataclass
class Job:
    """The model's input. It returns the Docs' output rows end to end, or the loss on `targets`."""

    docs: list[Units]
    targets: list[Rows] | None = None
    every_label: bool = False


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


def _projected_words(model: NetworkModel, keys: np.ndarray, vocab: Vocab) -> np.ndarray:
    network = model.shim.network

    def compute(units: np.ndarray) -> np.ndarray:
        features = _tensors(model.features.words(keys[units], vocab), network)
        return network.project_words(features).cpu().numpy()

    return model.shim.word_cache.rows(keys[:, 0], compute)


def _batches(
    model: NetworkModel, network: Network, docs: list[Units], encoding: Encoding | None
) -> Iterator[tuple[list[Window], Batch]]:
    vocab = docs[0].doc.vocab
    rows, firsts = model.features.read(docs), first_rows(docs)
    max_units = min(network.batch_units, _ENCODER_BATCH_UNITS) if encoding else network.batch_units
    for windows in batch_windows(split_windows(docs, network.context), max_units):
        arrays = gather_rows(rows, firsts, windows)
        if (keys := arrays.pop("keys", None)) is not None:
            if network.training:
                arrays |= model.features.words(keys, vocab)
            else:
                arrays["projected"] = _projected_words(model, keys, vocab)
        features = _tensors(arrays | {"lengths": np.array([len(w.read) for w in windows])}, network)
        encoded = encoding(windows) if encoding else None
        yield (
            windows,
            Batch(Sequences(features.pop("lengths")), features, encoded, model.attrs["dropout_rate"]),
        )


@torch.inference_mode()
def _predict(model: NetworkModel, job: Job, encoding: Encoding | None) -> Rows:
    network, firsts = model.shim.network, first_rows(job.docs)
    results: Rows = {}
    for windows, batch in _batches(model, network, job.docs, encoding):
        kept, places = kept_rows(firsts, windows)
        batch.every_label = job.every_label
        for name, tensor in network(batch).items():
            array = tensor.cpu().numpy()
            if name not in results:
                results[name] = np.empty((firsts[-1], *array.shape[1:]), array.dtype)
            results[name][places] = array[kept]
    return results


def _forward(model: NetworkModel, job: Job, is_train: bool) -> tuple[Any, Callable]:
    if not any(map(len, job.docs)):
        return (0.0 if is_train else {}), lambda _: job
    with _safe_after_fork():
        encoding = None if model.tok2vec is None else Encoding(model.tok2vec, job.docs, is_train)
        if not is_train:
            return _predict(model, job, encoding), lambda _: job
    assert job.targets is not None
    learner, firsts = model.shim.learner, first_rows(job.docs)
    targets = {name: np.concatenate([rows[name] for rows in job.targets]) for name in job.targets[0]}
    losses = [
        learner.loss(batch, _tensors(gather_rows(targets, firsts, windows), learner))
        for windows, batch in _batches(model, learner, job.docs, encoding)
    ]

    def backprop(d_loss: float) -> Job:
        for loss in losses:
            (d_loss * loss).backward()
        if encoding:
            encoding.backprop()
        return job

    return sum(loss.item() for loss in losses), backprop
