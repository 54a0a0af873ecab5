"""A value for `--labels`, where the model and the gold call the same things by different names."""

from collections import Counter

from ...formats.labels import LabelMap
from ..predicting import Run

# A mapping is sought if this share of all entities, gold and predicted, has a label of one side alone.
_APART = 0.1
# A label is renamed if this share of its entities has the same words as entities with the new name.
_AGREEMENT = 1 / 3


def suggest_labels(run: Run) -> LabelMap | None:
    """Pair up the labels that mark the same words. None if they meet already, or if nothing would help."""
    gold = Counter(entity.label for each in run.predictions for entity in each.sentence.entities)
    predicted = Counter(entity.label for each in run.predictions for entity in each.entities)
    shared = run.labels & gold.keys()
    counts = gold + predicted
    n_apart = sum(count for label, count in counts.items() if label not in shared)
    if n_apart < _APART * counts.total():
        return None
    names: dict[str, str] = {}
    for (model_label, gold_label), count in _same_words(run).most_common():
        if model_label not in shared and model_label not in names:
            if count >= _AGREEMENT * predicted[model_label] and gold_label not in names:
                names[model_label] = gold_label
        # The gold may have several labels for one of the model's.
        elif gold_label not in {*shared, *names, *names.values()} and count >= _AGREEMENT * gold[gold_label]:
            names[gold_label] = names.get(model_label, model_label)
    if not names and not (shared and predicted.keys() - shared):
        return None
    names |= {label: label for label in sorted(shared.difference(names.values()))}
    return LabelMap(names)


def _same_words(run: Run) -> Counter[tuple[str, str]]:
    """How often each label of the model and each of the gold mark exactly the same words."""
    pairs: Counter[tuple[str, str]] = Counter()
    for prediction in run.predictions:
        gold = {entity.fragments: entity.label for entity in prediction.sentence.entities}
        for entity in sorted(prediction.entities):
            if entity.fragments in gold:
                pairs[entity.label, gold[entity.fragments]] += 1
    return pairs
