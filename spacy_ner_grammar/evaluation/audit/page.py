"""The audit as a page in the report's style."""

from collections import Counter

from ..report.excerpts import excerpt
from ..report.rendering import render_page
from ..scoring.mistakes import Mistake
from .suspects import KIND_MEANINGS, Suspect

MAX_SHOWN = 1000


def render_audit(
    suspects: list[Suspect], mistakes: list[Mistake], *, data: str, method: str, warnings: list[str]
) -> str:
    """`mistakes` are the changes behind the `suspects`, in the same order."""
    rows = []
    for suspect, mistake in zip(suspects[:MAX_SHOWN], mistakes, strict=False):
        corrected = {*mistake.prediction.sentence.entities, mistake.predicted} - {mistake.gold}
        rows.append((suspect, excerpt(mistake, sorted(filter(None, corrected)))))
    counts = Counter(suspect.kind for suspect, _ in rows)
    labels = {entity.label for each, _ in rows for entity in (each.annotated, each.suggested) if entity}
    return render_page(
        "audit.html",
        labels=sorted(labels),
        data=data,
        method=method,
        warnings=warnings,
        rows=rows,
        n_suspects=len(suspects),
        counts={kind: counts[kind] for kind in KIND_MEANINGS},
        meanings=KIND_MEANINGS,
    )
