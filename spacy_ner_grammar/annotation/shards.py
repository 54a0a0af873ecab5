"""Shards: the unit of work that a worker takes, and that a resumed job skips."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..formats.texts.records import Item, TextRecord

SHARD_BATCHES = 8
SHARD_CHARACTERS = 100_000


class Shard(NamedTuple):
    number: int
    items: list[Item]


@dataclass
class Counts:
    records: int = 0
    rejects: int = 0
    tokens: int = 0
    entities: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: value + getattr(other, name) for name, value in vars(self).items()})


class Result(NamedTuple):
    """A finished shard. `payload` is encoded for the output's writer, and `rejects` is JSONL."""

    number: int
    counts: Counts
    payload: bytes
    rejects: bytes


def cut_shards(items: Iterable[Item], batch_size: int, *, skip: Container[int] = ()) -> Iterator[Shard]:
    """The cuts depend on nothing but the input and the batch size.

    A network's last digits depend on what shares a batch, so this is what makes the output the same
    however many workers there are and wherever a job was interrupted.
    """
    shard, size = Shard(0, []), 0
    for item in items:
        shard.items.append(item)
        size += len(item.text if isinstance(item, TextRecord) else str(item.content))
        if size >= SHARD_CHARACTERS or len(shard.items) >= SHARD_BATCHES * batch_size:
            if shard.number not in skip:
                yield shard
            shard, size = Shard(shard.number + 1, []), 0
    if shard.items and shard.number not in skip:
        yield shard
