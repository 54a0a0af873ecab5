"""Whether entities with a score of p are right a share p of the time."""

from typing import Any

from ..predicting import Prediction

N_BINS = 10


def calibration(predictions: list[Prediction]) -> dict[str, Any] | None:
    """Expected calibration error over the predictions that have a score, and its non-empty bins."""
    members: list[list[tuple[float, bool]]] = [[] for _ in range(N_BINS)]
    for prediction in predictions:
        gold = set(prediction.sentence.entities)
        for entity, score in prediction.entities.items():
            if score is not None:
                members[min(int(score * N_BINS), N_BINS - 1)].append((score, entity in gold))
    bins = [
        {
            "low": index / N_BINS,
            "high": (index + 1) / N_BINS,
            "predicted": len(items),
            "mean_score": sum(score for score, _ in items) / len(items),
            "precision": sum(correct for _, correct in items) / len(items),
        }
        for index, items in enumerate(members)
        if items
    ]
    if not bins:
        return None
    total = sum(map(len, members))
    error = sum(row["predicted"] * abs(row["mean_score"] - row["precision"]) for row in bins) / total
    return {"ece": error, "predicted": total, "bins": bins}
