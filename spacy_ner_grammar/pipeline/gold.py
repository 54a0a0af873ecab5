"""The gold annotation on a reference Doc, and strict scores against it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.util import filter_spans

from ..runtime.entities import GOLD_KEY, Entity, entity_of, read_entities
from .soft import SOFT_KEY, draw_entities


class Gold:
    """A reference's entities, and the character ranges for which it does not say."""

    def __init__(self, reference: Doc, spans_key: str | None) -> None:
        """Reads the group `spans_key`, or with None the flat entities; from a teacher's Doc, draws them."""
        tags, starts, lengths = reference.to_array([ENT_IOB, IDX, LENGTH]).view(np.int64).T
        # A reference that has span groups and no tags at all is complete, as it is for spancat.
        only_spans = not tags.any() and (spans_key or GOLD_KEY) in reference.spans
        if soft := SOFT_KEY in reference.spans:
            self.entities = draw_entities(reference, flat=spans_key is None)
        elif spans_key is not None:
            self.entities = list(read_entities(reference, spans_key))
        else:
            spans = filter_spans(reference.spans[GOLD_KEY]) if only_spans else reference.ents
            self.entities = [entity_of(span) for span in spans]
        missing = np.flatnonzero((tags == 0) & (not (only_spans or soft)))
        self.unknown = list(zip(starts[missing].tolist(), (starts + lengths)[missing].tolist(), strict=True))

    def judges(self, entity: Entity) -> bool:
        """Whether a prediction stays clear of the unknown ranges."""
        after = bisect_left(self.unknown, (entity.end,))
        return after == 0 or self.unknown[after - 1][1] <= entity.start


def strict_scores(prefix: str, pairs: Iterable[tuple[Iterable[Entity], Iterable[Entity]]]) -> dict[str, Any]:
    """spaCy's score keys for (predicted, gold) pairs.

    Entities are compared by character offsets, so gold that the tokens cannot reach counts as missed.
    """
    by_label: dict[str, PRFScore] = defaultdict(PRFScore)
    for found, wanted in pairs:
        predicted, gold = set(found), set(wanted)
        for entity in predicted | gold:
            score = by_label[entity.label]
            score.tp += entity in predicted and entity in gold
            score.fp += entity not in gold
            score.fn += entity not in predicted
    total = sum(by_label.values(), PRFScore())
    scores: dict[str, Any] = {f"{prefix}_{key}": value for key, value in total.to_dict().items()}
    scores[f"{prefix}_per_type"] = {label: by_label[label].to_dict() for label in sorted(by_label)}
    return scores if by_label else dict.fromkeys(scores)
