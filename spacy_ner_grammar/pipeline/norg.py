"""The `norg` component."""

import warnings
from collections.abc import Callable, Iterable, Sequence

from spacy.attrs import DEP
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Model

from ..models.norg import GrammarFeatures
from ..models.words import word_settings  # noqa: F401 (registers the default config's names)
from .flat import SCORE_WEIGHTS, FlatPipe

DEFAULT_CONFIG = {
    "model": {
        "@architectures": "spacy_ner_grammar.NorG.v1",
        "words": {"@misc": "spacy_ner_grammar.Words.v1"},
    },
    "spans_key": "norg",
    "threshold": 0.0,
    "overwrite": False,
}


def _dependency_labels(docs: Iterable[Doc]) -> set[str]:
    vocabs = {key: doc.vocab for doc in docs for key in doc.to_array([DEP]).tolist()}
    return {vocab.strings[key] for key, vocab in vocabs.items()}


class Norg(FlatPipe):
    """Flat entities from the words, lemmas, parts of speech and parse that earlier components set."""

    architecture = "norg"

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        examples = list(get_examples())
        self._initialize(examples, labels, self.vocab.vectors)
        assert isinstance(self.model.features, GrammarFeatures)
        known = _dependency_labels(eg.predicted for eg in examples)
        for name, pipe in nlp.components if nlp else []:
            if nlp and nlp.get_pipe_meta(name).factory in ("parser", "beam_parser"):
                known.update(part for label in getattr(pipe, "labels", ()) for part in label.split("||"))
        if known - {""} and "DEP" in self.model.features.required:
            self._learned.dependency_labels = sorted(known | {"", "dep"})

    def _check_inputs(self, docs: list[Doc]) -> None:
        super()._check_inputs(docs)
        known = self._learned.dependency_labels
        for label in sorted(_dependency_labels(docs).difference(known)) if known else []:
            warnings.warn(
                f"{self.name} was trained on another tag set: it has never seen the dependency label "
                f"{label!r}. It is less accurate behind a parser other than its own.",
                stacklevel=1,
            )


@Language.factory(
    "norg",
    requires=["token.lemma", "token.pos", "token.dep", "token.head"],
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_config=DEFAULT_CONFIG,
    default_score_weights=SCORE_WEIGHTS,
)
def make_norg(
    nlp: Language, name: str, model: Model, spans_key: str, threshold: float, overwrite: bool
) -> Norg:
    return Norg(nlp.vocab, model, name, spans_key=spans_key, threshold=threshold, overwrite=overwrite)
