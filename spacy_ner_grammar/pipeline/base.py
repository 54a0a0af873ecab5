"""What the trainable components share: labels, training, calibration and storage."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from spacy.util import logger
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import InputError
from ..models.adapter import ModelInput, NetworkModel
from ..models.blueprint import Resources, Sizes
from ..runtime.arrays import Scores, Targets
from ..runtime.calibration import Calibration
from ..runtime.features.reader import FeatureReader
from ..runtime.features.vectors import fingerprint
from ..runtime.gold import Gold
from ..runtime.learned import Learned
from ..runtime.recognisers.base import Narrow, Recogniser, check_threshold
from ..runtime.units import Units
from . import storage
from .calibrating import fit_scores
from .soft import SOFT_KEY, draw_entities


class EntityPipe(Recogniser, TrainablePipe):
    """A subclass adds a kind of `Recogniser`, and says how gold becomes the network's targets."""

    architecture: str
    """The name of the Thinc model that it takes."""
    model: NetworkModel

    def __init__(self, vocab: Vocab, model: Model, name: str, **settings: Any) -> None:
        if not isinstance(model, NetworkModel) or model.name != self.architecture:
            raise InputError(f"{name} needs the {self.architecture} architecture, but got {model.name!r}")
        check_threshold(settings["threshold"])
        self.vocab = vocab
        self.model = model
        self.name = name
        self.cfg = settings
        self.scorer = None
        self.learned = Learned()

    @property
    def _gold_key(self) -> str | None:
        """The span group that holds the gold, or None for `doc.ents`."""
        return None

    def _targets(self, units: Units, golds: list[Gold]) -> Targets[np.ndarray]:
        raise NotImplementedError

    def _sizes(self, units: Units, golds: list[Gold]) -> Sizes:
        """The network's sizes that depend on the gold."""
        return {}

    def _gold(self, reference: Doc) -> Gold:
        """From a teacher's Doc, this is a new draw every time."""
        if SOFT_KEY in reference.spans:
            return Gold(draw_entities(reference, flat=self._gold_key is None))
        return Gold.read(reference, self._gold_key)

    @property
    def features(self) -> FeatureReader:
        return self.model.shim.features

    def run_network(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        return self.model.predict(ModelInput(units, narrow=narrow))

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
        self.learned.labels.append(label)
        self.vocab.strings.add(label)
        if self.model.shim.is_built:
            self.model.shim.resize(n_labels=len(self.labels))
        return 1

    def _label_index(self, label: str) -> int:
        if label not in self.learned.labels:
            raise InputError(f"{self.name} has no label {label!r}, only {self.labels}: call add_label first")
        return self.learned.labels.index(label)

    def _unmarked(self, gold: Gold) -> list[int]:
        """The labels that this gold says nothing of."""
        marked = self.labels if gold.marked_labels is None else gold.marked_labels
        return [index for index, label in enumerate(self.labels) if label not in marked]

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Take the labels and sizes from the examples, and build a new network."""
        self._initialize(list(get_examples()), labels, self.vocab.vectors)

    def _initialize(
        self,
        examples: list[Example],
        labels: Sequence[str] | None,
        vectors: Vectors,
        *,
        has_grammar: bool = False,
    ) -> None:
        validate_examples(examples, f"{self.name}.initialize")
        shim = self.model.shim
        golds = [self._gold(example.reference) for example in examples]
        found = {entity.label for gold in golds for entity in gold.entities}
        for label in [*(labels or ()), *sorted(found)]:
            self.add_label(label)
        if not self.labels:
            raise InputError(f"{self.name} found no entities in the training data, so it has no labels")
        docs = [example.predicted for example in examples] or [Doc(self.vocab)]
        units = Units(docs, characters=shim.blueprint.characters)
        self._warn_of_cut_entities(units, golds)
        sizes, tables = shim.blueprint.fit(Resources(self.vocab, vectors, has_grammar))
        sizes |= self._sizes(units, golds)
        sizes |= {"n_labels": len(self.labels), "encoded_width": self._initialize_tok2vec()}
        shim.build(sizes, tables)
        self.learned.vectors = fingerprint(vectors) if "n_vectors" in sizes else None
        self.learned.calibration = Calibration()
        self.learned.dependency_labels = []

    def _warn_of_cut_entities(self, units: Units, golds: list[Gold]) -> None:
        whole = [
            all(units.exactly(doc, start, end) for start, end in entity.fragments)
            for doc, gold in enumerate(golds)
            for entity in gold.entities
        ]
        if not all(whole):
            logger.warning(
                f"{self.name}: {whole.count(False)} of {len(whole)} training entities end inside a token"
            )

    def _initialize_tok2vec(self) -> int:
        """Returns its width, or 0 if there is none."""
        tok2vec = self.model.tok2vec
        if tok2vec is None:
            return 0
        sample = [Doc(self.vocab, words=["a", "b"])]
        tok2vec.initialize(X=sample)
        return tok2vec.get_dim("nO") if tok2vec.has_dim("nO") else tok2vec.predict(sample)[0].shape[1]

    def _loss(self, examples: list[Example], drop: float) -> float:
        """Also leaves the gradients for `finish_update`."""
        units = self.read_units([example.predicted for example in examples])
        if not len(units):
            return 0.0
        targets = self._targets(units, [self._gold(example.reference) for example in examples])
        set_dropout_rate(self.model, drop)
        loss, backprop = self.model.begin_update(ModelInput(units, targets))
        backprop(1.0)
        return loss

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from a batch of examples, whose predicted Docs have been through the earlier pipes."""
        examples = list(examples)
        validate_examples(examples, f"{self.name}.update")
        for example in examples:
            if example.predicted.text != example.reference.text:
                raise InputError(
                    f"an example's two Docs differ in their text: {example.reference.text[:60]!r}"
                )
        loss = self._loss(examples, drop) if examples else 0.0
        if sgd:
            self.finish_update(sgd)
        losses = {} if losses is None else losses
        losses[self.name] = losses.get(self.name, 0.0) + loss
        return losses

    def calibrate(self, examples: Iterable[Example]) -> None:
        """Fit the scores, and the weight of any known names, to held-out examples.

        Their predicted Docs must have been through the earlier pipes.
        """
        judged = [(example.predicted, self._gold(example.reference)) for example in examples]
        fit_scores(self, judged)

    def _restore(self, read: Callable[[str], bytes], folder: str, exclude: Iterable[str]) -> Self:
        self.learned = storage.restore(self.model, read, folder, exclude)
        # A string that is first added inside nlp.memory_zone() vanishes with it.
        for label in self.labels:
            self.vocab.strings.add(label)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(storage.dump(self.learned, self.model, exclude))

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(srsly.msgpack_loads(bytes_data).__getitem__, self.name, exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, data in storage.dump(self.learned, self.model, exclude).items():
            Path(path, name).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._restore(lambda name: Path(path, name).read_bytes(), str(path), exclude)


def unknown_units(units: Units, golds: list[Gold]) -> np.ndarray:
    """True for each unit that the gold says nothing of."""
    unknown = np.zeros(len(units), dtype=bool)
    for doc, gold in enumerate(golds):
        for start, end in gold.unknown:
            unknown[units.touching(doc, start, end)] = True
    return unknown
