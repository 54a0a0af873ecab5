"""Choosing the threshold of spaCy's `spancat` on dev, so that the peer is as well tuned as our models."""

from collections.abc import Sequence

from spacy.pipeline import SpanCategorizer
from spacy.training import Example

from ...runtime.entities import read_entities
from ...runtime.gold import Gold, strict_scores

# The first wins a tie.
_THRESHOLDS = 0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7, 0.25, 0.2


def choose_threshold(pipe: SpanCategorizer, examples: Sequence[Example]) -> None:
    """Give the component the threshold at which its strict F1 on the examples is highest."""
    pipe.cfg["threshold"] = min(_THRESHOLDS)
    docs = pipe.pipe((example.predicted for example in examples), batch_size=256)
    golds = [Gold.read(example.reference, pipe.key) for example in examples]
    found = [
        {entity: score for entity, score in read_entities(doc, pipe.key).items() if gold.judges(entity)}
        for doc, gold in zip(docs, golds, strict=True)
    ]
    wanted = [gold.entities for gold in golds]

    def f1(threshold: float) -> float:
        kept = ([entity for entity, score in each.items() if (score or 0.0) >= threshold] for each in found)
        return strict_scores("spans", zip(kept, wanted, strict=True))["spans_f"] or 0.0

    pipe.cfg["threshold"] = max(_THRESHOLDS, key=f1)
