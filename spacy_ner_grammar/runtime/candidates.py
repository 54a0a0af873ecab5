"""Candidates: every span and label that a component finds possible, rivals included, with its probability."""

from collections.abc import Iterable
from typing import Any

from spacy.language import Language

from .entities import Entity

LEAST_PROBABILITY = 0.02

Candidates = dict[Entity, float]


def candidate_pipe(nlp: Language) -> str | None:
    """The name of the pipeline's last component that can list its candidates, if it has one."""
    names = [name for name, pipe in nlp.pipeline if hasattr(pipe, "likely_entities")]
    return names[-1] if names else None


def likeliest(candidates: Candidates, *, flat: bool) -> Candidates:
    """The entities to take for true: where a span's labels together are likelier than not, the best of them.

    With `flat`, none overlaps a likelier one.
    """
    totals: dict[tuple[tuple[int, int], ...], float] = {}
    for entity, probability in candidates.items():
        totals[entity.fragments] = totals.get(entity.fragments, 0.0) + probability
    chosen: Candidates = {}
    taken: set[int] = set()
    for entity in sorted(candidates, key=lambda entity: (-candidates[entity], entity.start - entity.end)):
        characters = range(entity.start, entity.end)
        if totals.pop(entity.fragments, 0.0) < 0.5:
            continue
        if flat and (len(entity.fragments) > 1 or not taken.isdisjoint(characters)):
            continue
        chosen[entity] = candidates[entity]
        taken.update(characters)
    return chosen


def average(opinions: Iterable[Candidates]) -> Candidates:
    """The mean probability of each candidate. One that an opinion lacks counts as 0 there."""
    opinions = list(opinions)
    means: Candidates = {}
    for candidates in opinions:
        for entity, probability in candidates.items():
            means[entity] = means.get(entity, 0.0) + probability / len(opinions)
    return means


def as_json(entity: Entity, score: float | None) -> dict[str, Any]:
    """An entity as `annotate` writes it."""
    span: dict[str, Any] = {"start": entity.start, "end": entity.end, "label": entity.label, "score": score}
    if len(entity.fragments) > 1:
        span["fragments"] = [list(fragment) for fragment in entity.fragments]
    return span
