"""A fourth model, whole in one file: word features under a linear layer and a CRF."""

from spacy.language import Language
from thinc.api import Model
from torch import nn

from spacy_ner_grammar.layers.crf import ConstrainedCRF
from spacy_ner_grammar.layers.embeddings import Input
from spacy_ner_grammar.layers.network import Head, Network
from spacy_ner_grammar.models.adapter import ModelSettings, register_architecture
from spacy_ner_grammar.models.table import register_model
from spacy_ner_grammar.models.words import fit_words, word_embedding, word_settings
from spacy_ner_grammar.pipeline.base import SCORE_WEIGHTS, EntityPipe
from spacy_ner_grammar.runtime.arrays import Scores
from spacy_ner_grammar.runtime.decoding.crf import TagScheme
from spacy_ner_grammar.runtime.features.reader import FeatureReader
from spacy_ner_grammar.runtime.features.words import WordFeatures

WORDS = word_settings(n_rows=256, character_width=0, word_dropout=0.0)


class ToyHead(Head):
    def __init__(self, width, scheme):
        super().__init__()
        self.output = nn.Linear(width, scheme.n_tags)
        self.crf = ConstrainedCRF(scheme)

    def forward(self, x, batch, sequences):
        return Scores(emissions=self.output(x))

    def loss(self, x, batch, sequences, targets):
        return self.crf.loss(self.output(x), sequences.lengths, targets.allowed)


class ToySettings(ModelSettings):
    name = "toy"

    def fit(self, resources):
        return fit_words(WORDS, resources)

    def features(self, sizes, tables):
        return FeatureReader(self.windowing(sizes), WordFeatures(WORDS, sizes, tables), None, True)

    def network(self, sizes):
        words = word_embedding(WORDS, sizes)
        input = Input(words, None, encoded_width=sizes["encoded_width"], width=32, line_breaks=True)
        return Network(input, None, ToyHead(input.width, TagScheme("BMESO", sizes["n_labels"])))


register_architecture("toy.Toy.v1", ToySettings, averaging=0.0)


class Toy(EntityPipe):
    architecture = "toy"


@Language.factory(
    "toy_ner",
    assigns=["doc.ents", "doc.spans"],
    default_config={"model": {"@architectures": "toy.Toy.v1"}, "spans_key": "toy"},
    default_score_weights=SCORE_WEIGHTS,
)
def make_toy(nlp: Language, name: str, model: Model, spans_key: str):
    return Toy(nlp.vocab, model, name, spans_key=spans_key, threshold=0.0, overwrite=False)


register_model(
    name="toy",
    factory="toy_ner",
    architecture="toy.Toy.v1",
    baseline="ner",
    flat=True,
    reads_grammar=False,
    lang="nb",
    transformer="FacebookAI/xlm-roberta-base",
)
