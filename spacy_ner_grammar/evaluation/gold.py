"""Gold Docs cut into the sentences that are predicted, scored and resampled."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from spacy.tokens import Doc, Span

from ..errors import InputError
from ..formats.labels import LabelMap
from ..formats.splitting import cut_points
from ..runtime.entities import GOLD_KEY, Entity, entity_of, read_entities

ALL_LABELS = LabelMap()


@dataclass(frozen=True)
class Sentence:
    """Offsets count characters of `text`. `unknown` holds the indices of tokens with no annotation.

    Consecutive sentences with the same `passage` go to the pipeline as one text, each followed by its `gap`.
    """

    number: int
    span: Span
    text: str
    starts: list[int]
    ends: list[int]
    entities: list[Entity]
    unknown: frozenset[int]
    passage: Hashable
    gap: str

    def tokens_under(self, start: int, end: int) -> range:
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def is_unknown(self, fragments: Iterable[tuple[int, int]]) -> bool:
        return bool(self.unknown) and any(
            not self.unknown.isdisjoint(self.tokens_under(*fragment)) for fragment in fragments
        )


def entity_text(text: str, entity: Entity) -> str:
    return " ".join(text[start:end] for start, end in entity.fragments)


def gold_entities(doc: Doc, labels: LabelMap = ALL_LABELS) -> list[Entity]:
    """A Doc's entities in order, from its gold span groups or else from `doc.ents`."""
    entities = read_entities(doc, GOLD_KEY)
    if not doc.spans.get(GOLD_KEY):
        entities.update(dict.fromkeys(map(entity_of, doc.ents)))
    return sorted(labels.entities(entities))


def gold_sentences(docs: Iterable[Doc], labels: LabelMap = ALL_LABELS) -> list[Sentence]:
    """The sentences of all the Docs, each a passage of its own."""
    docs = [doc for doc in docs if len(doc)]
    # Data made for spancat never sets `doc.ents`. Taking all its tokens as unknown would excuse every
    # spurious prediction.
    sets_ents = any(doc.has_annotation("ENT_IOB") for doc in docs)
    sentences: list[Sentence] = []
    for doc in docs:
        marks_unknown = doc.has_annotation("ENT_IOB") or (sets_ents and not doc.spans.get(GOLD_KEY))
        text = doc.text
        for span, entities in _sentences(doc, labels):
            shift = span.start_char
            sentence = Sentence(
                number=len(sentences) + 1,
                span=span,
                text=text[shift : span.end_char],
                starts=[token.idx - shift for token in span],
                ends=[token.idx + len(token) - shift for token in span],
                entities=[shifted(entity, shift) for entity in entities],
                unknown=frozenset(i for i, token in enumerate(span) if marks_unknown and not token.ent_iob),
                passage=len(sentences),
                gap=span[-1].whitespace_,
            )
            sentences.append(sentence)
    if not any(sentence.entities for sentence in sentences):
        if present := sorted({entity.label for doc in docs for entity in gold_entities(doc)}):
            raise InputError(f"--labels {labels} keeps no gold entity. The gold has {', '.join(present)}")
        keys = sorted({key for doc in docs for key, group in doc.spans.items() if len(group)})
        found = f" (it has spans under {', '.join(map(repr, keys))})" if keys else ""
        raise InputError(f"the gold data has no entities in doc.spans[{GOLD_KEY!r}] or doc.ents{found}")
    return sentences


def shifted(entity: Entity, shift: int) -> Entity:
    """The entity with its offsets counted from `shift`."""
    return Entity(tuple((start - shift, end - shift) for start, end in entity.fragments), entity.label)


def _sentences(doc: Doc, labels: LabelMap) -> Iterator[tuple[Span, list[Entity]]]:
    """The marked sentences with their entities. Sentences that share an entity stay together."""
    entities = gold_entities(doc, labels)
    starts = [entity.start for entity in entities]
    for start, end in pairwise(cut_points(doc)):
        span = doc[start:end]
        yield span, entities[bisect_left(starts, span.start_char) : bisect_left(starts, span.end_char)]
