"""The gold annotation on a reference Doc, and the components' scorers, which compare with it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from spacy.attrs import ENT_IOB, IDX, LENGTH
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import filter_spans

from ..errors import InputError
from .entities import GOLD_KEY, Entity, discontinuous_key, entity_of, read_entities
from .scoring import SpacyScores, spacy_scores

MARKED_LABELS = "marked_labels"
"""The key in `doc.user_data` for the labels that the Doc's corpus marks, if not all of a model's."""


@dataclass
class Gold:
    """The entities of a reference Doc, and what it leaves open."""

    entities: list[Entity]
    unknown: list[tuple[int, int]] = field(default_factory=list)
    """The character ranges for which the reference does not say."""
    marked_labels: Sequence[str] | None = None
    """If set, the reference says nothing of other labels."""

    @classmethod
    def read(cls, reference: Doc, spans_key: str | None) -> "Gold":
        """Read the group `spans_key`, or with None the flat entities."""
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


def require_spans(examples: Iterable[Example], spans_key: str) -> None:
    """Refuse examples that have no gold entities in the group `spans_key`."""
    examples = list(examples)
    keys = {key for example in examples for key, group in example.reference.spans.items() if group}
    if examples and not keys & {spans_key, discontinuous_key(spans_key)}:
        raise InputError(
            f"tcaa reads gold from doc.spans[{spans_key!r}], and the corpus has none there. "
            f"Keys with spans: {', '.join(map(repr, sorted(keys))) or 'none'}. Set spans_key, or "
            "rewrite the corpus with `ner-grammar convert`."
        )


def score_ents(examples: Iterable[Example], **settings: object) -> SpacyScores:
    """Strict scores of `doc.ents`, under spaCy's keys: `ents_p`, `ents_r`, `ents_f` and `ents_per_type`."""
    pairs = []
    for example in examples:
        gold = Gold.read(example.reference, None)
        pairs.append((filter(gold.judges, map(entity_of, example.predicted.ents)), gold.entities))
    return spacy_scores("ents", pairs)


def score_spans(examples: Iterable[Example], *, spans_key: str, **settings: object) -> SpacyScores:
    """Strict scores of a span group, under keys such as `spans_sc_f` and `spans_sc_discontinuous_f`."""
    examples = list(examples)
    if any(group for example in examples for group in example.reference.spans.values()):
        require_spans(examples, spans_key)
    whole, parted = [], []
    for example in examples:
        gold = Gold.read(example.reference, spans_key)
        found = list(filter(gold.judges, read_entities(example.predicted, spans_key)))
        whole.append((_having(found, gaps=False), _having(gold.entities, gaps=False)))
        parted.append((_having(found, gaps=True), _having(gold.entities, gaps=True)))
    return spacy_scores(f"spans_{spans_key}", whole) | spacy_scores(
        f"spans_{discontinuous_key(spans_key)}", parted
    )


def _having(entities: list[Entity], *, gaps: bool) -> list[Entity]:
    return [entity for entity in entities if (len(entity.fragments) > 1) == gaps]
