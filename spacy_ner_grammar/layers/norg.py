"""NorG: words and grammar, a BiLSTM, graph attention over the dependency tree, and a CRF."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..runtime.tags import TagScheme
from .batch import Batch, Network, take
from .crf import ConstrainedCRF
from .embeddings import HashEmbedding, Input, WordEmbedding, WordSettings, drop_rows
from .encoders import Encoder
from .graph import TreeLayer

N_PARTS_OF_SPEECH = 21


@dataclass(frozen=True)
class NorgSettings:
    words: WordSettings
    lemma_stamp: bool
    pos_width: int
    dep_width: int
    dep_input: bool
    grammar_dropout: float
    input_width: int
    encoder: str
    hidden_width: int
    depth: int
    graph: str | None
    graph_width: int
    n_heads: int
    directions: tuple[str, ...]
    skip: bool
    hidden_dropout: float
    scheme: str


class NorgNetwork(Network):
    """Features beside the words', (n_units,) each: `lemma_stamp`, `pos`, `dep`, and `head` as an offset."""

    def __init__(self, settings: NorgSettings, sizes: dict[str, int]) -> None:
        super().__init__()
        self.settings = settings
        self.words = WordEmbedding(settings.words, sizes["vector_width"])
        width = self.words.width + sizes["encoded_width"] + settings.lemma_stamp + settings.pos_width
        if settings.pos_width:
            self.pos = nn.Linear(N_PARTS_OF_SPEECH, settings.pos_width)
        if settings.dep_input or settings.graph:
            self.dep = HashEmbedding(512, settings.dep_width)
            width += settings.dep_input * settings.dep_width
        self.input = Input(width, settings.input_width)
        self.encoder = Encoder(
            settings.encoder,
            self.input.width,
            settings.hidden_width,
            depth=settings.depth,
            dropout=settings.hidden_dropout,
        )
        width = settings.hidden_width
        if settings.graph:
            self.graph = TreeLayer(
                settings.graph,
                width,
                settings.graph_width,
                n_heads=settings.n_heads,
                label_width=settings.dep_width,
                directions=settings.directions,
            )
            width = self.graph.width + settings.skip * width
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.crf = ConstrainedCRF(TagScheme(settings.scheme, sizes["n_labels"]))
        self.output = nn.Linear(width, self.crf.num_tags)

    def project_words(self, features: dict[str, Tensor]) -> Tensor:
        return self.input.project_first(self.words(features))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        settings, features = self.settings, batch.features
        dep = self.dep(features["dep"]) if settings.dep_input or settings.graph else None
        grammar = []
        if settings.lemma_stamp:
            grammar.append(features["lemma_stamp"][:, None].float())
        if settings.pos_width:
            grammar.append(take(F.elu(self.pos.weight.T + self.pos.bias), features["pos"]))
        if dep is not None and settings.dep_input:
            grammar.append(dep)
        if grammar:
            # An upstream model is surer on its own training text than on new text: learn to do without it.
            grammar = [drop_rows(torch.cat(grammar, dim=1), settings.grammar_dropout, self.training)]
        x = self.encoder(self.input(self.words(features) + grammar, batch), batch.sequences)
        if settings.graph:
            heads, _ = batch.sequences.neighbours(features["head"][:, None])
            tree = self.graph(x, heads[:, 0], dep)
            x = torch.cat([x, tree], dim=1) if settings.skip else tree
        return {"emissions": self.output(self.dropout(x))}

    def loss(self, batch: Batch, targets: dict[str, Tensor]) -> Tensor:
        return self.crf.loss(self(batch)["emissions"], batch.sequences.lengths, targets["allowed"])
