"""The `norg` component."""

from collections.abc import Callable, Iterable, Sequence

from spacy.attrs import DEP
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ..runtime.features.grammar import GrammarFeatures
from ..runtime.thresholds import ThresholdSetting
from .base import SCORE_WEIGHTS, EntityPipe

DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_ner_grammar.NorG.v2",
        "words": {"@misc": "spacy_ner_grammar.Words.v2"},
    },
    "spans_key": "norg",
    "threshold": 0.0,
    "overwrite": False,
    "replace_threshold": None,
    "scorer": {"@scorers": "spacy_ner_grammar.ents_scorer.v1"},
}
_GRAMMAR = "LEMMA", "POS", "DEP"
_ASSIGNS_GRAMMAR = {"token.lemma", "token.pos", "token.dep"}
_N_TRIED = 8


def _dependency_labels(examples: list[Example], nlp: Language | None) -> set[str]:
    """Those that the examples' predicted Docs have, and those that the pipeline's parsers can give."""
    vocabs = {key: each.predicted.vocab for each in examples for key in each.predicted.to_array(DEP).tolist()}
    labels = {vocab.strings[key] for key, vocab in vocabs.items()}
    for name, pipe in nlp.components if nlp else []:
        if nlp and nlp.get_pipe_meta(name).factory in ("parser", "beam_parser"):
            labels.update(part for label in getattr(pipe, "labels", ()) for part in label.split("||"))
    return labels - {""}


def _has_grammar(docs: Iterable[Doc]) -> bool:
    return any(doc.has_annotation(name) for doc in docs for name in _GRAMMAR)


def _gives_grammar(nlp: Language, names: list[str], docs: list[Doc]) -> bool:
    """Whether these components set any grammar. Those that do not say what they set are tried on the Docs."""
    metas = {name: nlp.get_pipe_meta(name) for name in names}
    assigned = {attribute for meta in metas.values() for attribute in meta.assigns}
    maps_tags = "token.tag" in assigned and any(meta.factory == "attribute_ruler" for meta in metas.values())
    if maps_tags or assigned & _ASSIGNS_GRAMMAR:
        return True
    docs = [doc.copy() for doc in docs]
    for name, meta in metas.items():
        if not meta.assigns:
            try:
                docs = [nlp.get_pipe(name)(doc) for doc in docs]
            except Exception:  # It may be one that works only later, such as after its own training.
                return True
    return _has_grammar(docs)


class Norg(EntityPipe):
    """Flat entities from the words, lemmas, parts of speech and parse that earlier components set."""

    architecture = "norg"

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Take the labels from the examples and build a new network, which reads grammar if there is any."""
        examples = list(get_examples())
        docs = [example.predicted for example in examples]
        has_grammar = _has_grammar(docs)
        if not has_grammar and nlp is not None and self.name in nlp.component_names:
            # The earlier components have not run on these examples.
            earlier = nlp.component_names[: nlp.component_names.index(self.name)]
            has_grammar = _gives_grammar(nlp, earlier, docs[:_N_TRIED])
        self._initialize(examples, labels, self.vocab.vectors, has_grammar=has_grammar)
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
    nlp: Language,
    name: str,
    model: Model,
    spans_key: str,
    threshold: ThresholdSetting,
    overwrite: bool,
    replace_threshold: float | None,
    scorer: Callable | None,
) -> Norg:
    """A component that finds flat entities from words and grammar, and sets `doc.ents`.

    spans_key: the span group that also gets the entities, with their scores.
    threshold: the least score of an entity: one for all labels, or as in "0.5,ORG=0.7".
    overwrite: whether to replace the entities that earlier components set.
    replace_threshold: the score above which an entity replaces just the earlier ones that it overlaps.
    scorer: the function that scores examples in `nlp.evaluate`.
    """
    return Norg(
        nlp.vocab,
        model,
        name,
        spans_key=spans_key,
        threshold=threshold,
        overwrite=overwrite,
        replace_threshold=replace_threshold,
        scorer=scorer,
    )
