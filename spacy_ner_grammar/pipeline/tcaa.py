"""The `tcaa` component."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ..errors import InputError
from ..models import tcaa, words  # noqa: F401 (registers the default config's names)
from ..models.adapter import Job
from ..runtime.entities import Entity, discontinuous_key, read_entities
from ..runtime.paths import Path, decode_entities, encode_entities, longest_step
from ..runtime.spans import write_entities, write_ents
from ..runtime.units import Rows, Units, first_rows
from .base import EntityPipe, Prediction
from .gold import Gold, strict_scores

DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_ner_grammar.TCAA.v1",
        "words": {
            "@misc": "spacy_ner_grammar.Words.v1",
            "attribute_width": 64,
            "n_rows": 16384,
            "character_width": 160,
            "word_dropout": 0.2,
        },
    },
    "spans_key": "sc",
    "threshold": 0.4,
    "max_width": None,
    "set_ents": False,
    "overwrite": False,
}
WIDEST = 256
_DEFAULT_WIDTHS = 8, 64
_COVERED = 0.995
_LEAST_PROBABILITY = 0.01


def _path(units: Units, entity: Entity) -> Path | None:
    parts = [units.exactly(start, end) for start, end in entity.fragments]
    return tuple(sorted({unit for part in parts for unit in part or ()})) if all(parts) else None


def _fragments(units: Units, path: Path, first: int) -> tuple[tuple[int, int], ...]:
    """`first` is the number that the path gives to the Doc's first unit."""
    if path[-1] - path[0] < len(path):
        return (units.offsets(path[0] - first, path[-1] - first),)
    runs = ([unit for _, unit in run] for _, run in groupby(enumerate(path), lambda item: item[1] - item[0]))
    return tuple(units.offsets(run[0] - first, run[-1] - first) for run in runs)


class Tcaa(EntityPipe):
    """Nested, overlapping and discontinuous entities."""

    architecture = "tcaa"

    @property
    def key(self) -> str:
        return self.cfg["spans_key"]

    def _gold(self, reference: Doc) -> Gold:
        return Gold(reference, self.key)

    def _paths(self, units: Units, gold: Gold) -> list[tuple[Path, int]]:
        paths = ((_path(units, entity), self._label_index(entity.label)) for entity in gold.entities)
        return [(path, label) for path, label in paths if path]

    def _require_key(self, examples: list[Example]) -> None:
        keys = {key for eg in examples for key, group in eg.reference.spans.items() if group}
        if examples and not keys & {self.key, discontinuous_key(self.key)}:
            raise InputError(
                f"{self.name} reads gold from doc.spans[{self.key!r}], and the corpus has none there. "
                f"Keys with spans: {', '.join(map(repr, sorted(keys))) or 'none'}. Set spans_key, or "
                "rewrite the corpus with `ner-grammar convert`."
            )

    def _initialize(self, examples: list[Example], *args: Any) -> None:
        self._require_key(examples)
        super()._initialize(examples, *args)

    def _sizes(self, golds: list[tuple[Units, Gold]]) -> dict[str, int]:
        docs = [(len(units), self._paths(units, gold)) for units, gold in golds]
        paths = [path for _, entities in docs for path, _ in entities]
        widths = np.array([path[-1] - path[0] + 1 for path in paths])
        covering = np.quantile(widths, _COVERED, method="higher") if paths else 0
        max_width = self.cfg["max_width"] or int(np.clip(covering, *_DEFAULT_WIDTHS))
        steps = [longest_step(path) for path in paths if path[-1] - path[0] < max_width]
        band = {"max_width": max_width, "max_step": max(steps, default=1)}
        lost = extra = 0
        for n_units, entities in docs:
            types, links = encode_entities(entities, np.zeros(n_units, dtype=bool), **band)
            held = {found[:2] for found in decode_entities(1.0 * (types > 0), types - 1, links, floor=0.5)}
            lost, extra = lost + len(set(entities) - held), extra + len(held - set(entities))
        if lost or extra:
            logger.warning(
                f"{self.name}: the grid cannot hold {lost} of {len(paths)} training entities "
                f"({(widths > max_width).sum()} are wider than max_width = {max_width}), and gold that "
                f"shares links decodes to {extra} more"
            )
        return band

    def _targets(self, units: Units, gold: Gold) -> Rows:
        unknown = np.zeros(len(units), dtype=bool)
        for start, end in gold.unknown:
            unknown[units.touching(start, end)] = True
        paths, sizes = self._paths(units, gold), self.model.shim.cfg
        for path, _ in paths:
            units.keep_together(path[0], path[-1] + 1)
        types, links = encode_entities(
            paths, unknown, max_width=sizes["max_width"], max_step=sizes["max_step"]
        )
        return {"types": types, "links": links}

    def _decode(self, docs: list[Units], readings: list[Rows], floor: float) -> list[Prediction]:
        predictions, firsts = [Prediction({}, units, {}) for units in docs], first_rows(docs)
        for rows in readings:
            # Cells outside a sentence are empty, so all the Docs can be decoded as one.
            for path, label, score in decode_entities(rows["type"], rows["label"], rows["link"], floor=floor):
                i = bisect_right(firsts, path[0]) - 1
                fragments = _fragments(docs[i], path, firsts[i])
                predictions[i].entities[Entity(fragments, self._learned.labels[label])] = score
        return predictions

    def _predict(self, docs: list[Units], threshold: float) -> list[Prediction]:
        floor = max(self._learned.calibration.inverse(threshold), _LEAST_PROBABILITY)
        rows = self.model.predict(Job(docs))
        return self._decode(docs, [rows] if rows else [], floor)

    def _predict_all(self, docs: list[Units], floor: float) -> list[Prediction]:
        rows = self.model.predict(Job(docs, every_label=True))
        readings = [
            rows | {"type": rows["types"][..., label], "label": np.full_like(rows["label"], label)}
            for label in range(len(self.labels) if rows else 0)
        ]
        return self._decode(docs, readings, floor)

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, prediction in zip(docs, scores, strict=True):
            whole = write_entities(doc, self.key, self._accepted(prediction))
            if self.cfg["set_ents"]:
                longest_first = sorted(whole, key=lambda pair: (-len(pair[0]), -pair[1]))
                write_ents(doc, [span for span, _ in longest_first], overwrite=self.cfg["overwrite"])

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        examples = list(examples)
        if any(group for eg in examples for group in eg.reference.spans.values()):
            self._require_key(examples)
        pairs = []
        for eg in examples:
            gold = self._gold(eg.reference)
            pairs.append((list(filter(gold.judges, read_entities(eg.predicted, self.key))), gold.entities))
        scores: dict[str, Any] = {}
        for key, parted in (self.key, False), (discontinuous_key(self.key), True):
            kind = [
                [[e for e in side if (len(e.fragments) > 1) == parted] for side in pair] for pair in pairs
            ]
            scores |= strict_scores(f"spans_{key}", [(found, wanted) for found, wanted in kind])
        return scores


@Language.factory(
    "tcaa",
    assigns=["doc.spans"],
    default_config=DEFAULT_CONFIG,
    default_score_weights={
        "spans_sc_f": 1.0,
        "spans_sc_p": 0.0,
        "spans_sc_r": 0.0,
        "spans_sc_discontinuous_f": 0.0,
    },
)
def make_tcaa(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: float,
    max_width: int | None,
    set_ents: bool,
    overwrite: bool,
) -> Tcaa:
    if max_width is not None and not 1 <= max_width <= WIDEST:
        raise InputError(f"max_width is {max_width}, but must be null or from 1 to {WIDEST}")
    return Tcaa(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        max_width=max_width,
        set_ents=set_ents,
        overwrite=overwrite,
    )
