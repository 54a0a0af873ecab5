"""Sorting gold and predicted entities into the groups that are scored."""

from bisect import bisect_left
from collections.abc import Container, Hashable, Iterator, Set

from ...runtime.entities import Entity
from ..gold import Sentence, entity_text
from ..predicting import Prediction
from .overlaps import depths
from .tally import Tally

# Each bucket's name, and the most tokens that it takes.
ENTITY_LENGTHS = {"1": 1, "2": 2, "3": 3, "4": 4, "5-8": 8, "9+": float("inf")}
SENTENCE_LENGTHS = {"1-10": 10, "11-20": 20, "21-40": 40, "41-80": 80, "81+": float("inf")}


def count_sentence(tally: Tally, index: int, prediction: Prediction, names: Container[str] | None) -> None:
    """`names` are the entity texts seen in training, if they are known."""
    sentence = prediction.sentence
    gold, predicted = set(sentence.entities), prediction.entities
    for entity, depth in depths(predicted, gold).items():
        for group in _groups(entity, sentence, depth, names):
            tally.add(index, group, gold=entity in gold, predicted=entity in predicted)
    count_boundaries(tally, index, prediction)
    if prediction.heads is not None:
        count_sets(tally, index, ("head", "start"), {e.start for e in gold}, prediction.heads["start"])
        count_sets(tally, index, ("head", "end"), {e.end for e in gold}, prediction.heads["end"])


def count_boundaries(tally: Tally, index: int, prediction: Prediction) -> None:
    """Count the distinct spans, without their labels."""
    gold = {entity.fragments for entity in prediction.sentence.entities}
    count_sets(tally, index, "boundary_only", gold, {entity.fragments for entity in prediction.entities})


def count_sets(tally: Tally, index: int, group: Hashable, gold: Set, predicted: Set) -> None:
    for item in gold | predicted:
        tally.add(index, group, gold=item in gold, predicted=item in predicted)


def label_suffix(label: str) -> str:
    """SUFFIX for a label of the form TYPE.SUFFIX, or else the empty string."""
    kind, _, suffix = label.rpartition(".")
    return suffix if kind else ""


def _groups(
    entity: Entity, sentence: Sentence, depth: int, names: Container[str] | None
) -> Iterator[Hashable]:
    """These depend on the gold alone, so a prediction is in the same groups as the entity that it matches."""
    yield "overall"
    yield "contiguous" if len(entity.fragments) == 1 else "discontinuous"
    yield "label", entity.label
    yield "depth", str(depth)
    length = sum(len(sentence.tokens_under(*fragment)) for fragment in entity.fragments)
    yield "entity_length", bucket(length, ENTITY_LENGTHS)
    yield "sentence_length", bucket(len(sentence.starts), SENTENCE_LENGTHS)
    if depth:
        yield "nested"
    if suffix := label_suffix(entity.label):
        yield "suffix", suffix
    if names is not None:
        yield "seen", "seen" if entity_text(sentence.text, entity) in names else "unseen"


def bucket(length: int, buckets: dict[str, float]) -> str:
    return list(buckets)[bisect_left(list(buckets.values()), length)]
