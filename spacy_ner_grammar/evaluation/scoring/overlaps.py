"""Which entities overlap or contain which, in time linear in the text and the number of overlaps."""

from collections.abc import Iterable, Iterator

from ...runtime.entities import Entity


def size(entity: Entity) -> int:
    return sum(end - start for start, end in entity.fragments)


def shared(first: Entity, second: Entity) -> int:
    """How many characters are in both."""
    return sum(max(0, min(b, d) - max(a, c)) for a, b in first.fragments for c, d in second.fragments)


def sweep(entities: Iterable[Entity]) -> Iterator[tuple[Entity, list[Entity]]]:
    """Each entity, after any that contain it, with the earlier ones that reach past its start."""
    open_: list[Entity] = []
    for entity in sorted(entities, key=lambda e: (e.start, -e.end, -size(e), e)):
        open_ = [other for other in open_ if other.end > entity.start]
        yield entity, open_
        open_.append(entity)


def depths(entities: Iterable[Entity], outer: set[Entity]) -> dict[Entity, int]:
    """For `entities` and `outer`, the longest chain of ever longer `outer` entities around each."""
    result: dict[Entity, int] = {}
    for entity, others in sweep(outer.union(entities)):
        around = (o for o in others if o in outer and size(o) > size(entity) == shared(o, entity))
        result[entity] = max((result[other] + 1 for other in around), default=0)
    return result
