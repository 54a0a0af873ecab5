"""NorG: words and grammar, an encoder, graph attention over the dependency tree, and a CRF."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..layers.crf import ConstrainedCRF
from ..layers.embeddings import GrammarEmbedding, HashEmbedding
from ..layers.graph import TreeLayer
from ..layers.input import Input
from ..layers.network import Head, Network
from ..layers.sequences import Sequences
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.tags import OUTSIDE, TagScheme
from ..runtime.features.grammar import GrammarFeatures
from ..runtime.features.hashing import N_DEPENDENCY_ROWS
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import NetworkModel
from .blueprint import Resources, Sizes, Tables, check_depth, earlier_version, make_encoder, windowing
from .table import register_model
from .words import fit_words, reads_words, word_embedding


class TreeHead(Head):
    """A CRF, after a graph layer if there is one. With `skip`, the CRF also reads that layer's input."""

    def __init__(
        self,
        width: int,
        scheme: TagScheme,
        *,
        graph: TreeLayer | None,
        dep_width: int,
        skip: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.graph = graph
        self.skip = skip
        if graph is not None:
            self.dep = HashEmbedding(N_DEPENDENCY_ROWS, dep_width)
            width = graph.width + skip * width
        self.dropout = nn.Dropout(dropout)
        self.crf = ConstrainedCRF(scheme)
        self.output = nn.Linear(width, scheme.n_tags)
        # With torch's smaller start, a short loop at spaCy's default rate learns nothing but "outside".
        nn.init.kaiming_uniform_(self.output.weight)
        self.output.bias.data[OUTSIDE] = 2.0

    def _emissions(self, x: Tensor, batch: Batch[Tensor]) -> Tensor:
        if self.graph is not None:
            tree = self.graph(x, batch.head, self.dep(batch.dep))
            x = torch.cat([x, tree], dim=1) if self.skip else tree
        return self.output(self.dropout(x))

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        return Scores(emissions=self._emissions(x, batch))

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        assert targets.allowed is not None
        return self.crf.loss(self._emissions(x, batch), sequences.lengths, targets.allowed)


@dataclass(frozen=True)
class NorgBlueprint:
    words: WordSettings
    grammar: bool | None
    lemma_stamp: bool
    pos_width: int
    dep_width: int
    dep_input: bool
    grammar_dropout: float
    input_width: int
    encoder: str | None
    hidden_width: int
    depth: int
    graph: str | None
    graph_width: int
    n_heads: int
    directions: tuple[str, ...]
    skip: bool
    hidden_dropout: float
    scheme: str
    whole_documents: bool

    characters = False

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        check_depth(self.depth)
        sizes, tables = fit_words(self.words, resources)
        sizes["grammar"] = int(resources.has_grammar if self.grammar is None else self.grammar)
        return sizes, tables

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        used = {"LEMMA": self.lemma_stamp, "POS": self.pos_width, "DEP": self.dep_input or self.graph}
        required = [name for name in used if used[name] and sizes["grammar"]]
        return FeatureReader(
            windowing(sizes, whole_documents=self.whole_documents),
            WordFeatures(self.words, sizes, tables),
            GrammarFeatures(required) if required else None,
            reads_words(self.words, sizes),
        )

    def network(self, sizes: Sizes) -> Network:
        grammar = GrammarEmbedding(
            lemma_stamp=self.lemma_stamp,
            pos_width=self.pos_width,
            dep_width=self.dep_width if self.dep_input else 0,
            dropout=self.grammar_dropout,
        )
        input = Input(
            word_embedding(self.words, sizes),
            grammar if sizes["grammar"] and grammar.width else None,
            encoded_width=sizes["encoded_width"],
            width=self.input_width,
            line_breaks=self.whole_documents,
        )
        if isinstance(input.projection, nn.Linear):
            nn.init.kaiming_uniform_(input.projection.weight)
        encoder = make_encoder(
            self.encoder, input.width, self.hidden_width, depth=self.depth, dropout=self.hidden_dropout
        )
        return Network(input, encoder, self._head(encoder.width if encoder else input.width, sizes))

    def _head(self, width: int, sizes: Sizes) -> TreeHead:
        graph = None
        if self.graph and sizes["grammar"]:
            graph = TreeLayer(
                self.graph,
                width,
                self.graph_width,
                n_heads=self.n_heads,
                label_width=self.dep_width,
                directions=self.directions,
            )
        scheme = TagScheme(self.scheme, sizes["n_labels"])
        return TreeHead(
            width, scheme, graph=graph, dep_width=self.dep_width, skip=self.skip, dropout=self.hidden_dropout
        )


@registry.architectures("spacy_ner_grammar.NorG.v2")
def build_norg(
    words: WordSettings,
    *,
    tok2vec: Model | None = None,
    grammar: bool | None = None,
    lemma_stamp: bool = True,
    pos_width: int = 32,
    dep_width: int = 24,
    dep_input: bool = True,
    grammar_dropout: float = 0.3,
    input_width: int = 192,
    encoder: str | None = "lstm",
    hidden_width: int = 256,
    depth: int = 1,
    graph: str | None = "attention",
    graph_width: int = 64,
    n_heads: int = 8,
    directions: Sequence[str] = ("down", "up"),
    skip: bool = True,
    hidden_dropout: float = 0.3,
    scheme: str = "BMESO",
    whole_documents: bool = True,
    averaging: float = 0.998,
    learn_rate_scale: float = 1.0,
) -> Model:
    """The model of the `norg` component. docs/norg.md explains the settings."""
    blueprint = NorgBlueprint(
        words=words,
        grammar=grammar,
        lemma_stamp=lemma_stamp,
        pos_width=pos_width,
        dep_width=dep_width,
        dep_input=dep_input,
        grammar_dropout=grammar_dropout,
        input_width=input_width,
        encoder=encoder,
        hidden_width=hidden_width,
        depth=depth,
        graph=graph,
        graph_width=graph_width,
        n_heads=n_heads,
        directions=tuple(directions),
        skip=skip,
        hidden_dropout=hidden_dropout,
        scheme=scheme,
        whole_documents=whole_documents,
    )
    return NetworkModel("norg", blueprint, tok2vec, averaging=averaging, learn_rate_scale=learn_rate_scale)


build_norg_v1 = earlier_version(build_norg, whole_documents=False)
registry.architectures.register("spacy_ner_grammar.NorG.v1", func=build_norg_v1)

register_model(
    name="norg",
    factory="norg",
    architecture="spacy_ner_grammar.NorG.v2",
    peer="ner",
    flat=True,
    reads_grammar=True,
    lang="nb",
    transformer="FacebookAI/xlm-roberta-base",
)
