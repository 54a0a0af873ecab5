"""An exported model: its stored files, and running its ONNX graphs.

`export.json` has the model's settings, and a checksum of every other file.
"""

import io
import json
import os
import sys
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from types import ModuleType
from typing import Any

import numpy as np

from ...errors import InputError
from ..arrays import Narrow, Scores, Words
from ..decoding.crf import CrfDecoder, TagScheme
from ..features.chinese import ChineseFeatures, ChineseSettings, MatchFeatures
from ..features.grammar import GrammarFeatures, SubtreeFeatures
from ..features.reader import ContextFeatures, FeatureReader, WordCache
from ..features.words import WordFeatures, WordSettings
from ..learned import Learned, reading
from ..units import Units, Window, Windowing, score_in_windows
from .transformer import ExportedTransformer

FORMAT_VERSION = 1
MANIFEST, TABLES = "export.json", "tables.npz"
WORDS, NETWORK, TRANSFORMER = "words.onnx", "network.onnx", "transformer.onnx"
READY_KEYS, READY_ROWS, COMMON_WORDS = "ready_keys", "ready_rows", "common_words"
"""The tables with which the word cache and the tokenizer's cache start. An export may have none of them."""


@dataclass
class Parts:
    """All that an exported component stores.

    `description` is JSON, and says how to read features and decode. `graphs` are by file name.
    """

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
        """Read what `to_files` wrote. `read` gives a file's contents by name. `folder` is for messages."""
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


def describe_features(reader: FeatureReader) -> dict[str, Any]:
    """What `restore_features` needs beside the tables."""
    described: dict[str, Any] = {"windowing": asdict(reader.windowing), "reads_words": reader.reads_words}
    for part in filter(None, (reader.own, reader.context)):
        if type(part) is WordFeatures:
            described |= {"words": asdict(part.settings), "sizes": part.sizes}
        elif type(part) is ChineseFeatures:
            described["chinese"] = asdict(part.settings)
        elif type(part) is GrammarFeatures:
            described["grammar"] = part.required
        elif type(part) is SubtreeFeatures:
            described["subtrees"] = True
        elif type(part) is MatchFeatures:
            described["matches"] = True
        else:
            raise InputError(f"a model that reads {type(part).__name__} cannot be exported")
    return described


def restore_features(described: dict[str, Any], tables: dict[str, np.ndarray]) -> FeatureReader:
    """The reader that `describe_features` was given."""
    own: WordFeatures | ChineseFeatures
    context: ContextFeatures | None = None
    if "chinese" in described:
        own = ChineseFeatures(ChineseSettings(**described["chinese"]), tables)
        if "matches" in described and own.lexicon:
            context = MatchFeatures(own.lexicon)
    else:
        own = WordFeatures(WordSettings(**described["words"]), described["sizes"], tables)
        if "grammar" in described:
            context = GrammarFeatures(described["grammar"])
        elif "subtrees" in described:
            context = SubtreeFeatures()
    return FeatureReader(Windowing(**described["windowing"]), own, context, described["reads_words"])


def _onnxruntime() -> ModuleType:
    if "onnxruntime" not in sys.modules:
        # Its official builds report their use to Microsoft, unless this is set before they start.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _open_session(data: bytes, n_threads: int) -> Any:
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = n_threads
    options.inter_op_num_threads = 1
    # It would keep a plan for every shape of input that it has seen, and batches of text seldom repeat one.
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


class _Session:
    def __init__(self, data: bytes, n_threads: int) -> None:
        self.session = _open_session(data, n_threads)
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]
        self.running: list[None] = []
        """An item for each call that is under way."""


class Graph:
    """An ONNX graph, whose session starts on first use. Threads may share it, and a process may fork."""

    def __init__(self, data: bytes, n_threads: int = 1) -> None:
        self.data = data
        self._n_threads = n_threads
        self._sessions: dict[int, _Session] = {}
        # A child that is forked while another thread imports it could never finish that import.
        _onnxruntime()

    def __reduce__(self) -> tuple:
        return Graph, (self.data, self._n_threads)

    def _session(self) -> _Session:
        # A child shares its parent's session, unless that has a pool of threads, which does not survive a
        # fork, or was running, and so may hold a lock. The parent's is never freed: that too would hang.
        process = os.getpid()
        if process not in self._sessions:
            inherited = list(self._sessions.values())[-1:]
            is_usable = inherited and self._n_threads == 1 and not inherited[0].running
            ready = inherited[0] if is_usable else _Session(self.data, self._n_threads)
            self._sessions.setdefault(process, ready)
        return self._sessions[process]

    def __call__(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The outputs by name. Arrays that the graph does not read are passed over."""
        ready = self._session()
        ready.running.append(None)
        try:
            outputs = ready.session.run(ready.outputs, {name: arrays[name] for name in ready.inputs})
        finally:
            ready.running.pop()
        return dict(zip(ready.outputs, outputs, strict=True))


CRF_TABLES = "crf_transitions", "crf_start", "crf_end"


class ExportedModel:
    """The features, graphs and CRF of an exported component. Only flat entities have a `crf`."""

    def __init__(self, parts: Parts, n_threads: int) -> None:
        self.parts = parts
        self._n_threads = n_threads
        description, tables = parts.description, parts.tables
        self.features = restore_features(description["features"], tables)
        self.features.cache = WordCache(description["cached_words"])
        if READY_KEYS in tables:
            self.features.cache.start_with(tables[READY_KEYS], tables[READY_ROWS])
        self._graphs = {name: Graph(data, n_threads) for name, data in parts.graphs.items()}
        self.transformer = None
        if TRANSFORMER in parts.graphs:
            self.transformer = ExportedTransformer(
                self._graphs[TRANSFORMER], tables["tokenizer"], description["transformer"]
            )
        if "scheme" in description:
            scheme = TagScheme(description["scheme"], len(parts.learned.labels))
            self.crf = CrfDecoder(scheme, *(tables[name] for name in CRF_TABLES))

    def __reduce__(self) -> tuple:
        return ExportedModel, (self.parts, self._n_threads)

    def project(self, words: Words[np.ndarray]) -> np.ndarray:
        """The rows of these words for the cache."""
        return self._graphs[WORDS](words.named())["projected"]

    def score(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        """The scores of all the units."""

        def score_batch(windows: list[Window]) -> Scores[np.ndarray]:
            batch = self.features.batch(units, windows, self.project)
            if self.transformer:
                batch.encoded = self.transformer(units, windows)
            scores = Scores(**self._graphs[NETWORK](vars(batch)))
            return narrow(scores) if narrow else scores

        self.features.cache_words(units, self.project)
        return score_in_windows(units, self.features.windowing, score_batch)
