"""Writing entities and their scores to a Doc, and `span._.ner_score`."""

from collections.abc import Iterable
from operator import itemgetter

from spacy.attrs import ENT_IOB, ENT_TYPE
from spacy.tokens import Doc, Span, SpanGroup

from .entities import RECORD, Entity, discontinuous_key, ner_score
from .following import FollowingGroup
from .units import BEGIN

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


def write_entities(doc: Doc, key: str, scores: dict[Entity, float]) -> list[tuple[Span, float]]:
    """Fill the group `key` and its discontinuous twin. Returns the contiguous entities."""
    whole: list[tuple[Span, float]] = []
    fragments: list[tuple[Span, float]] = []
    for entity, score in sorted(scores.items()):
        parted = len(entity.fragments) > 1
        name = str(len(fragments)) if parted else 0
        for start, end in entity.fragments:
            span = doc.char_span(start, end, entity.label, alignment_mode="expand", span_id=name)
            assert span is not None
            (fragments if parted else whole).append((span, score))
    write_group(doc, key, whole)
    write_group(doc, discontinuous_key(key), fragments)
    return whole


def blocked_tokens(doc: Doc) -> list[int]:
    """The tokens that `doc.set_ents(..., blocked=...)` keeps out of entities."""
    tags, labels = doc.to_array([ENT_IOB, ENT_TYPE]).T
    return ((tags == BEGIN) & (labels == 0)).nonzero()[0].tolist()


def taken_spans(doc: Doc, *, overwrite: bool) -> list[Span]:
    """Where no new flat entity may lie: the blocked tokens and, unless overwriting, the earlier entities."""
    blocked = [doc[i : i + 1] for i in blocked_tokens(doc)]
    return blocked if overwrite else [*doc.ents, *blocked]


def write_ents(doc: Doc, spans: Iterable[Span], *, overwrite: bool) -> None:
    """Add to `doc.ents` each span, in the order given, that is clear of earlier and blocked ones."""
    entities: list[Span] = []
    blocked: list[Span] = []
    taken: set[int] = set()
    if BEGIN in doc.to_array([ENT_IOB]).tolist():
        blocked = [doc[i : i + 1] for i in blocked_tokens(doc)]
        entities = [] if overwrite else list(doc.ents)
        taken = {i for span in entities + blocked for i in range(span.start, span.end)}
    for span in spans:
        tokens = range(span.start, span.end)
        if taken.isdisjoint(tokens):
            taken.update(tokens)
            entities.append(span)
    doc.set_ents(entities, blocked=blocked, default="outside")


if not Span.has_extension("ner_score"):
    Span.set_extension("ner_score", getter=ner_score)
