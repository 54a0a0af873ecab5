"""An exported component's stored form. `export.json` has its settings, and a checksum of every other file."""

import io
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ..learned import Learned, reading

FORMAT_VERSION = 1
MANIFEST, TABLES = "export.json", "tables.npz"
WORDS, NETWORK, TRANSFORMER = "words.onnx", "network.onnx", "transformer.onnx"


@dataclass
class Parts:
    """`description` is JSON, and says how to read features and decode. `graphs` are by file name."""

    description: dict[str, Any]
    learned: Learned
    tables: dict[str, np.ndarray]
    graphs: dict[str, bytes]

    def to_files(self) -> dict[str, bytes]:
        """Each file's contents, by name."""
        tables = io.BytesIO()
        np.savez(tables, allow_pickle=False, **self.tables)
        files = self.learned.to_files(FORMAT_VERSION) | {TABLES: tables.getvalue()} | self.graphs
        checksums = {name: zlib.crc32(data) for name, data in files.items()}
        manifest = {"format_version": FORMAT_VERSION, "checksums": checksums, "model": self.description}
        return {MANIFEST: json.dumps(manifest, indent=2).encode(), **files}

    @classmethod
    def from_files(cls, read: Callable[[str], bytes], folder: str) -> "Parts":
        """`read` gives a file's contents by name. `folder` is for messages."""
        with reading(f"{folder}/{MANIFEST}"):
            manifest = json.loads(read(MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"exported in format {manifest['format_version']} by a newer release, and this one "
                    f"reads up to format {FORMAT_VERSION}. Upgrade spacy-ner-grammar.",
                    f"{folder}/{MANIFEST}",
                )
            description, checksums = manifest["model"], manifest["checksums"]

        def checked(name: str) -> bytes:
            with reading(f"{folder}/{name}"):
                data = read(name)
                if zlib.crc32(data) != checksums[name]:
                    raise ValueError(f"it is not the file that {MANIFEST} was written with")
                return data

        learned, _ = Learned.from_files(checked, FORMAT_VERSION, folder)
        with np.load(io.BytesIO(checked(TABLES))) as archive:
            tables = dict(archive)
        graphs = {name: checked(name) for name in (WORDS, NETWORK, TRANSFORMER) if name in checksums}
        return cls(description, learned, tables, graphs)
