"""The gold annotation on a reference Doc, and strict scores against it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from spacy.util import filter_spans

from .entities import GOLD_KEY, Entity, entity_of, read_entities

MARKED_LABELS = "marked_labels"
"""The key in `doc.user_data` for the labels that the Doc's corpus marks, if not all of a model's."""


@dataclass
class Gold:
    entities: list[Entity]
    unknown: list[tuple[int, int]] = field(default_factory=list)
    """The character ranges for which the reference does not say."""
    marked_labels: Sequence[str] | None = None
    """If set, the reference says nothing of other labels."""

    @classmethod
    def read(cls, reference: Doc, spans_key: str | None) -> "Gold":
        """Reads the group `spans_key`, or with None the flat entities."""
        tags, starts, lengths = reference.to_array([ENT_IOB, IDX, LENGTH]).view(np.int64).T
        # A reference that has span groups and no tags at all is complete, as it is for spancat.
        only_spans = not tags.any() and (spans_key or GOLD_KEY) in reference.spans
        if spans_key is not None:
            entities = list(read_entities(reference, spans_key))
        else:
            spans = filter_spans(reference.spans[GOLD_KEY]) if only_spans else reference.ents
            entities = [entity_of(span) for span in spans]
        missing = np.flatnonzero((tags == 0) & (not only_spans))
        unknown = list(zip(starts[missing].tolist(), (starts + lengths)[missing].tolist(), strict=True))
        return cls(entities, unknown, reference.user_data.get(MARKED_LABELS))

    def judges(self, entity: Entity) -> bool:
        """Whether a prediction has a label that is marked, and stays clear of the unknown ranges."""
        if self.marked_labels is not None and entity.label not in self.marked_labels:
            return False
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
