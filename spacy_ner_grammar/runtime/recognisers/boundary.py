"""Flat entities whose edges may lie inside a token, with the probability that one starts or ends."""

from itertools import pairwise

import numpy as np
from spacy.tokens import Doc

from ..arrays import Scores
from ..boundaries import split_tokens, write_boundaries
from ..units import Units
from .base import Prediction
from .flat import FlatRecogniser


class BoundaryRecogniser(FlatRecogniser):
    """It has one more setting, `inside_token`."""

    @property
    def has_boundary_tasks(self) -> bool:
        raise NotImplementedError

    def _empty_predictions(self, units: Units, scores: Scores[np.ndarray]) -> list[Prediction]:
        predictions = super()._empty_predictions(units, scores)
        sides = [("start", units.starts, scores.starts), ("end", units.ends - 1, scores.ends)]
        for side, offsets, logits in sides if self.has_boundary_tasks else ():
            probabilities = np.zeros(0) if logits is None else (1 + np.tanh(logits / 2)) / 2
            for prediction, (first, stop) in zip(predictions, pairwise(units.firsts.tolist()), strict=True):
                prediction.boundaries[side] = offsets[first:stop], probabilities[first:stop]
        return predictions

    def annotate(self, doc: Doc, prediction: Prediction) -> None:
        if self.cfg["inside_token"] == "split" and prediction.entities:
            split_tokens(doc, [edge for entity in self.accepted(prediction) for edge in entity.fragments[0]])
        super().annotate(doc, prediction)
        write_boundaries(doc, prediction.boundaries)
