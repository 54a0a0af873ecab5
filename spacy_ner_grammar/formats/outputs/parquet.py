"""Parquet: each record with its spans, under one schema for the whole collection."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..collection import Collection, InputFormat, free_name, with_field
from ..streams import DAMAGED, open_bytes
from .base import Annotated, Payloads, to_json

SPANS = pa.list_(
    pa.struct(
        {
            "start": pa.int64(),
            "end": pa.int64(),
            "label": pa.string(),
            "score": pa.float64(),
            "text": pa.string(),
            "id": pa.string(),
            "fragments": pa.list_(pa.list_(pa.int64())),
        }
    )
)
ROW_GROUP_BYTES = 16 << 20
# An object used as a map has ever-new keys, and its type would grow with the input.
_LONGEST_TYPE = 20_000
_MISFIT = (pa.ArrowException, OverflowError, OSError)


@dataclass(frozen=True)
class ParquetWriter:
    """Parquet. A column in `known` has that type, and any other gets one when the shards are joined."""

    text_field: str
    known: dict[str, pa.DataType]

    def encode(self, rows: list[Annotated]) -> bytes:
        """The rows as an Arrow stream, in which columns of unknown type are JSON."""
        records = [with_field(row.record.fields, "spans", row.spans) for row in rows]
        columns = {}
        for name in {name: None for record in records for name in record}:
            values = [record.get(name) for record in records]
            if name in self.known:
                columns[name] = pa.array(values, self.known[name])
            else:
                columns[name] = pa.array(map(to_json, values), pa.large_string())
        table, sink = pa.table(columns), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return sink.getvalue().to_pybytes()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Find one type for each column, and write the file."""
        types = self._types(payloads)
        schema = pa.schema({name: pa.string() if kind is None else kind for name, kind in types.items()})
        with pq.ParquetWriter(path, schema) as output:
            group, size = [], 0
            for table in _tables(payloads):
                columns = [self._column(table, name, kind) for name, kind in types.items()]
                group.append(pa.table(columns, schema=schema))
                size += group[-1].nbytes
                if size >= ROW_GROUP_BYTES:
                    output.write_table(pa.concat_tables(group))
                    group, size = [], 0
            if group:
                output.write_table(pa.concat_tables(group))

    def _types(self, payloads: Payloads) -> dict[str, pa.DataType | None]:
        """None marks a column whose values fit no one type."""
        types: dict[str, pa.DataType | None] = {}
        for table in _tables(payloads):
            for name in table.column_names:
                if name in self.known:
                    types[name] = self.known[name]
                elif (kind := types.setdefault(name, pa.null())) is not None:
                    types[name] = _widened(kind, _values(table, name))
        types = {
            name: kind if kind is not None and _is_storable(kind) else None for name, kind in types.items()
        }
        # A type widened for a later shard may not hold an earlier one, as with a large integer and a float.
        for table in _tables(payloads):
            for name, kind in types.items():
                try:
                    self._column(table, name, kind)
                except _MISFIT:
                    types[name] = None
        types.pop("spans", None)
        return {**(types or {self.text_field: pa.string()}), "spans": SPANS}

    def _column(self, table: pa.Table, name: str, kind: pa.DataType | None) -> pa.Array | pa.ChunkedArray:
        if name not in table.column_names:
            return pa.nulls(len(table), pa.string() if kind is None else kind)
        if name in self.known:
            return table[name]
        values = _values(table, name)
        if kind is None:
            return pa.array(
                [v if v is None or isinstance(v, str) else to_json(v) for v in values], pa.string()
            )
        return pa.array(values, kind)


def known_types(collection: Collection) -> dict[str, pa.DataType]:
    """The types of the spans and of the columns on which an input of Parquet files agrees."""
    types: dict[str, set[pa.DataType]] = {}
    if all(file.format == InputFormat.parquet for file in collection.files):
        for file in collection.files:
            # Reading reports a damaged file.
            with open_bytes(file.path) as stream, suppress(*_MISFIT, *DAMAGED):
                schema = pq.read_schema(stream)
                for field in schema:
                    name = free_name("spans", schema.names) if field.name == "spans" else field.name
                    if field.type != pa.null():
                        types.setdefault(name, set()).add(field.type)
    return {name: kinds.pop() for name, kinds in types.items() if len(kinds) == 1} | {"spans": SPANS}


def _tables(payloads: Payloads) -> Iterator[pa.Table]:
    return (pa.ipc.open_stream(payload).read_all() for payload in payloads())


def _values(table: pa.Table, name: str) -> list[Any]:
    return json.loads(f"[{','.join(table[name].to_pylist())}]")


def _widened(kind: pa.DataType, values: list[Any]) -> pa.DataType | None:
    try:
        schemas = [pa.schema({"": kind}), pa.schema({"": pa.array(values).type})]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except _MISFIT:
        return None
    return kind if len(str(kind)) <= _LONGEST_TYPE else None


def _is_storable(kind: pa.DataType) -> bool:
    """Parquet cannot hold an object that is always empty, or read back a very deep one."""
    sink = pa.BufferOutputStream()
    try:
        pq.write_table(pa.schema({"column": kind}).empty_table(), sink)
        pq.read_schema(sink.getvalue())
    except _MISFIT:
        return False
    return True
