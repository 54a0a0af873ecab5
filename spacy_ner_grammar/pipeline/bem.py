"""The `bem_ner` component."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Model

from ..errors import check_choice
from ..layers.bem import BemNetwork
from ..models.bem import fill_lexicon
from ..runtime.boundaries import EXTENSIONS, split_tokens, write_boundaries
from ..runtime.units import Rows, Units
from .base import Prediction
from .flat import SCORE_WEIGHTS, FlatPipe
from .gold import Gold
from .loading import find_pipeline

DEFAULT_CONFIG = {
    "model": {"@architectures": "spacy_ner_grammar.BEM.v1"},
    "spans_key": "bem_ner",
    "threshold": 0.0,
    "overwrite": False,
    "inside_token": "split",
}


class BemNer(FlatPipe):
    """Flat entities in Chinese, with the probability that one starts and ends at each token."""

    architecture = "bem"

    @property
    def _network(self) -> BemNetwork:
        assert isinstance(self.model.shim.network, BemNetwork)
        return self.model.shim.network

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
        vectors: str | None = None,
    ) -> None:
        """`vectors` names the pipeline whose table is copied into the component; by default, this one."""
        table = self.vocab.vectors
        if vectors is not None:
            table = spacy.vocab.Vocab().from_disk(find_pipeline(vectors) / "vocab").vectors
        self._initialize(list(get_examples()), labels, table)
        if self._network.embedding.settings.vectors:
            fill_lexicon(self._network.embedding.lexicon, table)

    def _targets(self, units: Units, gold: Gold) -> Rows:
        allowed = super()._targets(units, gold)["allowed"]
        starts, ends = np.zeros((2, len(units)), dtype=bool)
        for entity in gold.entities:
            if found := units.exactly(entity.start, entity.end):
                starts[found[0]] = ends[found[-1]] = True
        return {"allowed": allowed, "start": starts, "end": ends, "known": allowed.sum(axis=1) == 1}

    def _annotate(self, doc: Doc, prediction: Prediction) -> None:
        if self.cfg["inside_token"] == "split":
            split_tokens(doc, [edge for e in self._accepted(prediction) for edge in (e.start, e.end)])
        super()._annotate(doc, prediction)
        for side in EXTENSIONS if self._network.embedding.settings.boundary_tasks else ():
            logits = prediction.outputs.get(side, np.zeros(0))
            write_boundaries(prediction.units, side, (1 + np.tanh(logits / 2)) / 2)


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
