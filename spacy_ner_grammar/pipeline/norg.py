"""The `norg` component."""

from collections.abc import Callable, Iterable, Sequence

from spacy.attrs import DEP
from spacy.language import Language
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ..runtime.features.grammar import GrammarFeatures
from .flat import SCORE_WEIGHTS, FlatPipe

# spaCy merges this into users' configs that name the same functions, so it must keep naming the first ones.
DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_ner_grammar.NorG.v1",
        "words": {"@misc": "spacy_ner_grammar.Words.v1"},
    },
    "spans_key": "norg",
    "threshold": 0.0,
    "overwrite": False,
}
_GRAMMAR = "LEMMA", "POS", "DEP"
# Components that are often before norg, and that surely give it no grammar.
_NO_GRAMMAR = {"entity_ruler", "span_ruler", "sentencizer", "senter", "tok2vec", "transformer", "ner"}


def _dependency_labels(examples: list[Example], nlp: Language | None) -> set[str]:
    """Those that the examples' predicted Docs have, and those that the pipeline's parsers can give."""
    vocabs = {key: each.predicted.vocab for each in examples for key in each.predicted.to_array(DEP).tolist()}
    labels = {vocab.strings[key] for key, vocab in vocabs.items()}
    for name, pipe in nlp.components if nlp else []:
        if nlp and nlp.get_pipe_meta(name).factory in ("parser", "beam_parser"):
            labels.update(part for label in getattr(pipe, "labels", ()) for part in label.split("||"))
    return labels - {""}


class Norg(FlatPipe):
    """Flat entities from the words, lemmas, parts of speech and parse that earlier components set."""

    architecture = "norg"

    def _may_get_grammar(self, examples: list[Example], nlp: Language | None) -> bool:
        """The earlier components have not run on these examples, so it counts that there are any."""
        if any(example.predicted.has_annotation(name) for example in examples for name in _GRAMMAR):
            return True
        if nlp is None or self.name not in nlp.component_names:
            return False
        earlier = nlp.component_names[: nlp.component_names.index(self.name)]
        return any(nlp.get_pipe_meta(name).factory not in _NO_GRAMMAR for name in earlier)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Take the labels from the examples and build a new network, which reads grammar if there is any."""
        examples = list(get_examples())
        self._initialize(
            examples, labels, self.vocab.vectors, has_grammar=self._may_get_grammar(examples, nlp)
        )
        grammar = self.features.context
        if not isinstance(grammar, GrammarFeatures):
            logger.info(f"{self.name} reads no grammar.")
        elif "DEP" in grammar.required and (known := _dependency_labels(examples, nlp)):
            self.learned.dependency_labels = sorted(known | {"", "dep"})


# It declares no `requires`: what it needs depends on its model, and it says so itself when that is missing.
@Language.factory(
    "norg",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_config=DEFAULT_CONFIG,
    default_score_weights=SCORE_WEIGHTS,
)
def make_norg(
    nlp: Language, name: str, model: Model, spans_key: str, threshold: float, overwrite: bool
) -> Norg:
    """A component that finds flat entities from words and grammar, and sets `doc.ents`.

    spans_key: the span group that also gets the entities, with their scores.
    threshold: the least score of an entity.
    overwrite: whether to replace the entities that earlier components set.
    """
    return Norg(nlp.vocab, model, name, spans_key=spans_key, threshold=threshold, overwrite=overwrite)
