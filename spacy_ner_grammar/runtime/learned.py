"""What a component learns beside its weights, such as labels and calibration, and how that is stored."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .gazetteer import Gazetteer

_EDGE = 1e-6
# The pull towards "no change", in examples' worth, which keeps a fit on a tiny dev set sane.
_PRIOR = 4.0
_LEAST_SLOPE = 0.05


def _logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))


def _sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


class Calibration(NamedTuple):
    """Platt scaling: a monotone map from a model's raw probabilities to how often it is right."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, probability: float) -> float:
        return _sigmoid(self.slope * _logit(probability) + self.shift)

    def inverse(self, score: float) -> float:
        """The raw probability that is given this score."""
        return _sigmoid((_logit(score) - self.shift) / self.slope)

    @classmethod
    def fit(cls, probabilities: list[float], correct: list[bool]) -> "Calibration":
        """Penalised logistic regression, by steps on a quadratic bound, which cannot diverge."""
        x = np.array([[_logit(p), 1.0] for p in probabilities]).reshape(-1, 2)
        identity, bound = np.array(cls()), x.T @ x / 4 + _PRIOR * np.eye(2)

        def descend(weights: np.ndarray, step: np.ndarray) -> np.ndarray:
            for _ in range(300):
                errors = (1 + np.tanh(x @ weights / 2)) / 2 - np.array(correct)
                weights = weights - step @ (x.T @ errors + _PRIOR * (weights - identity))
            return weights

        weights = descend(identity, np.linalg.inv(bound))
        if weights[0] < _LEAST_SLOPE:
            # The map must keep the order of the scores, so only the shift is free.
            weights = descend(np.array([_LEAST_SLOPE, 0.0]), np.diag([0, 1 / bound[1, 1]]))
        return cls(*weights.tolist())


CFG, NAMES = "cfg", "names.npz"


@dataclass
class Learned:
    """What a component takes from its training data beside its weights.

    Run-time settings are not among these, so that `spacy.load(config=...)` can change those.
    """

    labels: list[str] = field(default_factory=list)
    calibration: Calibration = field(default_factory=Calibration)
    vectors: str | None = None
    """The fingerprint of the pipeline's word vectors, if the model reads them."""
    dependency_labels: list[str] = field(default_factory=list)
    gazetteer: Gazetteer = field(default_factory=Gazetteer)

    def to_files(self, format_version: int) -> dict[str, bytes]:
        """Each file's contents, by name."""
        fields = {"format_version": format_version, **vars(self), "names": len(self.gazetteer)}
        del fields["gazetteer"]
        files = {CFG: json.dumps(fields, indent=2).encode()}
        return files | {NAMES: self.gazetteer.to_bytes()} if self.gazetteer else files

    @classmethod
    def from_files(
        cls, read: Callable[[str], bytes], newest_format: int, folder: str
    ) -> tuple["Learned", int]:
        """Read what `to_files` wrote, and its format's version. `read` gives a file's contents by name."""
        with reading(f"{folder}/{CFG}"):
            fields = dict(json.loads(read(CFG)))
            version = fields.pop("format_version")
            if version > newest_format:
                raise InputError(
                    f"saved in format {version} by a newer release, and this one reads up to format "
                    f"{newest_format}. Upgrade spacy-ner-grammar.",
                    f"{folder}/{CFG}",
                )
            n_names = fields.pop("names", 0)
            fields["calibration"] = Calibration(*fields["calibration"])
            learned = cls(**fields)
        if n_names:
            with reading(f"{folder}/{NAMES}"):
                learned.gazetteer = Gazetteer.from_bytes(read(NAMES))
        return learned, version


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turn any failure to read a stored file into an error that names it."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"cannot be read ({error})", place) from error
    except Exception as error:  # safetensors and ONNX Runtime each raise kinds of their own.
        message = f"missing, damaged, or saved by a model with other settings than config.cfg's ({error})"
        raise InputError(message, place) from error
