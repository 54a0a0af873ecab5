"""The scores of a run: for each group of entities, against a second run, and by the entities' own scores."""

from bisect import bisect_left
from collections.abc import Container, Hashable, Iterable, Iterator
from statistics import fmean
from typing import Any

from ..runtime.entities import Entity
from ..runtime.scoring import Counts
from .bootstrap import Bootstrap, Score, Tally
from .gold import Sentence, entity_text
from .mistakes import depths
from .predicting import Prediction, Run

Figures = dict[str, Any]
"""What `ner-grammar evaluate --json` writes, or a part of it. docs/outputs.md describes the keys."""

# Each bucket's name, and the most tokens that it takes.
ENTITY_LENGTHS = {"1": 1, "2": 2, "3": 3, "4": 4, "5-8": 8, "9+": float("inf")}
SENTENCE_LENGTHS = {"1-10": 10, "11-20": 20, "21-40": 40, "41-80": 80, "81+": float("inf")}
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
N_BINS = 10


def score_tables(run: Run, seen_names: Container[str] | None = None) -> Figures:
    """The score of all entities, and of each group. `seen_names` are the texts of the training entities."""
    tally = Tally(len(run.predictions))
    for index, prediction in enumerate(run.predictions):
        gold = set(prediction.sentence.entities)
        for entity, depth in depths(prediction.entities, gold).items():
            counts = _counts_of(entity, prediction, gold)
            for group in _groups(entity, prediction.sentence, depth, seen_names):
                tally.add(index, group, counts)
        tally.add(index, "boundary_only", boundary_counts(prediction))
        for head, offsets in (prediction.heads or {}).items():
            tally.add(index, ("head", head), Counts.of(offsets, (getattr(entity, head) for entity in gold)))
    scores = Bootstrap(tally)

    def met(table: str) -> list[str]:
        return sorted(group[1] for group in scores.groups if isinstance(group, tuple) and group[0] == table)

    def rows(table: str, order: Iterable[str]) -> dict[str, Score]:
        return {name: scores.score((table, name)) for name in order if (table, name) in scores.groups}

    by_label = rows("label", met("label"))
    suffixed = all(_suffix(label) for label, score in by_label.items() if score["gold"])
    groups = ("overall", "boundary_only", "contiguous", "discontinuous", "nested")
    return {
        **{group: scores.score(group) for group in groups},
        "by_label": by_label,
        "by_suffix": rows("suffix", met("suffix")) if suffixed else None,
        "by_depth": rows("depth", sorted(met("depth"), key=int)),
        "by_entity_length": rows("entity_length", ENTITY_LENGTHS),
        "by_sentence_length": rows("sentence_length", SENTENCE_LENGTHS),
        "by_seen": rows("seen", ["seen", "unseen"]) or None,
        "boundary_heads": rows("head", ["start", "end"]) or None,
    }


def boundary_counts(prediction: Prediction) -> Counts:
    """Count the distinct spans, without their labels."""
    gold = (entity.fragments for entity in prediction.sentence.entities)
    return Counts.of((entity.fragments for entity in prediction.entities), gold)


def _counts_of(entity: Entity, prediction: Prediction, gold: set[Entity]) -> Counts:
    is_predicted, is_gold = entity in prediction.entities, entity in gold
    return Counts(is_predicted and is_gold, is_predicted, is_gold)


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
    if suffix := _suffix(entity.label):
        yield "suffix", suffix
    if names is not None:
        yield "seen", "seen" if entity_text(sentence.text, entity) in names else "unseen"


def bucket(length: int, buckets: dict[str, float]) -> str:
    """The name of the first bucket that takes this length."""
    return list(buckets)[bisect_left(list(buckets.values()), length)]


def _suffix(label: str) -> str:
    """SUFFIX for a label of the form TYPE.SUFFIX, or else the empty string."""
    kind, _, suffix = label.rpartition(".")
    return suffix if kind else ""


def paired_scores(run: Run, other: Run) -> Figures:
    """The scores of `other`, and those of `run` minus them, in all and for each label."""
    tally = Tally(len(run.predictions))
    labels = set()
    for side, predictions in ("first", run.predictions), ("second", other.predictions):
        for index, prediction in enumerate(predictions):
            gold = set(prediction.sentence.entities)
            for entity in gold.union(prediction.entities):
                labels.add(entity.label)
                for group in side, (side, entity.label):
                    tally.add(index, group, _counts_of(entity, prediction, gold))
    scores = Bootstrap(tally)

    def pair(first: Hashable, second: Hashable) -> Figures:
        return {"other": scores.score(second), "difference": scores.difference(first, second)}

    by_label = {label: pair(("first", label), ("second", label)) for label in sorted(labels)}
    return pair("first", "second") | {"by_label": by_label}


def calibration(run: Run) -> Figures | None:
    """Whether entities with a score of p are right a share p of the time. None if no entity has a score."""
    scored = _scored(run)
    if not scored:
        return None
    members: list[list[tuple[float, bool]]] = [[] for _ in range(N_BINS)]
    for score, is_correct in scored:
        members[min(int(score * N_BINS), N_BINS - 1)].append((score, is_correct))
    bins = [
        {
            "low": index / N_BINS,
            "high": (index + 1) / N_BINS,
            "predicted": len(items),
            "mean_score": fmean(score for score, _ in items),
            "precision": fmean(is_correct for _, is_correct in items),
        }
        for index, items in enumerate(members)
        if items
    ]
    error = sum(row["predicted"] * abs(row["mean_score"] - row["precision"]) for row in bins) / len(scored)
    return {"ece": error, "predicted": len(scored), "bins": bins}


def threshold_table(run: Run) -> Figures | None:
    """Precision, recall and F1 at the pipeline's own threshold and higher ones. None if it gives no scores.

    No threshold affects an entity that has no score, as a rule's or that of spaCy's `ner`. Such entities
    are left out, and so is the gold that they find.
    """
    scored = _scored(run)
    if not scored:
        return None
    total = Counts.total(prediction.counts for prediction in run.predictions)
    n_gold = total.gold - (total.correct - sum(is_correct for _, is_correct in scored))

    def row(threshold: float) -> dict[str, float]:
        kept = [is_correct for score, is_correct in scored if score >= threshold]
        counts = Counts(sum(kept), len(kept), n_gold)
        metrics = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
        return {"threshold": threshold, **metrics, "predicted": counts.predicted}

    current = min((each.lowest for each in run.thresholds.values()), default=0.0)
    # Where several components have a threshold, no one setting gives a row.
    setting = f"components.{next(iter(run.thresholds))}.threshold" if len(run.thresholds) == 1 else None
    rows = [row(current), *(row(threshold) for threshold in THRESHOLDS if threshold > current)]
    value = next(iter(run.thresholds.values())).setting if setting else None
    return {"setting": setting, "value": value, "rows": rows, "unscored": total.predicted - len(scored)}


def _scored(run: Run) -> list[tuple[float, bool]]:
    """The score of each predicted entity that has one, and whether the entity is correct."""
    scored = []
    for prediction in run.predictions:
        gold = set(prediction.sentence.entities)
        scored += [(p, entity in gold) for entity, p in prediction.entities.items() if p is not None]
    return scored
