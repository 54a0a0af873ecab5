"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .records import Item, Reject, make_item


def read_parquet(stream: IO[bytes], file: str, text_field: str) -> Iterator[Item]:
    table = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    number = 0
    for batch in table.iter_batches(batch_size=256, use_threads=False):
        for row in _rows(batch):
            number += 1
            if isinstance(row, Exception):
                yield Reject(file, number, f"a value cannot be read: {row}")
            else:
                yield make_item(file, number, row, text_field)


def _rows(batch: pa.RecordBatch) -> list[dict[str, Any] | Exception]:
    try:
        return batch.to_pylist()
    except (ValueError, OverflowError) as error:
        if len(batch) == 1:
            return [error]
        return [row for i in range(len(batch)) for row in _rows(batch.slice(i, 1))]
