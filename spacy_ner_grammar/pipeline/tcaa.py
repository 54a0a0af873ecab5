"""The `tcaa` component."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ..errors import InputError
from ..models.adapter import Sizes
from ..models.words import register_words
from ..runtime.arrays import Targets
from ..runtime.decoding.decoders import GridDecoder
from ..runtime.decoding.paths import decode_entities, encode_entities, longest_step
from ..runtime.entities import discontinuous_key
from ..runtime.gold import Gold, require_spans
from ..runtime.thresholds import ThresholdSetting
from ..runtime.units import Units
from .base import EntityPipe
from .targets import SOFT_KEY, gold_paths, grid_targets, read_gold

# spaCy merges a default block into any config that names the same function. So the default's wider word
# features have a name of their own, which leaves a config that names Words.v2 as it was written.
tcaa_words = register_words(
    "spacy_ner_grammar.TCAAWords.v1", attribute_width=64, n_rows=16384, character_width=160, word_dropout=0.2
)

DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_ner_grammar.TCAA.v4",
        "words": {"@misc": "spacy_ner_grammar.TCAAWords.v1"},
    },
    "spans_key": "sc",
    "threshold": GridDecoder.usual_threshold,
    "max_width": None,
    "set_ents": False,
    "overwrite": False,
    "replace_threshold": None,
    "scorer": {"@scorers": "spacy_ner_grammar.spans_scorer.v1"},
}
WIDEST = 256
_DEFAULT_WIDTHS = 8, 64
_COVERED = 0.995


class Tcaa(EntityPipe):
    """Nested, overlapping and discontinuous entities."""

    architecture = "tcaa"
    decoder_class = GridDecoder

    @property
    def key(self) -> str:
        """The span group that it learns from and writes to, as `SpanCategorizer.key` is."""
        return self.cfg["spans_key"]

    def _gold(self, reference: Doc) -> Gold:
        # Read as it stands, such a reference would teach that the text has no entities.
        if reference.ents and not reference.spans.keys() & {self.key, discontinuous_key(self.key), SOFT_KEY}:
            raise InputError(
                f"{self.name} reads gold from doc.spans[{self.key!r}], but {reference[:8].text[:60]!r} has "
                f"its entities in doc.ents alone. Give them as {{'spans': {{{self.key!r}: [...]}}}}."
            )
        return read_gold(reference, self.key)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Take the labels and the width of the grid from the examples, and build a new network."""
        examples = list(get_examples())
        require_spans(examples, self.key)
        self._initialize(examples, labels, self.vocab.vectors)

    def _sizes(self, units: Units, golds: list[Gold]) -> Sizes:
        entities = gold_paths(units, golds, self.labels)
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
        sizes = self.model.shim.cfg
        return grid_targets(
            units, golds, self.labels, max_width=sizes["max_width"], max_step=sizes["max_step"]
        )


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
    threshold: ThresholdSetting,
    max_width: int | None,
    set_ents: bool,
    overwrite: bool,
    replace_threshold: float | None,
    scorer: Callable | None,
) -> Tcaa:
    """A component that finds nested and discontinuous entities, and writes them to a span group.

    spans_key: the group that it learns from and writes to.
    threshold: the least score of an entity: one for all labels, or as in "0.5,ORG=0.7".
    max_width: the widest entity, in tokens, up to 256. It is fixed when training starts, and by default
        covers 99.5% of the training entities, within 8 to 64.
    set_ents: whether to write the longest entities that do not overlap to `doc.ents` too.
    overwrite: with `set_ents`, whether to replace the entities that earlier components set.
    replace_threshold: the score above which an entity replaces just the earlier ones that it overlaps.
    scorer: the function that scores examples in `nlp.evaluate`.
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
        replace_threshold=replace_threshold,
        scorer=scorer,
    )
