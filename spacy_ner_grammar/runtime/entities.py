"""Entities as character offsets, which compare across tokenizations, and how a Doc holds them.

This reads and writes `doc.ents` and span groups, with their scores, and registers `span._.ner_score`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

from .units import BEGIN

GOLD_KEY = "sc"
RECORD = "ner_grammar"
"""The key in a group's `attrs` for each span's characters, label, id and score, in text order.

A group that has been stored is spaCy's own kind again, so after a merge its spans may be unreadable.
"""


class Entity(NamedTuple):
    """A label on some characters. `fragments` are sorted (start, end) pairs; a contiguous entity has one."""

    fragments: tuple[tuple[int, int], ...]
    label: str

    @property
    def start(self) -> int:
        """The offset of the first character."""
        return self.fragments[0][0]

    @property
    def end(self) -> int:
        """The offset after the last character."""
        return self.fragments[-1][1]

    def overlaps(self, other: "Entity") -> bool:
        """Whether the two share a character, counting those between their fragments."""
        return self.start < other.end and other.start < self.end

    def shifted(self, by: int) -> "Entity":
        """The same entity, `by` characters later."""
        return Entity(tuple((start + by, end + by) for start, end in self.fragments), self.label)


def discontinuous_key(spans_key: str) -> str:
    """The group that holds the fragments of the discontinuous entities that belong with `spans_key`."""
    return f"{spans_key}_discontinuous"


def entity_of(span: Span) -> Entity:
    """The span's characters and label."""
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


def extending_component(nlp: Language) -> str | None:
    """The name of the component that `train --from` added to a pipeline of other components, if any."""
    for name, pipe in reversed(nlp.pipeline):
        if getattr(getattr(pipe, "decoder", None), "replace_threshold", None) is not None:
            return name
    return None


def output_key(nlp: Language) -> str | None:
    """The group of the pipeline's last span predictor, or None if its entities are in `doc.ents`.

    In a pipeline that a component of ours was added to, only that one counts.
    """
    added = extending_component(nlp)
    for name in [added] if added else reversed(nlp.pipe_names):
        is_spancat = nlp.get_pipe_meta(name).factory in ("spancat", "spancat_singlelabel")
        if is_spancat or getattr(nlp.get_pipe(name), "nested", False):
            return nlp.get_pipe_config(name)["spans_key"]
    return None


class FollowingGroup(SpanGroup):
    """Moves its spans to the Doc's new tokens when their number has changed.

    spaCy leaves a group's token indices stale, and then fails to loop over it or to put the Doc in a DocBin.
    """

    def __init__(self, doc: Doc, *, name: str, attrs: dict, spans: Iterable[Span]) -> None:
        super().__init__(doc, name=name, attrs=attrs, spans=spans)
        self._n_tokens = len(doc)

    def _follow(self) -> None:
        doc, before = self.doc, self._n_tokens
        if before == len(doc):
            return
        self._n_tokens = len(doc)
        # A stale span can be read only on a Doc that is long enough for its indices.
        stand_in = Doc(doc.vocab, words=["_"] * max(before, len(doc)))
        for i, old in enumerate(SpanGroup(stand_in).from_bytes(super().to_bytes())):
            start, end = old.start_char, old.end_char
            new = doc.char_span(start, end, old.label, old.kb_id, alignment_mode="expand", span_id=old.id)
            assert new is not None
            # An entity that is now inside a token keeps its exact characters.
            new.start_char, new.end_char = start, end
            self[i] = new  # type: ignore[index]

    def __getitem__(self, i: int) -> Span:
        self._follow()
        return super().__getitem__(i)

    def to_bytes(self) -> bytes:
        """Serialise the spans at their present tokens."""
        self._follow()
        return super().to_bytes()

    def copy(self, doc: Doc | None = None) -> "FollowingGroup":
        """`Doc.copy` calls this, and its copy may be merged too."""
        self._follow()
        plain = super().copy(doc)
        return FollowingGroup(plain.doc, name=plain.name, attrs=plain.attrs, spans=plain)


_TEXT_ORDER = itemgetter(0, 1, 2, 3)


def write_group(doc: Doc, key: str, scored: Iterable[tuple[Span, float]]) -> None:
    """Store spans in text order, with their scores in `attrs["scores"]`."""
    if key in doc.spans:
        # The last group to be written must be last in order too.
        del doc.spans[key]
    rows = [(span.start_char, -span.end_char, span.label, span.id, score, span) for span, score in scored]
    if not rows:
        # Most sentences have no entity, and spaCy's own group is far quicker to make.
        doc.spans[key] = SpanGroup(doc, name=key, attrs={"scores": [], RECORD: []})
        return
    rows.sort(key=_TEXT_ORDER)
    attrs = {
        "scores": [row[4] for row in rows],
        RECORD: [(start, -minus_end, label, id_, score) for start, minus_end, label, id_, score, _ in rows],
    }
    doc.spans[key] = FollowingGroup(doc, name=key, spans=[row[5] for row in rows], attrs=attrs)


def write_entities(
    doc: Doc, key: str, scores: dict[Entity, float], ids: Mapping[Entity, str] | None = None
) -> list[tuple[Span, float]]:
    """Fill the group `key` and its discontinuous twin, and return the contiguous entities.

    `ids` has the `kb_id` of each entity that has one.
    """
    whole: list[tuple[Span, float]] = []
    fragments: list[tuple[Span, float]] = []
    for entity, score in sorted(scores.items()):
        parted = len(entity.fragments) > 1
        name = str(len(fragments)) if parted else 0
        kb_id = ids.get(entity, 0) if ids else 0
        for start, end in entity.fragments:
            span = doc.char_span(start, end, entity.label, kb_id, alignment_mode="expand", span_id=name)
            assert span is not None
            (fragments if parted else whole).append((span, score))
    write_group(doc, key, whole)
    write_group(doc, discontinuous_key(key), fragments)
    return whole


_OUTSIDE = np.array([[2, 0]], dtype=np.uint64)
"""The ENT_IOB and ENT_TYPE of a token that is in no entity."""


def blocked_tokens(doc: Doc) -> list[int]:
    """The tokens that `doc.set_ents(..., blocked=...)` keeps out of entities."""
    tags, labels = doc.to_array([ENT_IOB, ENT_TYPE]).T
    return ((tags == BEGIN) & (labels == 0)).nonzero()[0].tolist()


def write_ents(
    doc: Doc, scored: Iterable[tuple[Span, float]], *, overwrite: bool, replace_threshold: float | None
) -> None:
    """Add to `doc.ents` each span, in the order given, that is clear of earlier and blocked ones.

    A span that scores above `replace_threshold` takes the place of the earlier entities that it overlaps.
    With `overwrite`, they all go.
    """
    earlier, blocked = (doc.ents, blocked_tokens(doc)) if doc.has_annotation(ENT_IOB) else ((), [])
    kept = {} if overwrite else {i: span for span in earlier for i in range(span.start, span.end)}
    taken = set(blocked)
    added = []
    for span, score in scored:
        tokens = range(span.start, span.end)
        rivals = [kept[i] for i in tokens if i in kept]
        may_replace = replace_threshold is not None and score > replace_threshold
        if taken.isdisjoint(tokens) and (may_replace or not rivals):
            for i in {i for rival in rivals for i in range(rival.start, rival.end)}:
                del kept[i]
            taken.update(tokens)
            added.append(span)
    if not earlier and not blocked:
        # This takes a third of the time that `set_ents` does to mark the other tokens.
        doc.from_array([ENT_IOB, ENT_TYPE], _OUTSIDE.repeat(len(doc), axis=0))  # type: ignore[arg-type]
        if added:
            doc.set_ents(added, default="unmodified")
        return
    if gone := [span for span in earlier if span.start not in kept]:
        # spaCy would hand their ids on to the entities that take their place.
        same = set(map(entity_of, added))
        for token in (token for span in gone if entity_of(span) not in same for token in span):
            token.ent_id = token.ent_kb_id = 0
    entities = [span for span in earlier if span.start in kept] + added
    doc.set_ents(entities, blocked=[doc[i : i + 1] for i in blocked], default="outside")


if not Span.has_extension("ner_score"):
    Span.set_extension("ner_score", getter=ner_score)
