"""A text with a teacher's candidates, and the training example that it becomes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from spacy.attrs import IDX, LENGTH, ORTH, SPACY
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ...annotation.teachers.wrapping import write_likeliest
from ...formats.texts.passages import Extent, cut_passages
from ...pipeline.soft import SOFT_KEY
from ...runtime.boundaries import split_tokens
from ...runtime.candidates import Candidates, as_json
from ...runtime.entities import GOLD_KEY, Entity
from ...runtime.spans import write_entities

_LIKELY = 0.1


class Labelled(NamedTuple):
    """A text and its candidates, by character offsets."""

    text: str
    candidates: Candidates

    def likely_extents(self) -> list[Extent]:
        """Where the text must not be cut."""
        return [(entity.start, entity.end) for entity, p in self.candidates.items() if p > _LIKELY]

    def part(self, start: int, end: int) -> "Labelled":
        """These characters, less trailing whitespace, with the candidates that lie within them."""
        text = self.text[start:end].rstrip()
        candidates = {
            shifted(entity, -start): probability
            for entity, probability in self.candidates.items()
            if start <= entity.start and entity.end <= start + len(text)
        }
        return Labelled(text, candidates)

    def passages(self) -> Iterator["Labelled"]:
        """The text in passages. No likely entity is cut."""
        waiting = sorted(self.candidates, reverse=True)
        for start, end in cut_passages(self.text, self.likely_extents()):
            near = {}
            while waiting and waiting[-1].start < end:
                entity = waiting.pop()
                near[entity] = self.candidates[entity]
            yield Labelled(self.text, near).part(start, end)

    def to_json(self) -> dict[str, Any]:
        """A record as `annotate --candidates` writes it."""
        return {"text": self.text, "candidates": [as_json(*item) for item in self.candidates.items()]}


def shifted(entity: Entity, by: int) -> Entity:
    """The entity, `by` characters later."""
    return Entity(tuple((start + by, end + by) for start, end in entity.fragments), entity.label)


def _entity(span: Any, text: str) -> Entity:
    fragments = tuple((start, end) for start, end in span.get("fragments") or [(span["start"], span["end"])])
    edges = [0, *(edge for fragment in fragments for edge in fragment), len(text)]
    in_order = all(type(edge) is int for edge in edges) and all(a <= b for a, b in pairwise(edges))
    if not in_order or not all(text[start:end].strip() for start, end in fragments):
        raise ValueError("its offsets do not mark words of the text")
    if not isinstance(span["label"], str) or not span["label"]:
        raise ValueError("its label is not a name")
    return Entity(fragments, span["label"])


def from_json(fields: dict[str, Any], text: str) -> Labelled:
    """Read a record of `annotate`. Its `spans`, which come without their rivals, count as certain."""
    # The input may have had either field already. `annotate` puts its own last.
    names = [name for name in fields if name in ("spans", "candidates")]
    if not names or not isinstance(fields[names[-1]], list):
        raise ValueError("the record has no list of `candidates` or `spans`, as `annotate` writes")
    candidates = {}
    for span in fields[names[-1]]:
        try:
            entity = _entity(span, text)
            probability = float(span["score"]) if names[-1] == "candidates" else 1.0
            if not 0 <= probability <= 1:
                raise ValueError("its score is not from 0 to 1")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"the span {str(span)[:200]} cannot be used: {reason}") from None
        candidates[entity] = probability
    return Labelled(text, candidates)


def _reference(predicted: Doc, candidates: Candidates) -> Doc:
    """A Doc of the same tokens, cut where the teacher's tokens differed."""
    words, spaces = predicted.to_array([ORTH, SPACY]).T
    reference = Doc(predicted.vocab, words.tolist(), spaces.astype(bool).tolist())
    if candidates:
        starts, lengths = predicted.to_array([IDX, LENGTH]).view(np.int64).T
        edges = {edge for entity in candidates for fragment in entity.fragments for edge in fragment}
        missing = edges.difference(starts.tolist(), (starts + lengths).tolist())
        if missing:
            split_tokens(reference, missing)
    return reference


def soft_example(nlp: Language, labelled: Labelled) -> Example:
    """An example that holds the probabilities, which our components learn from."""
    predicted = nlp.make_doc(labelled.text)
    reference = _reference(predicted, labelled.candidates)
    write_entities(reference, SOFT_KEY, labelled.candidates)
    return Example(predicted, reference)


def hard_example(nlp: Language, labelled: Labelled, spans_key: str | None = None) -> Example:
    """An example that holds the likeliest entities as gold, which any component learns from."""
    predicted = nlp.make_doc(labelled.text)
    reference = _reference(predicted, {})
    write_likeliest(reference, labelled.candidates, spans_key or GOLD_KEY)
    return Example(predicted, reference)
