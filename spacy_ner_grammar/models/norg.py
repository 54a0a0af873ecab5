"""NorG: flat entities from words and their grammar.

Mengtao Sun, Qiang Yang, Hao Wang, Mark Pasquine and Ibrahim A. Hameed (2022). "Learning the Morphological and
Syntactic Grammars for Named Entity Recognition". Information 13(2), 49. doi:10.3390/info13020049

    Equations 1 and 2    a token's word vector, lemma stamp and part of speech    GrammarEmbedding
    Equations 3 to 7     a BiLSTM                                                 layers.encoders.Encoder
    Equation 8           graph attention along the dependency arcs, both ways     TreeLayer
    Equations 9 to 12    a CRF                                                    layers.crf.ConstrainedCRF

The `paper` config sets `library_layers`, and so runs torch-geometric's GATConv and pytorch-crf's likelihood.
The default has faster layers with the same weights and results. A unit is a token, and a batch's sentences
are laid end to end. docs/norg.md lists the departures from the paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..layers.crf import ConstrainedCRF
from ..layers.embeddings import ContextEmbedding, HashEmbedding, Input, drop_rows
from ..layers.encoders import Encoder
from ..layers.network import Head, Network
from ..layers.sequences import Sequences, take
from ..runtime.arrays import N_DEPENDENCY_ROWS, Batch, Scores, Targets
from ..runtime.decoding.crf import OUTSIDE, TagScheme
from ..runtime.features.grammar import GrammarFeatures
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import ModelSettings, Resources, Sizes, Tables, register_architecture
from .table import register_model
from .words import fit_words, reads_words, word_embedding

N_PARTS_OF_SPEECH = 21
GRAPHS = ("attention", "gcn", "chebyshev")
DIRECTIONS = ("down", "up")
_NEGATIVE_SLOPE = 0.2


class GrammarEmbedding(ContextEmbedding):
    """A token's lemma stamp and part of speech (equations 1 and 2), and its dependency label.

    The stamp is 1 where the lemma equals the form. A width of 0 leaves that part out.
    """

    def __init__(self, *, lemma_stamp: bool, pos_width: int, dep_width: int, dropout: float) -> None:
        super().__init__()
        self.lemma_stamp = lemma_stamp
        self.dropout = dropout
        self.width = lemma_stamp + pos_width + dep_width
        self.pos = nn.Linear(N_PARTS_OF_SPEECH, pos_width) if pos_width else None
        self.dep = HashEmbedding(N_DEPENDENCY_ROWS, dep_width) if dep_width else None

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """Returns (n_units, width)."""
        parts = []
        if batch.lemma_stamp is not None and self.lemma_stamp:
            parts.append(batch.lemma_stamp[:, None].float())
        if batch.pos is not None and self.pos is not None:
            # A dense layer with ELU over a one-hot vector is a table with a row for each part of speech.
            parts.append(take(F.elu(self.pos.weight.T + self.pos.bias), batch.pos))
        if self.dep is not None:
            parts.append(self.dep(batch.dep))
        # An upstream model is surer on its own training text than on new text: learn to do without it.
        return drop_rows(torch.cat(parts, dim=1), self.dropout, self.training)


def _glorot(*shape: int) -> nn.Parameter:
    bound = (6 / (shape[-2] + shape[-1])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class TreeAttention(nn.Module):
    """Graph attention in one direction (equation 8), on a tree with a loop at every unit.

    It computes what torch-geometric's GATConv does, and has its names for the weights. A unit has at most one
    head, so no list of edges is needed. That makes it faster than GATConv, lets it export to ONNX, and spares
    every load the seconds that importing torch-geometric takes.
    """

    def __init__(
        self, input_width: int, width: int, *, n_heads: int, label_width: int, direction: str
    ) -> None:
        super().__init__()
        self.direction = direction
        self.lin = nn.ParameterDict({"weight": _glorot(width, input_width)})
        self.lin_edge = nn.ParameterDict({"weight": _glorot(width, label_width)})
        self.att_src = _glorot(1, n_heads, width // n_heads)
        self.att_dst = _glorot(1, n_heads, width // n_heads)
        self.att_edge = _glorot(1, n_heads, width // n_heads)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, heads: Tensor, labels: Tensor, loop_label: Tensor) -> Tensor:
        """x: (n_units, input_width) to (n_units, width).

        heads: (n_units,), the row of each unit's head, or its own for a root.
        labels: (n_units, label_width), for the arc to that head. loop_label: (label_width,).
        """
        # Units lie along the last axis, because a head's few channels are too narrow for vector code.
        shape = self.att_src.shape[1:]
        values = (self.lin["weight"] @ x.T).unflatten(0, shape)  # (n_heads, head_width, n_units)
        # An arc's score has a term for its source, its target and its label, (n_heads, n_units) each.
        source, target = torch.bmm(torch.stack([self.att_src[0], self.att_dst[0]], 1), values).unbind(1)
        by_label = (self.att_edge[0, :, :, None] * self.lin_edge["weight"].unflatten(0, shape)).sum(dim=1)
        label = by_label @ labels.T
        loop = F.leaky_relu(source + target + by_label @ loop_label[:, None], _NEGATIVE_SLOPE)
        if self.direction == "down":
            arc = F.leaky_relu(source.index_select(1, heads) + target + label, _NEGATIVE_SLOPE)
            mixed = self._from_heads(values, heads, arc, loop)
        else:
            arc = F.leaky_relu(source + target.index_select(1, heads) + label, _NEGATIVE_SLOPE)
            mixed = self._from_dependents(values, heads, arc, loop)
        return mixed.flatten(0, 1).T + self.bias

    def _from_heads(self, values: Tensor, heads: Tensor, arc: Tensor, loop: Tensor) -> Tensor:
        """The softmax over a unit's loop and its one head, which is a sigmoid."""
        # A root is its own head, so its two weights do not matter.
        of_heads = values.gather(2, heads.expand_as(values))
        return values + (of_heads - values) * (arc - loop).sigmoid()[:, None]

    def _from_dependents(self, values: Tensor, heads: Tensor, arc: Tensor, loop: Tensor) -> Tensor:
        """The softmax over a unit's loop and all its dependents."""
        # A root's arc to itself takes the place of its loop.
        attached = heads != torch.arange(heads.shape[0], device=heads.device)
        loop = loop.masked_fill(~attached, -torch.inf)
        into = heads.expand_as(arc)
        peak = loop.scatter_reduce(1, into, arc, "amax").detach()
        arc = (arc - peak.gather(1, into)).exp()
        loop = (loop - peak).exp()
        mixed = (values * loop[:, None]).scatter_add(2, heads.expand_as(values), values * arc[:, None])
        return mixed / loop.scatter_add(1, into, arc)[:, None]


def _library_layer(kind: str, input_width: int, width: int, *, n_heads: int, label_width: int) -> nn.Module:
    """torch-geometric's attention, or a layer that the paper's ablations put in its place."""
    from torch_geometric.nn import ChebConv, GATConv, GCNConv

    if kind == "attention":
        return GATConv(input_width, width // n_heads, n_heads, edge_dim=label_width, add_self_loops=False)
    if kind == "gcn":
        return GCNConv(input_width, width)
    # The default, symmetric normalisation gives no weight to an arc into a leaf.
    return ChebConv(input_width, width, K=2, normalization="rw")


class TreeLayer(nn.Module):
    """One graph layer from heads to dependents (`down`) and one back (`up`), joined, with ELU.

    With `library`, attention is torch-geometric's GATConv, and otherwise `TreeAttention`.
    """

    def __init__(
        self,
        kind: str,
        input_width: int,
        width: int,
        *,
        n_heads: int,
        label_width: int,
        directions: Sequence[str],
        library: bool = False,
    ) -> None:
        super().__init__()
        check_choice("graph", kind, GRAPHS)
        if width % n_heads:
            raise InputError(f"graph_width is {width}, but must be a multiple of n_heads ({n_heads})")
        if not directions:
            raise InputError(f"directions is empty, but must hold one or both of {DIRECTIONS}")
        self.kind = kind
        self.library = library or kind != "attention"
        self.arguments = {
            "input_width": input_width,
            "width": width,
            "n_heads": n_heads,
            "label_width": label_width,
        }
        self.layers = nn.ModuleDict()
        for direction in directions:
            check_choice("a direction", direction, DIRECTIONS)
            if self.library:
                self.layers[direction] = _library_layer(kind, **self.arguments)
            else:
                self.layers[direction] = TreeAttention(direction=direction, **self.arguments)
        if kind == "attention":
            self.loop_label = nn.Parameter(torch.zeros(label_width))
        self.width = width * len(self.layers)

    def forward(self, x: Tensor, heads: Tensor, labels: Tensor) -> Tensor:
        """x: (n_units, input_width) to (n_units, width for each direction).

        `heads` and `labels` are as for `TreeAttention`. Only attention reads the labels.
        """
        if self.library:
            down, *features = self._edges(heads, labels)
            edges = {"down": down, "up": down.flip(0)}
            outputs = [layer(x, edges[way], *features) for way, layer in self.layers.items()]
        else:
            outputs = [layer(x, heads, labels, self.loop_label) for layer in self.layers.values()]
        return F.elu(torch.cat(outputs, dim=1))

    def _edges(self, heads: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        """torch-geometric's edges from head to dependent, (2, n_edges), and for attention their labels."""
        rows = torch.arange(heads.shape[0], device=heads.device)
        arcs, attached = torch.stack([heads, rows]), heads != rows
        if self.kind != "attention":
            return (arcs[:, attached],)
        # A root's arc is a loop already. Every other unit gets one, with a learned label.
        loops = rows[attached].expand(2, -1)
        loop_labels = self.loop_label.expand(loops.shape[1], -1)
        return torch.cat([arcs, loops], dim=1), torch.cat([labels, loop_labels])


class TreeHead(Head):
    """The graph layer, if there is one, and then the CRF over tags (equations 9 to 12).

    With `skip`, the CRF also reads the graph layer's input.
    """

    def __init__(self, width: int, settings: "NorgSettings", sizes: Sizes) -> None:
        super().__init__()
        self.graph: TreeLayer | None = None
        self.skip = settings.skip
        if settings.graph and sizes["grammar"]:
            self.graph = TreeLayer(
                settings.graph,
                width,
                settings.graph_width,
                n_heads=settings.n_heads,
                label_width=settings.dep_width,
                directions=settings.directions,
                library=settings.library_layers,
            )
            self.dep = HashEmbedding(N_DEPENDENCY_ROWS, settings.dep_width)
            width = self.graph.width + self.skip * width
        scheme = TagScheme(settings.scheme, sizes["n_labels"])
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.crf = ConstrainedCRF(scheme, library=settings.library_layers)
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
        """x: (n_units, width) to each tag's score, (n_units, n_tags), for Viterbi decoding."""
        return Scores(emissions=self._emissions(x, batch))

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        """The negative log-likelihood of the gold tags, summed over the sentences."""
        assert targets.allowed is not None
        return self.crf.loss(self._emissions(x, batch), sequences.lengths, targets.allowed)


class NorG(Network):
    """The whole network: words and grammar, an encoder, graph attention and a CRF."""

    def __init__(self, settings: "NorgSettings", sizes: Sizes) -> None:
        grammar = GrammarEmbedding(
            lemma_stamp=settings.lemma_stamp,
            pos_width=settings.pos_width,
            dep_width=settings.dep_width if settings.dep_input else 0,
            dropout=settings.grammar_dropout,
        )
        input = Input(
            word_embedding(settings.words, sizes),
            grammar if sizes["grammar"] and grammar.width else None,
            encoded_width=sizes["encoded_width"],
            width=settings.input_width,
            line_breaks=settings.whole_documents,
            norm=settings.input_norm,
        )
        if isinstance(input.projection, nn.Linear):
            nn.init.kaiming_uniform_(input.projection.weight)
        encoder, width = None, input.width
        if settings.encoder is not None:
            width = settings.hidden_width
            encoder = Encoder(
                settings.encoder, input.width, width, depth=settings.depth, dropout=settings.hidden_dropout
            )
        super().__init__(input, encoder, TreeHead(width, settings, sizes))


@dataclass(frozen=True, kw_only=True)
class NorgSettings(ModelSettings):
    """The model of the `norg` component."""

    name = "norg"

    # The input
    words: WordSettings
    """The features of a word on its own: a `Words` block."""
    grammar: bool | None = None
    """Whether to read grammar. With null it does, unless nothing before `norg` can give any."""
    lemma_stamp: bool = True
    """Whether the input says if a token's lemma equals its form."""
    pos_width: int = 32
    """The width of the part of speech's embedding. 0 leaves it out."""
    dep_width: int = 24
    """The width of the dependency label's embedding."""
    dep_input: bool = True
    """Whether the encoder gets that label too, and not only the arc."""
    grammar_dropout: float = 0.3
    """The share of the training tokens whose grammar is blanked."""
    input_width: int = 192
    """The width that the input is projected to. 0 leaves it as it is."""
    input_norm: bool = False
    """Whether a layer norm and a second dropout follow that. `train` turns it on for small data."""
    # The encoder
    encoder: str | None = "lstm"
    """`lstm`, `gru`, `cnn`, or null for none."""
    hidden_width: int = 256
    """The encoder's width, in both directions together."""
    depth: int = 1
    """The encoder's number of layers."""
    # The graph layer
    graph: str | None = "attention"
    """`attention`, `gcn`, `chebyshev`, or null for none. Only attention reads the arcs' labels."""
    graph_width: int = 64
    """The graph layer's width in each direction."""
    n_heads: int = 8
    """The number of attention heads."""
    directions: Sequence[str] = DIRECTIONS
    """`down` is from head to dependent, and `up` is back."""
    skip: bool = True
    """Whether the CRF also reads the encoder's output."""
    # The CRF
    hidden_dropout: float = 0.3
    """The dropout before the CRF. `training.dropout` applies to the input."""
    scheme: str = "BMESO"
    """The tags: `BIO`, `BIOS` or `BMESO`."""
    library_layers: bool = False
    """Whether torch-geometric and pytorch-crf compute attention and loss. Weights load with either."""

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        """Fit the word features, and decide whether there is any grammar to read."""
        sizes, tables = fit_words(self.words, resources)
        sizes["grammar"] = int(resources.has_grammar if self.grammar is None else self.grammar)
        return sizes, tables

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        """Words, and as much of their grammar as the network uses."""
        used = {"LEMMA": self.lemma_stamp, "POS": self.pos_width, "DEP": self.dep_input or self.graph}
        required = [name for name in used if used[name] and sizes["grammar"]]
        return FeatureReader(
            self.windowing(sizes),
            WordFeatures(self.words, sizes, tables),
            GrammarFeatures(required) if required else None,
            reads_words(self.words, sizes),
        )

    def network(self, sizes: Sizes) -> NorG:
        """A new network with random weights."""
        return NorG(self, sizes)


build_norg = register_architecture("spacy_ner_grammar.NorG.v2", NorgSettings)
build_norg_v1 = register_architecture(
    "spacy_ner_grammar.NorG.v1",
    NorgSettings,
    whole_documents=False,
    words={"@misc": "spacy_ner_grammar.Words.v1"},
)

register_model(
    name="norg",
    factory="norg",
    architecture="spacy_ner_grammar.NorG.v2",
    baseline="ner",
    flat=True,
    reads_grammar=True,
    lang="nb",
    transformer="FacebookAI/xlm-roberta-base",
)
