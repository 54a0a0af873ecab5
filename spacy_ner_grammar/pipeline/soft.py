"""A teacher's soft predictions on a reference Doc, and drawing one annotation from them.

Training draws anew at every step, so its expected loss is the cross-entropy with the teacher.
"""

from itertools import groupby

import numpy as np
from spacy.tokens import Doc

from ..runtime.entities import Entity, read_entities

SOFT_KEY = "ner_grammar_teacher"


def draw_entities(reference: Doc, *, flat: bool) -> list[Entity]:
    """Each entity is drawn with its probability. A span takes one label, and flat entities do not overlap."""
    scores = {entity: score or 0.0 for entity, score in read_entities(reference, SOFT_KEY).items()}
    drawn: list[Entity] = []
    covering: list[Entity] = []
    for _, group in groupby(sorted(scores), key=lambda entity: entity.start if flat else entity.fragments):
        rivals = list(group)
        start = rivals[0].start
        covering = [entity for entity in covering if entity.end > start] if flat else []
        # Rivals get their turn only when no earlier entity runs over them, so their chances are scaled up.
        chance = np.random.random() * max(0.0, 1 - sum(scores[entity] for entity in covering))
        covering += rivals
        if flat and drawn and drawn[-1].end > start:
            continue
        for entity in rivals:
            if (chance := chance - scores[entity]) < 0:
                drawn.append(entity)
                break
    return drawn
