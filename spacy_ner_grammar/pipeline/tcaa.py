"""The `tcaa` component."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from spacy.attrs import LOWER
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ..errors import InputError
from ..models.blueprint import Sizes
from ..runtime.arrays import Targets
from ..runtime.decoding.paths import IGNORED, Path, decode_entities, encode_entities, longest_step
from ..runtime.entities import Entity, discontinuous_key
from ..runtime.gold import Gold
from ..runtime.recognisers.nested import NestedRecogniser
from ..runtime.units import Units
from .base import EntityPipe, unknown_units
from .soft import SOFT_KEY

# spaCy merges this into users' configs that name the same functions, so it must keep naming the first ones.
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


def _path(units: Units, doc: int, entity: Entity) -> Path | None:
    parts = [units.exactly(doc, start, end) for start, end in entity.fragments]
    return tuple(sorted({unit for part in parts for unit in part or ()})) if all(parts) else None


class Tcaa(NestedRecogniser, EntityPipe):
    """Nested, overlapping and discontinuous entities."""

    architecture = "tcaa"

    @property
    def _gold_key(self) -> str:
        return self.key

    def _gold(self, reference: Doc) -> Gold:
        # Read as it stands, such a reference would teach that the text has no entities.
        if reference.ents and not reference.spans.keys() & {self.key, discontinuous_key(self.key), SOFT_KEY}:
            raise InputError(
                f"{self.name} reads gold from doc.spans[{self.key!r}], but {reference[:8].text[:60]!r} has "
                f"its entities in doc.ents alone. Give them as {{'spans': {{{self.key!r}: [...]}}}}."
            )
        return super()._gold(reference)

    def _paths(self, units: Units, golds: list[Gold]) -> list[tuple[Path, int]]:
        """The gold entities that the units can reach."""
        paths = (
            (_path(units, doc, entity), self._label_index(entity.label))
            for doc, gold in enumerate(golds)
            for entity in gold.entities
        )
        return [(path, label) for path, label in paths if path]

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Take the labels and the width of the grid from the examples, and build a new network."""
        examples = list(get_examples())
        self.require_key(examples)
        self._initialize(examples, labels, self.vocab.vectors)

    def _sizes(self, units: Units, golds: list[Gold]) -> Sizes:
        entities = self._paths(units, golds)
        widths = np.array([path[-1] - path[0] + 1 for path, _ in entities])
        covering = np.quantile(widths, _COVERED, method="higher") if entities else 0
        max_width = self.cfg["max_width"] or int(np.clip(covering, *_DEFAULT_WIDTHS))
        steps = [longest_step(path) for path, _ in entities if path[-1] - path[0] < max_width]
        band = {"max_width": max_width, "max_step": max(steps, default=1)}
        types, links = encode_entities(entities, np.zeros(len(units), dtype=bool), **band)
        held = {found[:2] for found in decode_entities(1.0 * (types > 0), types - 1, links, floor=0.5)}
        lost, extra = len(set(entities) - held), len(held - set(entities))
        if lost or extra:
            logger.warning(
                f"{self.name}: the grid cannot hold {lost} of {len(entities)} training entities "
                f"({(widths > max_width).sum()} are wider than max_width = {max_width}), and gold that "
                f"shares links decodes to {extra} more"
            )
        return band

    def _targets(self, units: Units, golds: list[Gold]) -> Targets[np.ndarray]:
        entities, sizes = self._paths(units, golds), self.model.shim.cfg
        for path, _ in entities:
            units.keep_together(range(path[0], path[-1] + 1))
        unknown = unknown_units(units, golds)
        types, links = encode_entities(
            entities, unknown, max_width=sizes["max_width"], max_step=sizes["max_step"]
        )
        for doc, gold in enumerate(golds):
            if self._unmarked(gold):
                # An empty cell may hold an entity with a label that this gold does not mark.
                for cells in types, links:
                    rows = cells[units.firsts[doc] : units.firsts[doc + 1]]
                    rows[rows == 0] = IGNORED
        lowered = np.concatenate([doc.to_array(LOWER) for doc in units.docs]).view(np.int64)
        return Targets(types=types, links=links, words=lowered[units.tokens])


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
    """A component that finds nested and discontinuous entities, and writes them to a span group.

    spans_key: the group that it learns from and writes to.
    threshold: the least score of an entity.
    max_width: the widest entity, in tokens; by default, one that suits the training data.
    set_ents: whether to write the longest entities that do not overlap to `doc.ents` too.
    overwrite: with `set_ents`, whether to replace the entities that earlier components set.
    """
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
