"""DocBin: the annotated Docs, joined on disk because `DocBin.merge` holds them all in memory.

spaCy has no way to write a DocBin in parts, so `_join` writes its msgpack itself. A test pins the result to
what `DocBin.merge` gives.
"""

import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import srsly
from spacy.tokens import DocBin
from srsly.msgpack import Packer

from ..collection import with_field
from ..records import plain
from .base import Annotated, Payloads

# spaCy reads a DocBin whole, at about 100 bytes a token, and its format ends at a few gigabytes.
FILE_TOKENS = 10_000_000


class DocBinWriter:
    """The Docs, with each record's other fields in `doc.user_data["fields"]`."""

    def encode(self, rows: list[Annotated]) -> bytes:
        """The rows as a DocBin."""
        docs = DocBin(store_user_data=True)
        packer = Packer()  # Making one searches the entry points, which is too slow for each value.
        for record, _, doc in rows:
            fields = {name: value for name, value in record.fields.items() if name != record.text_field}
            doc.user_data = with_field(_storable(doc.user_data, packer), "fields", plain(fields))
            docs.add(doc)
        return docs.to_bytes()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write one file or, past `FILE_TOKENS`, a folder of them."""
        shards = map(_unpack, payloads())
        _join(shards, path)
        for number, shard in enumerate(shards, 1):
            if number == 1:
                first = path.rename(path.with_name(f"{path.name}.first"))
                path.mkdir()
                first.rename(path / "00000.spacy")
            _join(chain([shard], shards), path / f"{number:05}.spacy")


def _storable(user_data: dict[Any, Any], packer: Packer) -> dict[Any, Any]:
    """Extensions may hold Spans or tensors, which a DocBin cannot."""
    kept = {}
    for key, value in user_data.items():
        with suppress(TypeError, ValueError, NotImplementedError):
            packer.pack(value)
            kept[key] = value
    return kept


def _unpack(payload: bytes) -> dict[str, Any]:
    return srsly.msgpack_loads(zlib.decompress(payload))


def _join(shards: Iterator[dict[str, Any]], path: Path) -> None:
    """Take shards up to `FILE_TOKENS`. A DocBin is a compressed msgpack map whose values concatenate."""
    empty = _unpack(DocBin(store_user_data=True).to_bytes())
    sizes = {key: 0 for key in empty if key not in ("version", "attrs")}
    with ExitStack() as stack:
        spools = {key: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for key in sizes}
        for shard in shards:
            for key, spool in spools.items():
                value = shard[key]
                sizes[key] += len(value)
                spool.write(value if isinstance(value, bytes) else _items(value))
            if sizes["spaces"] >= FILE_TOKENS:
                break
        output, compressor = stack.enter_context(path.open("wb")), zlib.compressobj(1)
        output.write(compressor.compress(struct.pack(">BH", 0xDE, len(empty))))
        for key, value in empty.items():
            output.write(compressor.compress(srsly.msgpack_dumps(key)))
            if key not in spools:
                output.write(compressor.compress(srsly.msgpack_dumps(value)))
                continue
            bin32_or_array32 = 0xC6 if isinstance(value, bytes) else 0xDD
            output.write(compressor.compress(struct.pack(">BI", bin32_or_array32, sizes[key])))
            spools[key].seek(0)
            while block := spools[key].read(1 << 20):
                output.write(compressor.compress(block))
        output.write(compressor.flush())


def _items(values: list[Any]) -> bytes:
    """The msgpack of a list, less the header that gives its length."""
    header = 1 if len(values) < 16 else 3 if len(values) < 1 << 16 else 5
    return srsly.msgpack_dumps(values)[header:]
