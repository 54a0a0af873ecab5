"""What the three components share: labels, training, calibration, scoring and storage."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from spacy.util import logger, minibatch
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import InputError
from ..models.adapter import Job, NetworkModel
from ..runtime.calibration import Calibration
from ..runtime.entities import Entity
from ..runtime.units import Rows, Units
from ..runtime.vectors import has_fingerprint
from . import storage
from .gold import Gold


class Prediction(NamedTuple):
    """One Doc's entities with their uncalibrated probabilities, and the outputs they were decoded from."""

    entities: dict[Entity, float]
    units: Units
    outputs: Rows


class EntityPipe(TrainablePipe):
    """Subclasses say where gold is, how it becomes targets, and how outputs become entities."""

    architecture: str
    model: NetworkModel

    def __init__(self, vocab: Vocab, model: Model, name: str, **settings: Any) -> None:
        if not isinstance(model, NetworkModel) or model.name != self.architecture:
            raise InputError(f"{name} needs the {self.architecture} architecture, but got {model.name!r}")
        if not 0 <= settings["threshold"] <= 1:
            raise InputError(f"threshold is {settings['threshold']}, but must be from 0 to 1")
        self.vocab, self.model, self.name = vocab, model, name
        self.cfg = settings
        self.scorer = None
        self._learned = storage.Learned()

    def _gold(self, reference: Doc) -> Gold:
        raise NotImplementedError

    def _targets(self, units: Units, gold: Gold) -> Rows:
        raise NotImplementedError

    def _predict(self, docs: list[Units], threshold: float) -> list[Prediction]:
        """Decode at least those entities whose calibrated score reaches the threshold."""
        raise NotImplementedError

    def _predict_all(self, docs: list[Units], floor: float) -> list[Prediction]:
        """Decode every span and label whose probability reaches the floor, rivals included."""
        raise NotImplementedError

    def _sizes(self, golds: list[tuple[Units, Gold]]) -> dict[str, int]:
        """Sizes of the network that depend on the training data."""
        return {}

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._learned.labels)

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    @property
    def is_resizable(self) -> bool:
        return True

    def add_label(self, label: str) -> int:
        """Add a label. A trained model keeps what it knows of the others."""
        if not isinstance(label, str) or not label:
            raise InputError(f"a label must be a non-empty string, but got {label!r}")
        if label in self.labels:
            return 0
        self._learned.labels.append(label)
        self.vocab.strings.add(label)
        if self.model.shim.is_built:
            self.model.shim.resize(n_labels=len(self.labels))
        return 1

    def _label_index(self, label: str) -> int:
        if label not in self._learned.labels:
            raise InputError(f"{self.name} has no label {label!r}, only {self.labels}: call add_label first")
        return self._learned.labels.index(label)

    def _units(self, doc: Doc) -> Units:
        return Units(doc, characters=self.model.features.characters)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        self._initialize(list(get_examples()), labels, self.vocab.vectors)

    def _initialize(self, examples: list[Example], labels: Sequence[str] | None, vectors: Vectors) -> None:
        validate_examples(examples, f"{self.name}.initialize")
        golds = [(self._units(eg.predicted), self._gold(eg.reference)) for eg in examples]
        entities = [(units, entity) for units, gold in golds for entity in gold.entities]
        for label in [*(labels or ()), *sorted({entity.label for _, entity in entities})]:
            self.add_label(label)
        if not self.labels:
            raise InputError(f"{self.name} found no entities in the training data, so it has no labels")
        if cut := sum(not all(units.exactly(*part) for part in e.fragments) for units, e in entities):
            logger.warning(f"{self.name}: {cut} of {len(entities)} training entities end inside a token")
        sizes = self.model.features.sizes(vectors) | self._sizes(golds)
        sizes |= {"n_labels": len(self.labels), "encoded_width": 0}
        if (tok2vec := self.model.tok2vec) is not None:
            sample = [Doc(self.vocab, words=["a", "b"])]
            tok2vec.initialize(X=sample)
            known = tok2vec.has_dim("nO")
            sizes["encoded_width"] = tok2vec.get_dim("nO") if known else tok2vec.predict(sample)[0].shape[1]
        self.model.shim.build(sizes)
        self._learned.vectors = self.model.features.vectors_fingerprint(self.vocab)
        self._learned.calibration = Calibration()

    def _check_inputs(self, docs: list[Doc]) -> None:
        # A sourced component keeps its old vocab, but reads the vectors of the Docs' own.
        vectors = (docs[0].vocab if docs else self.vocab).vectors
        if self._learned.vectors and not has_fingerprint(vectors, self._learned.vectors):
            trained_on = self._learned.vectors.split("-")[0]
            raise InputError(
                f"{self.name} was trained with other word vectors ({trained_on}) than this pipeline's "
                f"({vectors.shape[0]}x{vectors.shape[1]}). "
                "Take the vectors from the pipeline that it came from."
            )

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        examples = list(examples)
        validate_examples(examples, f"{self.name}.update")
        self._check_inputs([eg.predicted for eg in examples])
        for eg in examples:
            if eg.predicted.text != eg.reference.text:
                raise InputError(f"an example's two Docs differ in their text: {eg.reference.text[:60]!r}")
        docs = [self._units(eg.predicted) for eg in examples]
        targets = [self._targets(u, self._gold(eg.reference)) for u, eg in zip(docs, examples, strict=True)]
        set_dropout_rate(self.model, drop)
        loss, backprop = self.model.begin_update(Job(docs, targets))
        backprop(1.0)
        if sgd:
            self.finish_update(sgd)
        losses = {} if losses is None else losses
        losses[self.name] = losses.get(self.name, 0.0) + loss
        return losses

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        docs = list(docs)
        self._check_inputs(docs)
        return self._predict([self._units(doc) for doc in docs], self.cfg["threshold"])

    def likely_entities(self, docs: list[Doc], floor: float) -> list[dict[Entity, float]]:
        """What a student learns from: each Doc's possible entities, with their uncalibrated probabilities."""
        self._check_inputs(docs)
        return [found.entities for found in self._predict_all([self._units(doc) for doc in docs], floor)]

    def _accepted(self, prediction: Prediction) -> dict[Entity, float]:
        """The entities that reach the threshold, with their calibrated scores."""
        scores = {entity: self._learned.calibration(raw) for entity, raw in prediction.entities.items()}
        return {entity: score for entity, score in scores.items() if score >= self.cfg["threshold"]}

    def calibrate(self, examples: Iterable[Example]) -> None:
        """Fit the scores to held-out examples, whose predicted Docs have been through the earlier pipes."""
        self._learned.calibration = Calibration()
        probabilities, correct = [], []
        for batch in minibatch(examples, size=256):
            predictions = self._predict([self._units(eg.predicted) for eg in batch], 0.15)
            for eg, prediction in zip(batch, predictions, strict=True):
                gold = self._gold(eg.reference)
                wanted = set(gold.entities)
                for entity in filter(gold.judges, prediction.entities):
                    probabilities.append(prediction.entities[entity])
                    correct.append(entity in wanted)
        self._learned.calibration = Calibration.fit(probabilities, correct)

    def _restore(self, read: Callable[[str], bytes], folder: str, exclude: Iterable[str]) -> Self:
        self._learned = storage.restore(self.model, read, folder, exclude)
        # A string that is first added inside nlp.memory_zone() vanishes with it.
        for label in self.labels:
            self.vocab.strings.add(label)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(storage.dump(self._learned, self.model, exclude))

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(srsly.msgpack_loads(bytes_data).__getitem__, self.name, exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, data in storage.dump(self._learned, self.model, exclude).items():
            Path(path, name).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(lambda name: Path(path, name).read_bytes(), str(path), exclude)
