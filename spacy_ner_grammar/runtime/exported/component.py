"""The spaCy component that `export` puts in the place of `norg`, `bem_ner` or `tcaa`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

import numpy as np
import srsly
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from spacy.util import minibatch

from ...errors import InputError, check_choice
from ..candidates import Candidates
from ..decoding.decoders import BoundaryDecoder, FlatDecoder, GridDecoder, Prediction
from ..features.reader import FeatureReader
from ..gazetteer import NameRow
from ..gold import score_ents, score_spans
from ..learned import Learned, reading
from ..thresholds import ThresholdSetting
from .model import COMMON_WORDS, MANIFEST, ExportedModel, Parts

PACKAGE = __name__.partition(".")[0]
"""A wheel has a copy of the runtime under its own name, and so has factories that clash with no other's."""
FACTORY = f"{PACKAGE}_exported"
# spaCy's tokenizer remembers 10,000 words by default, and is ten times slower on any other.
_TOKENIZER_CACHE = 200_000
_DECODERS = {each.kind: each for each in (FlatDecoder, BoundaryDecoder, GridDecoder)}


class PredictingPipe(Pipe):
    """A component that cannot be trained, but works in batches: spaCy has those only in `TrainablePipe`."""

    name: str

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Find the entities without touching the Docs."""
        raise NotImplementedError

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        """Write what `predict` found to the Docs."""
        raise NotImplementedError

    def __call__(self, doc: Doc) -> Doc:
        self.set_annotations([doc], self.predict([doc]))
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Annotate a stream of Docs, a batch at a time."""
        for docs in minibatch(stream, size=batch_size):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs


class ExportedPipe(PredictingPipe):
    """An exported `norg`, `bem_ner` or `tcaa`. It is empty until it is given its parts or loaded."""

    def __init__(self, nlp: Language, name: str, *, kind: str, n_threads: int, **settings: Any) -> None:
        self.vocab = nlp.vocab
        self._tokenizer = nlp.tokenizer if isinstance(nlp.tokenizer, Tokenizer) else None
        self.name = name
        self.cfg = settings
        self.decoder = _DECODERS[kind](name, self.cfg)
        self.scorer = score_spans if self.nested else score_ents
        self._n_threads = n_threads

    @property
    def exported(self) -> ExportedModel:
        """The model, with its stored parts."""
        assert isinstance(self.decoder.model, ExportedModel)
        return self.decoder.model

    @property
    def features(self) -> FeatureReader:
        """How the model reads Docs."""
        return self.decoder.model.features

    @property
    def learned(self) -> Learned:
        """The labels, calibration and gazetteer."""
        return self.decoder.learned

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give."""
        return tuple(self.learned.labels)

    @property
    def nested(self) -> bool:
        """Whether its entities may overlap, so that only its span group has them all."""
        return self.decoder.nested

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Find the entities without touching the Docs."""
        return self.decoder.predict(docs)

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        """Write what `predict` found to the Docs."""
        self.decoder.set_annotations(docs, scores)

    def likely_entities(self, docs: list[Doc], floor: float) -> list[Candidates]:
        """Each Doc's possible entities, rivals included, whose uncalibrated probability reaches the floor."""
        return [prediction.entities for prediction in self.decoder.predict_candidates(docs, floor)]

    def add_names(self, names: Iterable[NameRow]) -> None:
        """Add (name, label) or (name, label, id) rows to the gazetteer."""
        self.decoder.add_names(names)

    def set_parts(self, parts: Parts) -> None:
        """Take on an exported model."""
        decoder, kind = self.decoder, parts.description["kind"]
        if kind != decoder.kind:
            raise ValueError(f"a {kind} model, where the component is {decoder.kind}")
        decoder.model = ExportedModel(parts, self._n_threads)
        decoder.learned = parts.learned  # The same object, so that names added later are saved.
        if isinstance(decoder, BoundaryDecoder):
            decoder.has_boundary_tasks = parts.description["boundary_tasks"]
        # A string that is first added inside nlp.memory_zone() vanishes with it.
        for label in self.labels:
            self.vocab.strings.add(label)
        self._prepare_tokenizer(parts.tables.get(COMMON_WORDS))

    def _prepare_tokenizer(self, common_words: np.ndarray | None) -> None:
        """Enlarge the tokenizer's cache and put the common words in it, which no memory zone would."""
        if self._tokenizer is None:
            return
        self._tokenizer.max_cache_size = max(self._tokenizer.max_cache_size, _TOKENIZER_CACHE)
        if common_words is not None:
            # spaCy caches nothing in the rest of a text once it has met one of its special cases.
            words = filterfalse(self._tokenizer.rules.__contains__, common_words.tobytes().decode().split())
            self._tokenizer(" ".join(words))

    def _restore(self, read: Callable[[str], bytes], folder: str) -> Self:
        parts = Parts.from_files(read, folder)
        with reading(f"{folder}/{MANIFEST}"):
            self.set_parts(parts)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialise the files that `to_disk` would write."""
        return srsly.msgpack_dumps(self.exported.parts.to_files())

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_bytes` gave."""
        return self._restore(srsly.msgpack_loads(bytes_data).__getitem__, self.name)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Write the component's files to a folder."""
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, data in self.exported.parts.to_files().items():
            Path(path, name).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_disk` wrote."""
        return self._restore(lambda name: Path(path, name).read_bytes(), str(path))


@Language.factory(
    FACTORY,
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_config={
        "threshold": 0.0,
        "overwrite": False,
        "replace_threshold": None,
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
    threshold: ThresholdSetting,
    overwrite: bool,
    replace_threshold: float | None,
    inside_token: str | None,
    set_ents: bool | None,
    n_threads: int,
) -> ExportedPipe:
    """An exported component. The settings that are not listed here are those of the trained one.

    kind: "flat" for `norg`, "boundary" for `bem_ner`, or "nested" for `tcaa`.
    n_threads: the threads that ONNX Runtime may use in one call. More pay only with a transformer.
    """
    check_choice("kind", kind, tuple(_DECODERS))
    check_choice("inside_token", inside_token, ("split", "widen") if kind == "boundary" else (None,))
    check_choice("set_ents", set_ents, (True, False) if kind == "nested" else (None,))
    if n_threads < 1:
        raise InputError(f"n_threads is {n_threads}, but must be at least 1")
    settings = {"spans_key": spans_key, "threshold": threshold, "overwrite": overwrite}
    optional = {"replace_threshold": replace_threshold, "inside_token": inside_token, "set_ents": set_ents}
    settings |= {key: value for key, value in optional.items() if value is not None}
    return ExportedPipe(nlp, name, kind=kind, n_threads=n_threads, **settings)
