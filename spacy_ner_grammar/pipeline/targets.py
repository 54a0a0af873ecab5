"""From a reference Doc to what a network's loss is taken against: tags, boundaries or cells of a grid.

A reference holds either gold, or a teacher's entities with their probabilities. From those, training draws a
new annotation at every step, so its expected loss is the cross-entropy with the teacher.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from spacy.attrs import LOWER
from spacy.tokens import Doc

from ..runtime.arrays import Targets
from ..runtime.decoding.crf import OUTSIDE, TagScheme
from ..runtime.decoding.paths import IGNORED, Path, encode_entities
from ..runtime.entities import Entity, read_entities
from ..runtime.gold import Gold
from ..runtime.units import Units

SOFT_KEY = "ner_grammar_teacher"
"""The span group of a reference that holds a teacher's entities and their probabilities."""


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


def read_gold(reference: Doc, spans_key: str | None) -> Gold:
    """The gold in the group `spans_key`, or with None in `doc.ents`. A teacher's Doc gives a new draw."""
    if SOFT_KEY in reference.spans:
        return Gold(draw_entities(reference, flat=spans_key is None))
    return Gold.read(reference, spans_key)


def _unknown_units(units: Units, golds: list[Gold]) -> np.ndarray:
    """True for each unit that the gold says nothing of."""
    unknown = np.zeros(len(units), dtype=bool)
    for doc, gold in enumerate(golds):
        for start, end in gold.unknown:
            unknown[units.touching(doc, start, end)] = True
    return unknown


def _unmarked(gold: Gold, labels: Sequence[str]) -> list[int]:
    """The labels that this gold says nothing of."""
    marked = labels if gold.marked_labels is None else gold.marked_labels
    return [index for index, label in enumerate(labels) if label not in marked]


def tag_targets(
    units: Units, golds: list[Gold], labels: Sequence[str], scheme: TagScheme
) -> Targets[np.ndarray]:
    """The tags that each unit may take. Gold that ends inside a unit allows any."""
    unknown = _unknown_units(units, golds)
    entities = []
    for doc, gold in enumerate(golds):
        for entity in gold.entities:
            found = units.exactly(doc, entity.start, entity.end)
            if found:
                entities.append((found.start, found.stop, labels.index(entity.label)))
                units.keep_together(found)
            else:
                unknown[units.touching(doc, entity.start, entity.end)] = True
    allowed = scheme.allowed(unknown, entities)
    for doc, gold in enumerate(golds):
        if gold.marked_labels is not None:
            # What this gold leaves outside may be an entity with a label that it does not mark.
            rows = allowed[units.firsts[doc] : units.firsts[doc + 1]]
            rows[rows[:, OUTSIDE]] |= np.isin(scheme.label, _unmarked(gold, labels))
    return Targets(allowed=allowed)


def boundary_targets(
    units: Units, golds: list[Gold], labels: Sequence[str], scheme: TagScheme
) -> Targets[np.ndarray]:
    """The tags, and whether an entity starts or ends at each unit."""
    targets = tag_targets(units, golds, labels, scheme)
    assert targets.allowed is not None
    targets.starts, targets.ends = np.zeros((2, len(units)), dtype=bool)
    for doc, gold in enumerate(golds):
        for entity in gold.entities:
            if found := units.exactly(doc, entity.start, entity.end):
                targets.starts[found[0]] = targets.ends[found[-1]] = True
    targets.known = targets.allowed.sum(axis=1) == 1
    return targets


def gold_paths(units: Units, golds: list[Gold], labels: Sequence[str]) -> list[tuple[Path, int]]:
    """The units and label of each gold entity, unless it ends inside a unit."""
    paths = []
    for doc, gold in enumerate(golds):
        for entity in gold.entities:
            parts = [units.exactly(doc, start, end) for start, end in entity.fragments]
            if all(parts):
                path = tuple(sorted({unit for part in parts for unit in part or ()}))
                paths.append((path, labels.index(entity.label)))
    return paths


def grid_targets(
    units: Units, golds: list[Gold], labels: Sequence[str], *, max_width: int, max_step: int
) -> Targets[np.ndarray]:
    """The class of each cell in the grid of word pairs."""
    entities = gold_paths(units, golds, labels)
    for path, _ in entities:
        units.keep_together(range(path[0], path[-1] + 1))
    unknown = _unknown_units(units, golds)
    types, links = encode_entities(entities, unknown, max_width=max_width, max_step=max_step)
    for doc, gold in enumerate(golds):
        if _unmarked(gold, labels):
            # An empty cell may hold an entity with a label that this gold does not mark.
            for cells in types, links:
                rows = cells[units.firsts[doc] : units.firsts[doc + 1]]
                rows[rows == 0] = IGNORED
    lowered = np.concatenate([doc.to_array(LOWER) for doc in units.docs]).view(np.int64)
    return Targets(types=types, links=links, words=lowered[units.tokens])
