"""What the trainable components with a CRF share."""

import numpy as np

from ..runtime.arrays import Targets
from ..runtime.decoding.crf import CrfDecoder
from ..runtime.decoding.tags import OUTSIDE
from ..runtime.gold import Gold
from ..runtime.recognisers.flat import FlatRecogniser
from ..runtime.units import Units
from .base import EntityPipe, unknown_units

SCORE_WEIGHTS = {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None}


class FlatPipe(FlatRecogniser, EntityPipe):
    """A component whose network's head has a `crf`."""

    @property
    def crf(self) -> CrfDecoder:
        return self.model.shim.crf

    def _targets(self, units: Units, golds: list[Gold]) -> Targets[np.ndarray]:
        unknown = unknown_units(units, golds)
        entities = []
        for doc, gold in enumerate(golds):
            for entity in gold.entities:
                found = units.exactly(doc, entity.start, entity.end)
                if found:
                    entities.append((found.start, found.stop, self._label_index(entity.label)))
                    units.keep_together(found)
                else:
                    unknown[units.touching(doc, entity.start, entity.end)] = True
        allowed = self.crf.scheme.allowed(unknown, entities)
        for doc, gold in enumerate(golds):
            if gold.marked_labels is not None:
                # What this gold leaves outside may be an entity with a label that it does not mark.
                rows = allowed[units.firsts[doc] : units.firsts[doc + 1]]
                rows[rows[:, OUTSIDE]] |= np.isin(self.crf.scheme.label, self._unmarked(gold))
        return Targets(allowed=allowed)
