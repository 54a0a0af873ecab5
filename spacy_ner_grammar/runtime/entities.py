"""Entities as character offsets, which compare across tokenizations, and how Docs hold them."""

from collections.abc import Iterable
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

GOLD_KEY = "sc"


class Entity(NamedTuple):
    """`fragments` are sorted (start, end) pairs, end exclusive; a contiguous entity has one."""

    fragments: tuple[tuple[int, int], ...]
    label: str

    @property
    def start(self) -> int:
        return self.fragments[0][0]

    @property
    def end(self) -> int:
        return self.fragments[-1][1]


def discontinuous_key(spans_key: str) -> str:
    return f"{spans_key}_discontinuous"


def entity_of(span: Span) -> Entity:
    return Entity(((span.start_char, span.end_char),), span.label_)


def _with_scores(group: SpanGroup | None) -> Iterable[tuple[Span, float | None]]:
    if group is None:
        return []
    scores = group.attrs.get("scores")
    if scores is None or len(scores) != len(group):
        return [(span, None) for span in group]
    return zip(group, map(float, scores), strict=True)


def read_entities(doc: Doc, spans_key: str | None) -> dict[Entity, float | None]:
    """Map each entity to its score, if it has one.

    Reads the group `spans_key` and its discontinuous twin, or `doc.ents` if the key is None.
    """
    if spans_key is None:
        scored = Span.has_extension("ner_score")
        return {entity_of(span): span._.ner_score if scored else None for span in doc.ents}
    entities = {entity_of(span): score for span, score in _with_scores(doc.spans.get(spans_key))}
    parts: dict[tuple[int, str, float | None], list[tuple[int, int]]] = {}
    for span, score in _with_scores(doc.spans.get(discontinuous_key(spans_key))):
        parts.setdefault((span.id, span.label_, score), []).append((span.start_char, span.end_char))
    for (_, label, score), fragments in parts.items():
        entities[Entity(tuple(sorted(fragments)), label)] = score
    return entities


def output_key(nlp: Language) -> str | None:
    """The group of the pipeline's last span predictor, or None if its entities are in `doc.ents`."""
    for name in reversed(nlp.pipe_names):
        if nlp.get_pipe_meta(name).factory in ("tcaa", "spancat", "spancat_singlelabel"):
            return nlp.get_pipe_config(name)["spans_key"]
    return None
