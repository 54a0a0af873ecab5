"""Precision, recall and F1 if entities below a score were left out."""

from typing import Any

from ..predicting import Run

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def threshold_table(run: Run) -> dict[str, Any] | None:
    """A row for the pipeline's own threshold and for each higher one, or None if it gives no scores."""
    n_gold = 0
    predicted: list[tuple[float | None, bool]] = []
    for prediction in run.predictions:
        gold = set(prediction.sentence.entities)
        n_gold += len(gold)
        predicted += [(score, entity in gold) for entity, score in prediction.entities.items()]
    if all(score is None for score, _ in predicted):
        return None
    setting, current = run.threshold or (None, 0.0)
    rows = [_row(current, [correct for _, correct in predicted], n_gold)]
    for threshold in THRESHOLDS:
        if threshold > current:
            # An entity with no score comes from a rule, which no threshold affects.
            kept = [correct for score, correct in predicted if score is None or score >= threshold]
            rows.append(_row(threshold, kept, n_gold))
    return {"setting": setting, "rows": rows}


def _row(threshold: float, kept: list[bool], n_gold: int) -> dict[str, float]:
    n_correct = sum(kept)
    return {
        "threshold": threshold,
        "precision": n_correct / max(len(kept), 1),
        "recall": n_correct / n_gold,
        "f1": 2 * n_correct / (n_gold + len(kept)),
        "predicted": len(kept),
    }
