"""The spaCy component that `export` puts in the place of `norg`, `bem_ner` or `tcaa`."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import srsly
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.vocab import Vocab

from ...errors import InputError, check_choice
from ..arrays import Scores
from ..decoding.crf import CrfDecoder
from ..features.reader import FeatureReader
from ..learned import Learned, reading
from ..predicting_pipe import PredictingPipe
from ..recognisers.base import Narrow, Recogniser, check_threshold
from ..recognisers.boundary import BoundaryRecogniser
from ..recognisers.flat import FlatRecogniser
from ..recognisers.nested import NestedRecogniser
from ..units import Units
from .model import ExportedModel
from .parts import MANIFEST, Parts

PACKAGE = __name__.partition(".")[0]
"""A wheel has a copy of the runtime under its own name, and so has factories that clash with no other's."""
FACTORY = f"{PACKAGE}_exported"
# spaCy's tokenizer remembers 10,000 words by default, and is ten times slower on any other.
_TOKENIZER_CACHE = 200_000


class ExportedPipe(Recogniser, PredictingPipe):
    """A subclass adds a kind of `Recogniser`. It is empty until it is given its parts or loaded."""

    kind: str

    def __init__(self, vocab: Vocab, name: str, *, n_threads: int, **settings: Any) -> None:
        check_threshold(settings["threshold"])
        self.vocab = vocab
        self.name = name
        self.cfg = settings
        self.learned = Learned()
        self._n_threads = n_threads
        self._model: ExportedModel | None = None

    @property
    def exported(self) -> ExportedModel:
        if self._model is None:
            raise InputError(f"{self.name} has no weights: `ner-grammar export` makes such a component")
        return self._model

    def set_parts(self, parts: Parts) -> None:
        """Take on an exported model."""
        if parts.description["kind"] != self.kind:
            raise ValueError(f"a {parts.description['kind']} model, where the component is {self.kind}")
        self._model = ExportedModel(parts, self._n_threads)
        self.learned = parts.learned  # The same object, so that names added later are saved.
        # A string that is first added inside nlp.memory_zone() vanishes with it.
        for label in self.labels:
            self.vocab.strings.add(label)

    @property
    def features(self) -> FeatureReader:
        return self.exported.features

    def run_network(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        return self.exported.score(units, narrow)

    def _restore(self, read: Callable[[str], bytes], folder: str) -> Self:
        parts = Parts.from_files(read, folder)
        with reading(f"{folder}/{MANIFEST}"):
            self.set_parts(parts)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self.exported.parts.to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(srsly.msgpack_loads(bytes_data).__getitem__, self.name)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, data in self.exported.parts.to_files().items():
            Path(path, name).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(lambda name: Path(path, name).read_bytes(), str(path))


class ExportedFlat(FlatRecogniser, ExportedPipe):
    """An exported `norg`."""

    kind = "flat"

    @property
    def crf(self) -> CrfDecoder:
        return self.exported.crf


class ExportedBoundary(BoundaryRecogniser, ExportedFlat):
    """An exported `bem_ner`."""

    kind = "boundary"

    @property
    def has_boundary_tasks(self) -> bool:
        return self.exported.parts.description["boundary_tasks"]


class ExportedNested(NestedRecogniser, ExportedPipe):
    """An exported `tcaa`."""

    kind = "nested"


_KINDS = {each.kind: each for each in (ExportedFlat, ExportedBoundary, ExportedNested)}


@Language.factory(
    FACTORY,
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_config={
        "threshold": 0.0,
        "overwrite": False,
        "inside_token": None,
        "set_ents": None,
        "n_threads": 1,
    },
)
def make_exported(
    nlp: Language,
    name: str,
    kind: str,
    spans_key: str,
    threshold: float,
    overwrite: bool,
    inside_token: str | None,
    set_ents: bool | None,
    n_threads: int,
) -> ExportedPipe:
    """An exported component. The settings that are not listed here are those of the trained one.

    kind: "flat" for `norg`, "boundary" for `bem_ner`, or "nested" for `tcaa`.
    n_threads: the threads that ONNX Runtime may use in one call. More pay only with a transformer.
    """
    check_choice("kind", kind, tuple(_KINDS))
    check_choice("inside_token", inside_token, ("split", "widen") if kind == "boundary" else (None,))
    check_choice("set_ents", set_ents, (True, False) if kind == "nested" else (None,))
    if n_threads < 1:
        raise InputError(f"n_threads is {n_threads}, but must be at least 1")
    if isinstance(nlp.tokenizer, Tokenizer):
        nlp.tokenizer.max_cache_size = max(nlp.tokenizer.max_cache_size, _TOKENIZER_CACHE)
    settings = {"spans_key": spans_key, "threshold": threshold, "overwrite": overwrite}
    optional = {"inside_token": inside_token, "set_ents": set_ents}
    settings |= {key: value for key, value in optional.items() if value is not None}
    return _KINDS[kind](nlp.vocab, name, n_threads=n_threads, **settings)
