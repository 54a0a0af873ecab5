"""The `bem_ner` component."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from ..errors import check_choice
from ..models.bem import BemSettings
from ..runtime.arrays import Targets
from ..runtime.decoding.decoders import BoundaryDecoder
from ..runtime.gold import Gold
from ..runtime.thresholds import ThresholdSetting
from ..runtime.units import Units
from .base import SCORE_WEIGHTS, EntityPipe
from .loading import find_pipeline
from .targets import boundary_targets

DEFAULT_CONFIG = {
    "model": {"@architectures": "spacy_ner_grammar.BEM.v2"},
    "spans_key": "bem_ner",
    "threshold": 0.0,
    "overwrite": False,
    "replace_threshold": None,
    "inside_token": "split",
    "scorer": {"@scorers": "spacy_ner_grammar.ents_scorer.v1"},
}


class BemNer(EntityPipe):
    """Flat entities in Chinese, with the probability that one starts and ends at each token."""

    architecture = "bem"
    decoder_class = BoundaryDecoder
    decoder: BoundaryDecoder

    def __init__(self, vocab: Vocab, model: Model, name: str, **settings: Any) -> None:
        super().__init__(vocab, model, name, **settings)
        assert isinstance(self.model.settings, BemSettings)
        self.decoder.has_boundary_tasks = self.model.settings.boundary_tasks

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        vectors: str | None = None,
    ) -> None:
        """`vectors` names the pipeline whose table is copied into the component; by default, this one."""
        vocab = self.vocab if vectors is None else Vocab().from_disk(find_pipeline(vectors) / "vocab")
        self._initialize(list(get_examples()), labels, vocab.vectors)

    def _targets(self, units: Units, golds: list[Gold]) -> Targets[np.ndarray]:
        return boundary_targets(units, golds, self.labels, self.model.crf.scheme)


@Language.factory(
    "bem_ner",
    assigns=[
        "doc.ents",
        "token.ent_iob",
        "token.ent_type",
        "doc.spans",
        "doc._.entity_starts",
        "doc._.entity_ends",
    ],
    retokenizes=True,
    default_config=DEFAULT_CONFIG,
    default_score_weights=SCORE_WEIGHTS,
)
def make_bem_ner(
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: ThresholdSetting,
    overwrite: bool,
    replace_threshold: float | None,
    inside_token: str,
    scorer: Callable | None,
) -> BemNer:
    """A component that finds flat entities in Chinese, and sets `doc.ents` and the boundary extensions.

    spans_key: the span group that also gets the entities, with their scores.
    threshold: the least score of an entity: one for all labels, or as in "0.5,ORG=0.7".
    overwrite: whether to replace the entities that earlier components set.
    replace_threshold: the score above which an entity replaces just the earlier ones that it overlaps.
    inside_token: for an entity's edge inside a token, "split" the token or "widen" the entity.
    scorer: the function that scores examples in `nlp.evaluate`.
    """
    check_choice("inside_token", inside_token, ("split", "widen"))
    return BemNer(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        overwrite=overwrite,
        replace_threshold=replace_threshold,
        inside_token=inside_token,
        scorer=scorer,
    )
