"""What a reader has to know before trusting a pipeline's scores."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from ...formats.labels import LabelMap
from ..predicting import Run
from ..scoring.overlaps import depths
from ..scoring.suggestion import suggest_labels
from .wording import percent


def caveats(run: Run, n_nested: int, subject: str) -> Iterator[str]:
    """`n_nested` gold entities lie inside another. `subject` is what the messages call the model."""
    gold = _gold_labels(run)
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


def label_advice(run: Run, labels: LabelMap) -> Iterator[str]:
    """What may be mistyped in `--labels`, or a value for it if the run had none and needs one."""
    present = run.labels | _gold_labels(run)
    if unused := labels.unused(present):
        yield f"--labels lists what neither the model nor the gold has: {_listed(unused)}."
    suggested = None if labels else suggest_labels(run)
    if suggested:
        left_out = [label for label in present if suggested.label(label) is None]
        loss = f", and leaving out {_listed(left_out)}" if left_out else ""
        yield (
            "The model's labels and the gold's differ. Going by the words that both mark"
            f"{loss}, try: --labels {shlex.quote(str(suggested))}"
        )


def lookup_advice(lookup: dict[str, Any]) -> Iterator[str]:
    """A warning if looking up the training names scores higher than the model."""
    if lookup["difference"]["f1"] < 0:
        f1 = percent(lookup["other"]["f1"])
        yield (
            f"A plain look-up of the training names beats the model, with F1 {f1}. "
            "`train --names training` gives the model that list."
        )


def _gold_labels(run: Run) -> set[str]:
    return {entity.label for prediction in run.predictions for entity in prediction.sentence.entities}


def _nests(run: Run) -> bool:
    return any(any(depths((), set(prediction.entities)).values()) for prediction in run.predictions)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
