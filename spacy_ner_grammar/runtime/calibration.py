"""Platt scaling: a monotone map from a model's raw probabilities to how often it is right."""

import math
from typing import NamedTuple

import numpy as np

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
    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, probability: float) -> float:
        return _sigmoid(self.slope * _logit(probability) + self.shift)

    def inverse(self, score: float) -> float:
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
