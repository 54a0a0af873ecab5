"""Candidates: every span and label that a component finds possible, rivals included, with its probability."""

from collections.abc import Iterable, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from .entities import Entity, extending_component, output_key, read_entities

LEAST_PROBABILITY = 0.02

Candidates = dict[Entity, float]


def candidate_pipe(nlp: Language) -> str | None:
    """The name of the pipeline's last component that can list its candidates, if it has one."""
    names = [name for name, pipe in nlp.pipeline if hasattr(pipe, "likely_entities")]
    return names[-1] if names else None


def find_candidates(
    nlp: Language,
    texts: Sequence[str],
    *,
    spans_key: str | None = None,
    floor: float = LEAST_PROBABILITY,
    earlier: bool = True,
) -> list[tuple[Doc, Candidates]]:
    """Each text's Doc and candidates, from one run of the network.

    A pipeline that cannot list rivals gives its entities, as certain unless they have scores. So does any
    pipeline for which `spans_key` names a group, or "ents". With `earlier`, the entities that a component
    keeps from those before it, such as a ruler, are candidates too.
    """
    name = None if spans_key else candidate_pipe(nlp)
    skipped = nlp.pipe_names[nlp.pipe_names.index(name) :] if name else []
    # Empty texts go around the pipeline: a batch of nothing else crashes a transformer's listener.
    docs = list(nlp.pipe(filter(None, texts), disable=skipped, batch_size=max(len(texts), 1)))
    if name:
        pipe = nlp.get_pipe(name)
        found = pipe.likely_entities(docs, floor) if docs else []  # type: ignore[attr-defined]
        if earlier and name == extending_component(nlp):
            # Only the entities that it does not replace, which have no score.
            settled = [read_entities(doc, None) for doc in pipe.pipe(docs)]  # type: ignore[attr-defined]
            kept = [{entity: 1.0 for entity, score in each.items() if score is None} for each in settled]
            found = [own | others for own, others in zip(found, kept, strict=True)]
        elif earlier and getattr(pipe, "cfg", {}).get("overwrite") is False:
            found = [own | _entities(doc, None) for doc, own in zip(docs, found, strict=True)]
    else:
        key = None if spans_key == "ents" else spans_key or output_key(nlp)
        found = [_entities(doc, key) for doc in docs]
    pairs = zip(docs, found, strict=True)
    return [next(pairs) if text else (Doc(nlp.vocab), {}) for text in texts]


def _entities(doc: Doc, key: str | None) -> Candidates:
    return {entity: 1.0 if score is None else score for entity, score in read_entities(doc, key).items()}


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


def uncertainty(probabilities: Iterable[float], n_tokens: int) -> float:
    """How unsure a model is of a text: the sum of p(1 - p) over its candidates, for each of its tokens.

    This is the one measure behind active learning, distillation and the cascade.
    """
    return sum(p * (1 - p) for p in probabilities) / max(n_tokens, 1)
