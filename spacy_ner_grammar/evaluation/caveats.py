"""What a reader has to know before trusting a pipeline's scores."""

from collections.abc import Iterable, Iterator

from .predicting import Run
from .scoring.overlaps import depths


def caveats(run: Run, n_nested: int, subject: str) -> Iterator[str]:
    """`n_nested` gold entities lie inside another. `subject` is what the messages call the model."""
    gold = {entity.label for prediction in run.predictions for entity in prediction.sentence.entities}
    if not any(prediction.entities for prediction in run.predictions):
        place = "doc.ents" if run.key is None else f"doc.spans[{run.key!r}]"
        others = sorted(run.groups - {run.key})
        hint = f" It writes other span groups, which --spans-key reads: {_listed(others)}." if others else ""
        yield f"The {subject} predicted nothing in {place}.{hint}"
    elif n_nested and not _nests(run):
        flat = "is flat" if run.key is None else "predicted no entity inside another"
        yield f"The {subject} {flat}. It is scored against all gold, nested entities included ({n_nested:,})."
    if gold - run.labels:
        yield f"Gold labels that the {subject} lacks, all counted as missed: {_listed(gold - run.labels)}."
    if run.labels - gold:
        yield (
            f"Labels of the {subject} that the gold lacks, counted as wrong wherever predicted: "
            f"{_listed(run.labels - gold)}."
        )
    with_heads = sum(prediction.heads is not None for prediction in run.predictions)
    if 0 < with_heads < len(run.predictions):
        yield (
            f"The boundary heads of the {subject} gave one probability a token for only {with_heads:,} of "
            f"{len(run.predictions):,} sentences, and are scored on those."
        )


def _nests(run: Run) -> bool:
    return any(any(depths((), set(prediction.entities)).values()) for prediction in run.predictions)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
