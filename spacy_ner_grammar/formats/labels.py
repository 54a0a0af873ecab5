"""The `--labels` option: renaming labels, merging them, and keeping only those listed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from ..runtime.entities import Entity

LABELS_HELP = "Rename, merge and keep only these labels, as in PERSON=PER,GPE=LOC,ORG."


@dataclass(frozen=True)
class LabelMap:
    """The new name of each label that is kept. With `names` None, every label is kept as it is."""

    names: Mapping[str, str] | None = None

    def __bool__(self) -> bool:
        return self.names is not None

    def __str__(self) -> str:
        """As the option is typed."""
        names = self.names or {}
        return ",".join(old if old == new else f"{old}={new}" for old, new in names.items())

    def label(self, label: str) -> str | None:
        """The label's new name, or None if it is left out.

        A new name counts as listed, so PERSON=PER serves both a model's PERSON and a corpus's PER.
        """
        if self.names is None:
            return label
        if label in self.names:
            return self.names[label]
        return label if label in self.names.values() else None

    def entity(self, entity: Entity) -> Entity | None:
        """The entity under its new label, or None if it is left out."""
        label = self.label(entity.label)
        return None if label is None else entity._replace(label=label)

    def entities(self, scored: Mapping[Entity, float | None]) -> dict[Entity, float | None]:
        """Apply to entities with their scores. Where two become one, the higher score stays."""
        kept: dict[Entity, float | None] = {}
        for entity, score in scored.items():
            renamed = self.entity(entity)
            if renamed is None:
                continue
            if renamed not in kept or (score or 0) > (kept[renamed] or 0):
                kept[renamed] = score
        return kept

    def unused(self, labels: Iterable[str]) -> list[str]:
        """The listed labels that are not among `labels` under their old name or their new one."""
        present = set(labels)
        return [old for old, new in (self.names or {}).items() if not {old, new} & present]


Labels = str | Mapping[str, str] | Iterable[str] | LabelMap | None


def _pairs(items: Iterable[str]) -> list[tuple[str, str]]:
    pairs = []
    for item in items:
        names = item.split("=")
        if len(names) > 2:
            raise InputError(f"--labels has {item!r}: part the labels with commas, as in PERSON=PER,ORG")
        if item.strip():
            pairs.append((names[0].strip(), names[-1].strip()))
    return pairs


def parse_labels(labels: Labels) -> LabelMap:
    """Read `PERSON=PER,GPE=LOC,ORG`, a list of such items, or a dict from old names to new."""
    if isinstance(labels, LabelMap):
        return labels
    if labels is None:
        return LabelMap()
    if isinstance(labels, Mapping):
        pairs = list(labels.items())
    else:
        pairs = _pairs(labels.split(",") if isinstance(labels, str) else labels)
    if not pairs:
        raise InputError("--labels lists no label: write them as in PERSON=PER,GPE=LOC,ORG")
    names: dict[str, str] = {}
    for old, new in pairs:
        if not (isinstance(old, str) and isinstance(new, str) and old and new):
            raise InputError(f"--labels has '{old}={new}', which lacks a name. To drop a label, omit it")
        if names.setdefault(old, new) != new:
            raise InputError(f"--labels renames {old} twice, to {names[old]} and to {new}")
    return LabelMap(names)
