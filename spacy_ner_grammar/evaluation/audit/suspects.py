"""A doubt about the annotation, as users get it: with its place in their files."""

from typing import Any, NamedTuple

from ...formats.origins import Origin
from ...runtime.entities import Entity
from ..gold import entity_text
from .ranking import Doubt

KIND_MEANINGS = {
    "unmarked": "looks like an entity, and is not marked",
    "wrong_label": "the same words, another label",
    "wrong_boundary": "starts or ends elsewhere",
    "not_an_entity": "is marked, and looks like none",
}
# What a model's error means if the model is right and the annotation is not.
_KINDS = {"spurious": "unmarked", "missed": "not_an_entity"}


class Suspect(NamedTuple):
    """A likely annotation error. docs/audit.md describes the fields."""

    score: float
    kind: str
    file: str | None
    line: int | None
    id: str | None
    sentence: int
    text: str
    annotated: Entity | None
    suggested: Entity | None
    model_score: float | None
    support: int
    against: int

    @property
    def place(self) -> str:
        """Where to find it, as `file:line` if the file has lines."""
        place = f"{self.file}:{self.line}" if self.line else f"sentence {self.sentence:,}"
        return place if self.id is None else f"{place} (id {self.id})"

    def to_json(self) -> dict[str, Any]:
        """Its line of the JSONL file."""
        entities = {"annotated": self.annotated, "suggested": self.suggested}
        return self._asdict() | {key: _entity_json(self.text, entity) for key, entity in entities.items()}

    def __str__(self) -> str:
        annotated, suggested = (_quoted(self.text, entity) for entity in (self.annotated, self.suggested))
        return f"{self.score:.3f}  {self.place}: {annotated} -> {suggested}"


def make_suspect(doubt: Doubt, origin: Origin | None) -> Suspect:
    """`origin` is that of the doubt's sentence, if it was read from a file."""
    mistake = doubt.mistake
    sentence = mistake.prediction.sentence
    return Suspect(
        score=doubt.score,
        kind=_KINDS.get(mistake.kind, mistake.kind),
        file=None if origin is None else str(origin.path),
        line=None if origin is None else origin.line_at(mistake.entity.start),
        id=None if origin is None else origin.id,
        sentence=sentence.number,
        text=sentence.text,
        annotated=mistake.gold,
        suggested=mistake.predicted,
        model_score=doubt.model_score,
        support=doubt.support,
        against=doubt.against,
    )


def _entity_json(text: str, entity: Entity | None) -> dict[str, Any] | None:
    if entity is None:
        return None
    fields = {
        "start": entity.start,
        "end": entity.end,
        "label": entity.label,
        "text": entity_text(text, entity),
    }
    return fields | {"fragments": entity.fragments} if len(entity.fragments) > 1 else fields


def _quoted(text: str, entity: Entity | None) -> str:
    return "no entity" if entity is None else f"{entity_text(text, entity)!r} {entity.label}"
