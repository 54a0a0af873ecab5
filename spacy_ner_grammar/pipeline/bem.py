"""The `bem_ner` component."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from ..errors import check_choice
from ..models.bem import BemBlueprint
from ..runtime.arrays import Targets
from ..runtime.gold import Gold
from ..runtime.recognisers.boundary import BoundaryRecogniser
from ..runtime.units import Units
from .flat import SCORE_WEIGHTS, FlatPipe
from .loading import find_pipeline

# spaCy merges this into users' configs that name the same functions, so it must keep naming the first ones.
DEFAULT_CONFIG = {
    "model": {"@architectures": "spacy_ner_grammar.BEM.v1"},
    "spans_key": "bem_ner",
    "threshold": 0.0,
    "overwrite": False,
    "inside_token": "split",
}


class BemNer(BoundaryRecogniser, FlatPipe):
    """Flat entities in Chinese, with the probability that one starts and ends at each token."""

    architecture = "bem"

    @property
    def has_boundary_tasks(self) -> bool:
        blueprint = self.model.shim.blueprint
        return isinstance(blueprint, BemBlueprint) and blueprint.boundary_tasks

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
        targets = super()._targets(units, golds)
        assert targets.allowed is not None
        targets.starts, targets.ends = np.zeros((2, len(units)), dtype=bool)
        for doc, gold in enumerate(golds):
            for entity in gold.entities:
                if found := units.exactly(doc, entity.start, entity.end):
                    targets.starts[found[0]] = targets.ends[found[-1]] = True
        targets.known = targets.allowed.sum(axis=1) == 1
        return targets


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
    threshold: float,
    overwrite: bool,
    inside_token: str,
) -> BemNer:
    """A component that finds flat entities in Chinese, and sets `doc.ents` and the boundary extensions.

    spans_key: the span group that also gets the entities, with their scores.
    threshold: the least score of an entity.
    overwrite: whether to replace the entities that earlier components set.
    inside_token: for an entity's edge inside a token, "split" the token or "widen" the entity.
    """
    check_choice("inside_token", inside_token, ("split", "widen"))
    return BemNer(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        overwrite=overwrite,
        inside_token=inside_token,
    )
