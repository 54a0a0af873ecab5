"""A component's stored form: `cfg` (JSON), `weights.safetensors`, and `tok2vec` if it has an encoder."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from safetensors import SafetensorError

from ..errors import InputError
from ..models.adapter import NetworkModel
from ..runtime.calibration import Calibration

FORMAT_VERSION = 1
CFG, WEIGHTS, TOK2VEC = "cfg", "weights.safetensors", "tok2vec"


@dataclass
class Learned:
    """What a component takes from its training data, beside the weights.

    Run-time settings are not among them, so that `spacy.load(config=...)` can change those.
    """

    labels: list[str] = field(default_factory=list)
    calibration: Calibration = field(default_factory=Calibration)
    vectors: str | None = None
    dependency_labels: list[str] = field(default_factory=list)


def dump(learned: Learned, model: NetworkModel, exclude: Iterable[str]) -> dict[str, bytes]:
    cfg = {"format_version": FORMAT_VERSION, **vars(learned)}
    files = {CFG: json.dumps(cfg, indent=2).encode(), WEIGHTS: model.shim.to_bytes()}
    if model.tok2vec is not None and TOK2VEC not in exclude:
        files[TOK2VEC] = model.tok2vec.to_bytes()
    return files


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        message = f"missing, damaged, or saved by a model with other settings than config.cfg's ({error})"
        raise InputError(message, place) from error


def restore(
    model: NetworkModel, read: Callable[[str], bytes], folder: str, exclude: Iterable[str]
) -> Learned:
    """Load the model from the files that `read` gives by name. `folder` is for messages."""
    with _reading(f"{folder}/{CFG}"):
        cfg: dict[str, Any] = dict(json.loads(read(CFG)))
        if (version := cfg.pop("format_version")) > FORMAT_VERSION:
            raise InputError(
                f"saved in format {version} by a newer release, and this one reads up to format "
                f"{FORMAT_VERSION}. Upgrade spacy-ner-grammar.",
                f"{folder}/{CFG}",
            )
        cfg["calibration"] = Calibration(*cfg["calibration"])
        learned = Learned(**cfg)
    with _reading(f"{folder}/{WEIGHTS}"):
        weights = read(WEIGHTS)
        model.shim.from_bytes(weights)
        n_labels = model.shim.cfg["n_labels"] if weights else 0
        if n_labels != len(learned.labels):
            raise ValueError(f"weights for {n_labels} labels, where {CFG} lists {len(learned.labels)}")
    if model.tok2vec is not None and TOK2VEC not in exclude:
        with _reading(f"{folder}/{TOK2VEC}"):
            model.tok2vec.from_bytes(read(TOK2VEC))
    return learned
