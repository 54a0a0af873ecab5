"""The trainable component that `norg`, `bem_ner` and `tcaa` each adapt: labels, training and storage."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import srsly
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples
from spacy.util import logger, registry
from spacy.vectors import Vectors
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import InputError
from ..models.adapter import ModelInput, NetworkModel, Resources, Sizes
from ..runtime.arrays import Targets
from ..runtime.candidates import Candidates
from ..runtime.decoding.decoders import Decoder, FlatDecoder, Prediction
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import fingerprint
from ..runtime.gazetteer import NameRow
from ..runtime.gold import Gold, score_ents, score_spans
from ..runtime.learned import Calibration, Learned
from ..runtime.units import Units
from . import storage
from .calibrating import fit_scores
from .targets import read_gold, tag_targets

SCORE_WEIGHTS = {"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None}
"""For a component of flat entities."""


@registry.scorers("spacy_ner_grammar.ents_scorer.v1")
def make_ents_scorer() -> Callable:
    """The strict scorer of `doc.ents`."""
    return score_ents


@registry.scorers("spacy_ner_grammar.spans_scorer.v1")
def make_spans_scorer() -> Callable:
    """The strict scorer of a span group and its discontinuous entities."""
    return score_spans


class EntityPipe(TrainablePipe):
    """A trainable component, which leaves predicting and annotating to its `decoder`.

    As it stands it learns flat entities with a CRF. For others, a subclass names its `decoder_class` and
    overrides `_targets`. `settings` are the factory's, and become `cfg`.
    """

    architecture: str
    """The name of the Thinc model that it takes."""
    decoder_class: type[Decoder] = FlatDecoder
    model: NetworkModel

    def __init__(
        self, vocab: Vocab, model: Model, name: str, *, scorer: Callable | None = score_ents, **settings: Any
    ) -> None:
        if not isinstance(model, NetworkModel) or model.name != self.architecture:
            raise InputError(f"{name} needs the {self.architecture} architecture, but got {model.name!r}")
        if isinstance(getattr(model.settings, "words", None), dict):
            raise InputError(
                f"{name}'s model.words names no function. Add `@misc` to it: spacy_ner_grammar.Words.v1 "
                "under a .v1 architecture, and otherwise spacy_ner_grammar.Words.v2."
            )
        self.vocab = vocab
        self.model = model
        self.name = name
        self.cfg = settings
        self.scorer = scorer
        self.decoder = self.decoder_class(name, self.cfg, model)

    @property
    def features(self) -> FeatureReader:
        """How the model reads Docs."""
        return self.model.features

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

    @property
    def label_data(self) -> list[str]:
        """The labels as `spacy init labels` stores them, and `initialize` takes them."""
        return list(self.labels)

    @property
    def is_resizable(self) -> bool:
        """Labels can be added after training."""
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

    def _gold(self, reference: Doc) -> Gold:
        return read_gold(reference, None)

    def _targets(self, units: Units, golds: list[Gold]) -> Targets[np.ndarray]:
        return tag_targets(units, golds, self.labels, self.model.crf.scheme)

    def _sizes(self, units: Units, golds: list[Gold]) -> Sizes:
        """The network's sizes that depend on the gold."""
        return {}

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
        golds = [self._gold(example.reference) for example in examples]
        found = {entity.label for gold in golds for entity in gold.entities}
        for label in [*(labels or ()), *sorted(found)]:
            self.add_label(label)
        if not self.labels:
            raise InputError(f"{self.name} found no entities in the training data, so it has no labels")
        docs = [example.predicted for example in examples] or [Doc(self.vocab)]
        units = Units(docs, characters=self.model.settings.characters)
        self._warn_of_cut_entities(units, golds)
        sizes, tables = self.model.settings.fit(Resources(self.vocab, vectors, has_grammar))
        sizes |= self._sizes(units, golds)
        sizes |= {"n_labels": len(self.labels), "encoded_width": self._initialize_tok2vec()}
        self.model.shim.build(sizes, tables)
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

    def get_loss(self, examples: Iterable[Example], scores: object = None) -> tuple[float, Callable]:
        """The loss on these examples, and a function that backpropagates it when called with 1.0.

        The loss is part of the network, which is run here. So unlike spaCy's own components, this needs no
        `scores`, and gives a function in place of their gradient.
        """
        examples = list(examples)
        units = self.decoder.read_units([example.predicted for example in examples]) if examples else None
        if not units:
            return 0.0, lambda d_loss: None
        golds = [self._gold(example.reference) for example in examples]
        for label in {entity.label for gold in golds for entity in gold.entities}.difference(self.labels):
            raise InputError(f"{self.name} has no label {label!r}, only {self.labels}: call add_label first")
        return self.model.begin_update(ModelInput(units, self._targets(units, golds)))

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
        set_dropout_rate(self.model, drop)
        loss, backprop = self.get_loss(examples)
        backprop(1.0)
        if sgd:
            self.finish_update(sgd)
        losses = {} if losses is None else losses
        losses[self.name] = losses.get(self.name, 0.0) + loss
        return losses

    def calibrate(self, examples: Iterable[Example]) -> None:
        """Fit the scores, the weight of any gazetteer and any `replace_threshold` to held-out examples.

        Their predicted Docs must have been through the earlier pipes.
        """
        judged = [(example.predicted, self._gold(example.reference)) for example in examples]
        fit_scores(self.decoder, judged)

    def _restore(self, read: Callable[[str], bytes], folder: str, exclude: Iterable[str]) -> Self:
        self.decoder.learned = storage.restore(self.model, read, folder, exclude)
        # A string that is first added inside nlp.memory_zone() vanishes with it.
        for label in self.labels:
            self.vocab.strings.add(label)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialise the files that `to_disk` would write."""
        return srsly.msgpack_dumps(storage.dump(self.learned, self.model, exclude))

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_bytes` gave."""
        return self._restore(srsly.msgpack_loads(bytes_data).__getitem__, self.name, exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Write the component's files to a folder."""
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, data in storage.dump(self.learned, self.model, exclude).items():
            Path(path, name).write_bytes(data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_disk` wrote."""
        return self._restore(lambda name: Path(path, name).read_bytes(), str(path), exclude)
