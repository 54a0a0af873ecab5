"""Parquet and Arrow files, as Hugging Face's `datasets` and `ner-grammar annotate` write them."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..document import Document
from ..source import Source
from .documents import read_documents
from .json_values import Record, lower_keys

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"


def looks_like_arrow(source: Source) -> bool:
    if source.name.endswith((".parquet", ".arrow")):
        return True
    is_parquet = source.data.startswith(_PARQUET) and source.data.endswith(_PARQUET)
    return is_parquet or source.data.startswith((_ARROW_FILE + b"\0", _ARROW_STREAM))


def _open(source: Source) -> tuple[Any, Iterable[Any]]:
    """The file's schema and its batches of rows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = io.BytesIO(source.data)
    if source.data.startswith(_ARROW_FILE):
        reader = pa.ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    if source.data.startswith(_ARROW_STREAM):
        reader = pa.ipc.open_stream(file)
        return reader.schema, reader
    reader = pq.ParquetFile(file)
    groups = map(reader.metadata.row_group, range(reader.num_row_groups))
    source.check_size(sum(group.total_byte_size for group in groups))
    return reader.schema_arrow, reader.iter_batches(batch_size=64, use_threads=False)


def _features(metadata: dict[bytes, bytes] | None) -> Any:
    """What Hugging Face's `datasets` noted about each column."""
    match json.loads((metadata or {}).get(b"huggingface", b"{}")):
        case {"info": {"features": features}}:
            return features
    return None


def _with_names(value: Any, feature: Any) -> Any:
    """Replace each class's number by its name. A negative number stands for no label."""
    match value, feature:
        case list(), [inner] | {"feature": inner}:
            return [_with_names(item, inner) for item in value]
        case list(), dict():
            return [_with_names(item, feature) for item in value]
        case dict(), {"feature": dict(inner), "_type": str()}:
            return _with_names(value, inner)
        case dict(), dict():
            return {key: _with_names(item, feature.get(key)) for key, item in value.items()}
        case int(), {"names": list(names)} if value < len(names):
            return names[value] if value >= 0 else None
    return value


def _records(source: Source) -> Iterator[Record]:
    schema, batches = _open(source)
    features = None if source.options.tag_names else _features(schema.metadata)
    row_number = size = 0
    for batch in batches:
        size += batch.nbytes
        source.check_size(size)
        for row in batch.to_pylist():
            row_number += 1
            yield Record(lower_keys(_with_names(row, features)), row_number)


def parse_arrow(source: Source) -> Iterator[Document]:
    """A row's number stands for its line."""
    import pyarrow as pa

    try:
        records = list(_records(source))
    except (pa.ArrowException, OSError, OverflowError, UnicodeError, json.JSONDecodeError) as error:
        raise source.error(f"not a Parquet or Arrow file, or a damaged one ({error})") from None
    return read_documents(records, source)
