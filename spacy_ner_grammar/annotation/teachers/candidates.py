"""Reading what any pipeline finds: its entities and their ids, or its candidates, and deciding among those.

A candidate is a span and label that a model finds possible, with its probability.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from spacy.language import Language
from spacy.tokens import Doc

from ...formats.labels import LabelMap
from ...pipeline.loading import RULERS
from ...runtime.boundaries import split_tokens
from ...runtime.candidates import LEAST_PROBABILITY, Candidates, candidate_pipe, find_candidates, likeliest
from ...runtime.entities import (
    Entity,
    discontinuous_key,
    entity_of,
    output_key,
    read_entities,
    write_entities,
)


def entity_keys(nlp: Language) -> list[str | None]:
    """Where the pipeline's model leaves its entities, then where its span rulers do. None is `doc.ents`."""
    names = [name for name in nlp.pipe_names if nlp.get_pipe_meta(name).factory == "span_ruler"]
    rulers = map(nlp.get_pipe_config, names)
    keys = [config["spans_key"] for config in rulers if config["spans_key"] and not config["annotate_ents"]]
    return [output_key(nlp), *keys]


def read_ids(doc: Doc, keys: Sequence[str | None]) -> dict[Entity, str]:
    """The id of each entity that has one in `doc.ents` or these groups: its `kb_id_`, or else a ruler's."""
    groups = [key for key in keys if key]
    ids: dict[Entity, str] = {}
    for spans in *(doc.spans.get(key, ()) for key in groups), doc.ents:
        ids |= {entity_of(span): span.kb_id_ or span.id_ for span in spans if span.kb_id or span.id}
    for key in groups:
        # The `id_` of a fragment only tells which entity it is part of.
        fragments = defaultdict(list)
        for span in doc.spans.get(discontinuous_key(key), ()):
            if span.kb_id:
                fragments[span.id, span.label_, span.kb_id_].append((span.start_char, span.end_char))
        ids |= {Entity(tuple(sorted(parts)), label): id_ for (_, label, id_), parts in fragments.items()}
    return ids


def teacher_candidates(
    nlp: Language, texts: Sequence[str], *, spans_key: str | None = None, floor: float = LEAST_PROBABILITY
) -> list[tuple[Doc, Candidates]]:
    """Each text's Doc and candidates: those of the model, and the matches of any rulers, as certain."""
    found = find_candidates(nlp, texts, spans_key=spans_key, floor=floor)
    if spans_key:
        return found
    keys, name = entity_keys(nlp), candidate_pipe(nlp)
    docs = [doc for doc, _ in found if len(doc)]
    place = nlp.pipe_names.index(name) if name else len(nlp.pipe_names)
    if any(nlp.get_pipe_meta(later).factory in RULERS for later in nlp.pipe_names[place:]):
        # A ruler after the model takes only what the model leaves, so the model must write its entities.
        docs = list(nlp.pipe(docs, disable=nlp.pipe_names[:place]))
    elif not (keys := keys[1:]):
        return found
    for doc, candidates in zip(docs, (each for doc, each in found if len(doc)), strict=True):
        for key in keys:
            candidates.update({each: 1.0 for each, score in read_entities(doc, key).items() if score is None})
    return found


def relabel_candidates(candidates: Candidates, labels: LabelMap) -> Candidates:
    """The candidates under their new labels. Rivals that become one add their probabilities."""
    merged: Candidates = {}
    for entity, probability in candidates.items():
        if renamed := labels.entity(entity):
            merged[renamed] = min(1.0, merged.get(renamed, 0.0) + probability)
    return merged


def flat_entities(candidates: Candidates) -> Candidates:
    """The entities of a flat teacher: the likely spans, and the best guess at each other likely name.

    A teacher may be sure that some words are in a name, and yet give no one span half of its probability,
    because it cannot tell where that name starts or ends. Such words take the candidate that is right
    about the most characters, on average.
    """
    chosen = likeliest(candidates, flat=True)
    taken = {offset for entity in chosen for offset in range(entity.start, entity.end)}
    contiguous = {entity: p for entity, p in candidates.items() if len(entity.fragments) == 1}
    in_a_name: dict[int, float] = defaultdict(float)
    for entity, probability in contiguous.items():
        for offset in range(entity.start, entity.end):
            in_a_name[offset] += probability
    for entity in sorted(contiguous, key=lambda each: -contiguous[each] * (each.end - each.start)):
        offsets = range(entity.start, entity.end)
        if min(in_a_name[offsets[0]], in_a_name[offsets[-1]]) >= 0.5 and taken.isdisjoint(offsets):
            chosen[entity] = contiguous[entity]
            taken.update(offsets)
    return chosen


def write_likeliest(
    doc: Doc,
    candidates: Candidates,
    spans_key: str,
    *,
    flat: bool = False,
    ids: Mapping[Entity, str] | None = None,
) -> None:
    """Put the likeliest candidates in a span group, and those that do not overlap in `doc.ents`.

    With `flat`, the candidates are those of a teacher whose entities never overlap. `ids` gives `kb_id_`.
    """
    entities = flat_entities(candidates) if flat else likeliest(candidates, flat=False)
    split_tokens(doc, [edge for entity in entities for fragment in entity.fragments for edge in fragment])
    write_entities(doc, spans_key, entities, ids)
    apart = entities if flat else likeliest(candidates, flat=True)
    spans = [
        doc.char_span(each.start, each.end, each.label, (ids or {}).get(each, 0), alignment_mode="expand")
        for each in apart
    ]
    doc.set_ents(list(filter(None, spans)), default="outside")
