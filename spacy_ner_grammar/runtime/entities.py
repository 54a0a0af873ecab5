"""Entities as character offsets, which compare across tokenizations, and how Docs hold them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

GOLD_KEY = "sc"
RECORD = "ner_grammar"
"""The key in a group's `attrs` for each span's characters, label, id and score, in text order.

A group that has been stored is spaCy's own kind again, so after a merge its spans may be unreadable.
"""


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


def _place(row: Sequence) -> tuple[int, int, int]:
    return row[0], -row[1], row[2]


def score_in(group: SpanGroup, span: Span) -> float | None:
    """The score of this span and label, if one of our components wrote it to the group."""
    rows = group.attrs.get(RECORD, ())
    place = _place((span.start_char, span.end_char, span.label))
    found = rows[bisect_left(rows, place, key=_place) : bisect_right(rows, place, key=_place)]
    # A fragment's id tells which entity it is part of. A whole entity may be given any id.
    scores = {row[3]: row[4] for row in found}
    return scores.get(span.id, scores.get(0))


def ner_score(span: Span) -> float | None:
    """The score from the last component that found this span with this label.

    It is read from the groups: an extension's own storage goes by offsets alone, whatever the label.
    """
    scores = (score_in(group, span) for group in reversed(list(span.doc.spans.values())))
    return next((score for score in scores if score is not None), None)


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
        return {entity_of(span): ner_score(span) for span in doc.ents}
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
        is_spancat = nlp.get_pipe_meta(name).factory in ("spancat", "spancat_singlelabel")
        if is_spancat or getattr(nlp.get_pipe(name), "nested", False):
            return nlp.get_pipe_config(name)["spans_key"]
    return None
