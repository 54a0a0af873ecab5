"""Saving during training: the best pipeline, and everything that resuming needs."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import srsly
import torch
from spacy.language import Language
from thinc.api import Model, Optimizer, PyTorchShim, to_numpy

from ..files import replacing, replacing_folder, scratch_beside
from ..models.adapter import TorchShim
from ..runtime.saving import save_pipeline
from .result import HistoryRow


@dataclass
class Progress:
    """How far a run has come. `losses` are summed since the last evaluation, and `seconds` is CPU time."""

    step: int = -1
    epoch: int = 0
    words: int = 0
    seconds: float = 0.0
    losses: dict[str, float] = field(default_factory=dict)
    history: list[HistoryRow] = field(default_factory=list)


def save_best(nlp: Language, path: Path, *, changed: list[str] | None) -> None:
    """Write a pipeline so that `path` loads whenever the process dies.

    A folder cannot be replaced in one step, but a file can. So once this run has written `path`, pass the
    components that have `changed` since, and their files are renamed into it one by one.
    """
    if changed is None:
        with replacing_folder(path) as new:
            save_pipeline(nlp, new)
        return
    with scratch_beside(path) as folder:
        new = folder / "new"
        nlp.to_disk(new, exclude=["vocab", "tokenizer", *nlp.component_names])
        for name in changed:
            pipe: Any = nlp.get_pipe(name)
            pipe.to_disk(new / name, exclude=["vocab"])
        for file in sorted(file for file in new.rglob("*") if file.is_file()):
            file.replace(path / file.relative_to(new))


def remove_leftovers(folder: Path) -> None:
    """Delete what a killed run was writing."""
    for leftover in folder.glob(".partial-*"):
        shutil.rmtree(leftover)


def _nodes(pipes: list[Any]) -> Iterator[Model]:
    return (node for pipe in pipes for node in pipe.model.walk())


def _shims(pipes: list[Any]) -> list[TorchShim]:
    return [shim for node in _nodes(pipes) for shim in node.shims if isinstance(shim, TorchShim)]


def _optimizer_keys(pipes: list[Any]) -> Iterator[tuple[int, str]]:
    """Thinc's keys for the parameters. The ids in them differ between processes, but their order does not."""
    for node in _nodes(pipes):
        yield from ((node.id, name) for name in node.param_names)
        for shim in node.shims:
            if isinstance(shim, PyTorchShim):
                yield from ((shim.id, name) for name, _ in shim._model.named_parameters())


def _on_gpu(pipes: list[Any]) -> bool:
    return pipes[0].model.ops.device_type == "gpu"


def save_checkpoint(path: Path, pipes: list[Any], optimizer: Optimizer, progress: Progress) -> None:
    """Write the pipes, the optimizer, the random numbers and the progress to one file."""
    moments = [
        [to_numpy(optimizer.mom1[key]), to_numpy(optimizer.mom2[key]), optimizer.nr_update[key]]
        if key in optimizer.mom1
        else None
        for key in _optimizer_keys(pipes)
    ]
    averages = optimizer.averages or {}
    state = {
        "progress": asdict(progress),
        "pipes": [pipe.to_bytes(exclude=["vocab"]) for pipe in pipes],
        "learners": [shim.training_to_bytes() for shim in _shims(pipes)],
        "moments": moments,
        "averages": [to_numpy(averages[key]) if key in averages else None for key in _optimizer_keys(pipes)],
        "torch_random": torch.get_rng_state().numpy(),
        "cuda_random": torch.cuda.get_rng_state().numpy() if _on_gpu(pipes) else None,
        "numpy_random": np.random.get_state(),
    }
    with replacing(path) as temporary:
        srsly.write_msgpack(temporary, state)


def load_checkpoint(path: Path, pipes: list[Any], optimizer: Optimizer) -> Progress:
    """Put the pipes, the optimizer and the random numbers back as they were, and return the progress."""
    state: Any = srsly.read_msgpack(path)
    for pipe, data in zip(pipes, state["pipes"], strict=True):
        pipe.from_bytes(data, exclude=["vocab"])
    for shim, data in zip(_shims(pipes), state["learners"], strict=True):
        shim.training_from_bytes(data)
    ops = pipes[0].model.ops
    for key, moments, average in zip(
        _optimizer_keys(pipes), state["moments"], state["averages"], strict=True
    ):
        if average is not None and optimizer.averages is not None:
            optimizer.averages[key] = ops.asarray(average.copy())
        if moments is not None:
            optimizer.mom1[key], optimizer.mom2[key] = (ops.asarray(x.copy()) for x in moments[:2])
            optimizer.nr_update[key] = moments[2]
    torch.set_rng_state(torch.tensor(state["torch_random"]))
    if state.get("cuda_random") is not None and _on_gpu(pipes):
        torch.cuda.set_rng_state(torch.tensor(state["cuda_random"]))
    np.random.set_state(tuple(state["numpy_random"]))
    return Progress(**state["progress"])
