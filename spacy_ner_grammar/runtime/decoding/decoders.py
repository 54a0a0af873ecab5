"""From Docs to entities on the Docs: the decoders, one of which each component holds.

A trained component and its export hold the same decoder. They differ only in the model that it runs, which
is PyTorch in Thinc or ONNX Runtime.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, Protocol, runtime_checkable

import numpy as np
from spacy.attrs import DEP
from spacy.tokens import Doc, Span
from spacy.training import Example

from ...errors import InputError
from ..arrays import Narrow, Scores
from ..boundaries import split_off_invisible, split_tokens, write_boundaries
from ..entities import Entity, blocked_tokens, score_in, write_entities, write_ents, write_group
from ..features.reader import FeatureReader
from ..features.words import has_fingerprint
from ..gazetteer import NameRow, check_names, favour_cells, favour_tags
from ..learned import Learned
from ..thresholds import Thresholds, read_thresholds
from ..units import Units
from .crf import CrfDecoder, Found
from .paths import Path, decode_entities

_LEAST_CELL = 0.01
# A very sure network gives a cell a probability of exactly 0, which no gazetteer could raise.
_LEAST_TYPE = 1e-30


class ScoringModel(Protocol):
    """What a decoder needs of a model, trained or exported."""

    @property
    def features(self) -> FeatureReader:
        """How it reads Docs."""

    @property
    def crf(self) -> CrfDecoder:
        """Its CRF, which only a model of flat entities has."""

    def score(self, units: Units, narrow: Narrow | None = None) -> Scores[np.ndarray]:
        """The scores of all the units, of which there is at least one."""


@dataclass
class Prediction:
    """What was found in one Doc."""

    entities: dict[Entity, float] = field(default_factory=dict)
    """With uncalibrated probabilities."""
    boundaries: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """For "start" and "end": character offsets, and the probability that an entity does so there."""
    has_invisible: bool = False
    """Whether a token may have invisible characters, which must be cut off an entity's edge."""


class Decoder:
    """Runs a model over Docs, turns its scores into entities, and writes those to the Docs.

    `name` is the component's, for messages. `cfg` is the component's own dict of settings, and is read at
    each call, so that `spacy find-threshold` can change it. An export's `model` is set when it is loaded.
    """

    kind: str
    """Its name in an exported component's config."""
    nested = False
    """Whether its entities may overlap, so that only its span group has them all."""
    usual_threshold = 0.0
    """The least score of an entity, for the labels that the `threshold` setting says nothing of."""

    def __init__(self, name: str, cfg: dict[str, Any], model: ScoringModel | None = None) -> None:
        read_thresholds(cfg["threshold"])
        replacing = cfg.get("replace_threshold")
        if replacing is not None and not 0 <= replacing <= 1:
            raise InputError(f"replace_threshold is {replacing}, but must be null or from 0 to 1")
        self.name = name
        self.cfg = cfg
        self.learned = Learned()
        self._model = model

    @property
    def model(self) -> ScoringModel:
        """The model that gives the scores."""
        if self._model is None:
            raise InputError(f"{self.name} has no weights: `ner-grammar export` makes such a component")
        return self._model

    @model.setter
    def model(self, model: ScoringModel) -> None:
        self._model = model

    @property
    def thresholds(self) -> Thresholds:
        """The least score of an entity of each label."""
        thresholds = read_thresholds(self.cfg["threshold"], self.usual_threshold)
        thresholds.check_labels(self.learned.labels)
        return thresholds

    @property
    def replace_threshold(self) -> float | None:
        """The score above which an entity replaces the earlier ones that it overlaps, if any does."""
        return self.cfg.get("replace_threshold")

    def taken_spans(self, doc: Doc) -> list[Span]:
        """Where no flat entity is sought: blocked tokens, and earlier entities unless they may give way."""
        blocked = [doc[i : i + 1] for i in blocked_tokens(doc)]
        may_give_way = self.cfg["overwrite"] or self.replace_threshold is not None
        return blocked if may_give_way else [*doc.ents, *blocked]

    def add_names(self, names: Iterable[NameRow]) -> None:
        """Add names to the gazetteer. If one is refused, none is added."""
        labels = self.learned.labels
        added = check_names(names, labels, self.name)
        self.learned.gazetteer = self.learned.gazetteer.extended(added, labels)

    def read_units(self, docs: list[Doc]) -> Units:
        """The Docs' units, once it is clear that they have the vectors and grammar of training."""
        # A sourced component keeps its old vocab, but reads the vectors of the Docs' own.
        vectors = docs[0].vocab.vectors
        if self.learned.vectors and not has_fingerprint(vectors, self.learned.vectors):
            trained_on = self.learned.vectors.split("-")[0]
            raise InputError(
                f"{self.name} was trained with other word vectors ({trained_on}) than this pipeline's "
                f"({vectors.shape[0]}x{vectors.shape[1]}). "
                "Take the vectors from the pipeline that it came from."
            )
        units = self.model.features.units(docs)
        if self.learned.dependency_labels:
            self._check_dependency_labels(units)
        return units

    def _check_dependency_labels(self, units: Units) -> None:
        strings = units.docs[0].vocab.strings
        found = {strings[key] for key in set(units.column(DEP).view(np.uint64).tolist())}
        for label in sorted(found.difference(self.learned.dependency_labels)):
            warnings.warn(
                f"{self.name} was trained on another tag set: it has never seen the dependency label "
                f"{label!r}. It is less accurate behind a parser other than its own.",
                stacklevel=1,
            )

    def predict(self, docs: Iterable[Doc], *, threshold: float | None = None) -> list[Prediction]:
        """Find the entities without touching the Docs. The default threshold is the component's."""
        docs = list(docs)
        threshold = self.thresholds.lowest if threshold is None else threshold
        return self._decode_best(self.read_units(docs), threshold) if docs else []

    def predict_candidates(self, docs: list[Doc], floor: float) -> list[Prediction]:
        """Each Doc's possible entities, rivals included, whose uncalibrated probability reaches the floor."""
        return self._decode_likely(self.read_units(docs), floor) if docs else []

    def accepted(self, prediction: Prediction) -> dict[Entity, float]:
        """The entities that reach the threshold, with their calibrated scores."""
        scores = {entity: self.learned.calibration(raw) for entity, raw in prediction.entities.items()}
        thresholds = self.thresholds
        return {entity: score for entity, score in scores.items() if score >= thresholds.of(entity.label)}

    def set_annotations(self, docs: Iterable[Doc], predictions: list[Prediction]) -> None:
        """Write the accepted entities to their Docs."""
        for doc, prediction in zip(docs, predictions, strict=True):
            entities = self.accepted(prediction) if prediction.entities else {}
            if entities and prediction.has_invisible:
                split_off_invisible(doc, [part for entity in entities for part in entity.fragments])
            self._write(doc, entities, prediction)

    def _ids(self, doc: Doc, entities: dict[Entity, float]) -> dict[Entity, str]:
        """The ids of the entities that match a listed name."""
        gazetteer = self.learned.gazetteer
        if not entities or not gazetteer.has_ids:
            return {}
        text = doc.text
        texts = [" ".join(text[start:end] for start, end in entity.fragments) for entity in entities]
        ids = gazetteer.ids_of(texts, [self.learned.labels.index(entity.label) for entity in entities])
        return {entity: id_ for entity, id_ in zip(entities, ids, strict=True) if id_}

    def _write_ents(self, doc: Doc, scored: Iterable[tuple[Span, float]]) -> None:
        write_ents(doc, scored, overwrite=self.cfg["overwrite"], replace_threshold=self.replace_threshold)

    def _empty_predictions(self, units: Units, scores: Scores[np.ndarray]) -> list[Prediction]:
        return [Prediction(has_invisible=units.has_invisible) for _ in units.docs]

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        """At least those entities whose calibrated score reaches the threshold."""
        raise NotImplementedError

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        """Every span and label whose probability reaches the floor, rivals included."""
        raise NotImplementedError

    def _write(self, doc: Doc, entities: dict[Entity, float], prediction: Prediction) -> None:
        raise NotImplementedError


class FlatDecoder(Decoder):
    """Entities that do not overlap, from a CRF.

    Its settings are `spans_key`, `threshold`, `overwrite` and `replace_threshold`.
    """

    kind = "flat"

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        return self._decode(units, self.model.crf.best_entities)

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        return self._decode(units, partial(self.model.crf.likely_entities, floor=floor))

    def _given(self, units: Units) -> tuple[np.ndarray, list[tuple[int, int, int]]]:
        """The units that no earlier entity or blocked token has taken, and those entities with our labels.

        An entity with a label of ours keeps its tags, which informs its neighbours'. Others read as outside.
        """
        free = np.ones(len(units), dtype=bool)
        entities = []
        for index in units.docs_with_entities():
            doc = units.docs[index]
            for span in self.taken_spans(doc):
                taken = units.touching(index, span.start_char, span.end_char)
                free[taken] = False
                if taken and span.label_ in self.learned.labels:
                    entities.append((taken.start, taken.stop, self.learned.labels.index(span.label_)))
                    units.keep_together(taken)
        return free, entities

    def _decode(self, units: Units, decode: Callable[[np.ndarray, np.ndarray], Found]) -> list[Prediction]:
        model = self.model
        free, given = self._given(units)
        scores = model.score(units) if len(units) else Scores()
        predictions = self._empty_predictions(units, scores)
        if scores.emissions is None:
            return predictions
        if gazetteer := self.learned.gazetteer:
            favour_tags(scores.emissions, model.crf.scheme, gazetteer.find(units), gazetteer.weight)
        all_free = free.all()
        if not all_free:
            scores.emissions[~model.crf.scheme.allowed(free, given)] = -np.inf
        # The CRF takes a text whole, however many windows its emissions came from.
        edges = model.features.windowing.edges(units)
        found = decode(scores.emissions, edges[1:] - edges[:-1])
        if not len(found.starts):
            return predictions
        if not all_free:
            found = Found(*(column[free[found.starts]] for column in found))
        places = units.doc_of(found.starts), units.starts[found.starts], units.ends[found.stops - 1]
        columns = [column.tolist() for column in (*places, found.labels, found.probabilities)]
        for doc, start, end, label, probability in zip(*columns, strict=True):
            predictions[doc].entities[Entity(((start, end),), self.learned.labels[label])] = probability
        return predictions

    def _write(self, doc: Doc, entities: dict[Entity, float], prediction: Prediction) -> None:
        key, overwrite = self.cfg["spans_key"], self.cfg["overwrite"]
        ids = self._ids(doc, entities)
        found: dict[tuple[int, int, str], tuple[Span, float]] = {}
        for entity, score in sorted(entities.items(), key=itemgetter(1), reverse=True):
            kb_id = ids.get(entity, 0)
            span = doc.char_span(entity.start, entity.end, entity.label, kb_id, alignment_mode="expand")
            assert span is not None
            found.setdefault((span.start, span.end, entity.label), (span, score))
        scored = list(found.values())
        if not overwrite and key in doc.spans:
            # Entities kept from an earlier pipe with the same key keep their scores.
            earlier = [(span, score_in(doc.spans[key], span)) for span in doc.ents]
            scored += [(span, score) for span, score in earlier if score is not None]
        write_group(doc, key, scored)
        self._write_ents(doc, found.values())


class BoundaryDecoder(FlatDecoder):
    """Flat entities whose edges may lie inside a token, with the probability that one starts or ends.

    It has one more setting, `inside_token`.
    """

    kind = "boundary"
    has_boundary_tasks = True
    """Whether the model scores starts and ends at all."""

    def _empty_predictions(self, units: Units, scores: Scores[np.ndarray]) -> list[Prediction]:
        predictions = super()._empty_predictions(units, scores)
        sides = [("start", units.starts, scores.starts), ("end", units.ends - 1, scores.ends)]
        for side, offsets, logits in sides if self.has_boundary_tasks else ():
            probabilities = np.zeros(0) if logits is None else (1 + np.tanh(logits / 2)) / 2
            for prediction, (first, stop) in zip(predictions, pairwise(units.firsts.tolist()), strict=True):
                prediction.boundaries[side] = offsets[first:stop], probabilities[first:stop]
        return predictions

    def _write(self, doc: Doc, entities: dict[Entity, float], prediction: Prediction) -> None:
        if self.cfg["inside_token"] == "split" and entities:
            split_tokens(doc, [edge for entity in entities for edge in entity.fragments[0]])
        super()._write(doc, entities, prediction)
        write_boundaries(doc, prediction.boundaries)


def _likeliest_labels(scores: Scores[np.ndarray]) -> Scores[np.ndarray]:
    assert scores.types is not None
    labels = scores.types.argmax(axis=2)[..., None]
    return Scores(types=np.take_along_axis(scores.types, labels, axis=2), labels=labels, links=scores.links)


def _fragments(units: Units, path: Path) -> tuple[tuple[int, int], ...]:
    gaps = [(before, after) for before, after in pairwise(path) if after > before + 1]
    firsts = [path[0], *(after for _, after in gaps)]
    lasts = [*(before for before, _ in gaps), path[-1]]
    return tuple(
        (units.starts.item(first), units.ends.item(last)) for first, last in zip(firsts, lasts, strict=True)
    )


class GridDecoder(Decoder):
    """Nested, overlapping and discontinuous entities, from a grid of word pairs.

    Its settings are `spans_key`, `threshold`, `set_ents`, `overwrite` and `replace_threshold`.
    """

    kind = "nested"
    nested = True
    # F1 is nearly flat from here to 0.4, and the lower end finds many more inner entities.
    usual_threshold = 0.35

    def _scores(self, units: Units, narrow: Narrow | None) -> Scores[np.ndarray]:
        if not len(units):
            return Scores()
        gazetteer = self.learned.gazetteer
        if not gazetteer:
            return self.model.score(units, narrow)
        scores = self.model.score(units)
        assert scores.types is not None and scores.links is not None
        scores.types.clip(_LEAST_TYPE, out=scores.types)
        favour_cells(scores.types, scores.links, gazetteer.find(units), gazetteer.weight)
        return narrow(scores) if narrow else scores

    def _decode_best(self, units: Units, threshold: float) -> list[Prediction]:
        floor = max(self.learned.calibration.inverse(threshold), _LEAST_CELL)
        return self._decode(units, self._scores(units, _likeliest_labels), floor)

    def _decode_likely(self, units: Units, floor: float) -> list[Prediction]:
        return self._decode(units, self._scores(units, None), floor)

    def _decode(self, units: Units, scores: Scores[np.ndarray], floor: float) -> list[Prediction]:
        predictions = self._empty_predictions(units, scores)
        if scores.types is None or scores.links is None:
            return predictions
        labels = scores.labels
        if labels is None:
            labels = np.broadcast_to(np.arange(len(self.learned.labels)), scores.types.shape)
        for i in range(labels.shape[2]):
            # Cells that cross a Doc's edge are empty, so all the Docs can be decoded as one.
            found = list(decode_entities(scores.types[..., i], labels[..., i], scores.links, floor=floor))
            docs = units.doc_of(np.array([path[0] for path, _, _ in found])).tolist()
            for doc, (path, label, probability) in zip(docs, found, strict=True):
                entity = Entity(_fragments(units, path), self.learned.labels[label])
                predictions[doc].entities[entity] = probability
        return predictions

    def _write(self, doc: Doc, entities: dict[Entity, float], prediction: Prediction) -> None:
        whole = write_entities(doc, self.cfg["spans_key"], entities, self._ids(doc, entities))
        if self.cfg["set_ents"]:
            self._write_ents(doc, sorted(whole, key=lambda pair: (-len(pair[0]), -pair[1])))


@runtime_checkable
class DecodingPipe(Protocol):
    """A `norg`, `bem_ner` or `tcaa` component, trained or exported. `isinstance` recognises either."""

    name: str
    cfg: dict[str, Any]
    decoder: Decoder

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give."""

    @property
    def nested(self) -> bool:
        """Whether its entities may overlap."""

    @property
    def learned(self) -> Learned:
        """Its labels, calibration and gazetteer."""

    def add_names(self, names: Iterable[NameRow]) -> None:
        """Add names to its gazetteer."""

    def likely_entities(self, docs: list[Doc], floor: float) -> list[dict[Entity, float]]:
        """Each Doc's candidates."""

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        """Write predictions to their Docs."""

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Compare the examples' predictions with their gold."""
