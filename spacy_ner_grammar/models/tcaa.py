"""TCAA: an encoder, and predictors of the cells in a band of the word-pair grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from spacy.util import registry
from thinc.api import Model

from ..errors import InputError
from ..layers.input import Input
from ..layers.network import Network
from ..runtime.features.grammar import SubtreeFeatures
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import NetworkModel
from .blueprint import Resources, Sizes, Tables, check_depth, earlier_version, make_encoder, windowing
from .grid_head import GridHead
from .table import register_model
from .words import fit_words, reads_words, word_embedding

BATCH_CELLS = 16_384


@dataclass(frozen=True)
class TcaaBlueprint:
    words: WordSettings
    input_width: int
    encoder: str | None
    hidden_width: int
    depth: int
    span_width: int
    subtrees: bool
    grid_width: int
    dilations: tuple[int, ...]
    chain_dilations: bool
    narrow_norm: bool
    depthwise: bool
    mlp_predictor: bool
    triaffine_width: int
    rank: int
    biaffine_width: int
    hidden_dropout: float
    neighbour_weight: float
    whole_documents: bool

    characters = False

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        check_depth(self.depth)
        if not (self.span_width or self.mlp_predictor or self.biaffine_width):
            raise InputError("the model has no predictor: set span_width, mlp_predictor or biaffine_width")
        if self.subtrees and not self.span_width:
            raise InputError("only the span predictor reads grammar: set span_width, or use --grammar none")
        return fit_words(self.words, resources)

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        windows = windowing(
            sizes,
            whole_documents=self.whole_documents,
            least_context=sizes["max_width"],
            batch_units=BATCH_CELLS // (sizes["max_width"] + sizes["max_step"]),
        )
        return FeatureReader(
            windows,
            WordFeatures(self.words, sizes, tables),
            SubtreeFeatures() if self.subtrees else None,
            reads_words(self.words, sizes),
        )

    def network(self, sizes: Sizes) -> Network:
        sees_both_ways = self.depth > 1 or sizes["encoded_width"] or self.encoder not in ("lstm", "gru")
        if self.neighbour_weight and sees_both_ways:
            raise InputError(
                "neighbour_weight must be 0, unless the encoder is one recurrent layer with no tok2vec"
            )
        input = Input(
            word_embedding(self.words, sizes),
            None,
            encoded_width=sizes["encoded_width"],
            width=self.input_width,
            line_breaks=self.whole_documents,
        )
        encoder = make_encoder(
            self.encoder, input.width, self.hidden_width, depth=self.depth, dropout=self.hidden_dropout
        )
        return Network(input, encoder, GridHead(encoder.width if encoder else input.width, sizes, self))


@registry.architectures("spacy_ner_grammar.TCAA.v3")
def build_tcaa(
    words: WordSettings,
    *,
    tok2vec: Model | None = None,
    input_width: int = 192,
    encoder: str | None = "lstm",
    hidden_width: int = 256,
    depth: int = 1,
    span_width: int = 64,
    subtrees: bool = False,
    grid_width: int = 16,
    dilations: Sequence[int] = (1, 2, 3),
    chain_dilations: bool = True,
    narrow_norm: bool = True,
    depthwise: bool = False,
    mlp_predictor: bool = False,
    triaffine_width: int = 32,
    rank: int = 16,
    biaffine_width: int = 0,
    hidden_dropout: float = 0.3,
    neighbour_weight: float = 0.05,
    whole_documents: bool = True,
    averaging: float = 0.998,
    learn_rate_scale: float = 1.0,
) -> Model:
    """The model of the `tcaa` component. docs/tcaa.md explains the settings."""
    blueprint = TcaaBlueprint(
        words=words,
        input_width=input_width,
        encoder=encoder,
        hidden_width=hidden_width,
        depth=depth,
        span_width=span_width,
        subtrees=subtrees,
        grid_width=grid_width,
        dilations=tuple(dilations),
        chain_dilations=chain_dilations,
        narrow_norm=narrow_norm,
        depthwise=depthwise,
        mlp_predictor=mlp_predictor,
        triaffine_width=triaffine_width,
        rank=rank,
        biaffine_width=biaffine_width,
        hidden_dropout=hidden_dropout,
        neighbour_weight=neighbour_weight,
        whole_documents=whole_documents,
    )
    return NetworkModel("tcaa", blueprint, tok2vec, averaging=averaging, learn_rate_scale=learn_rate_scale)


build_tcaa_v2 = earlier_version(build_tcaa, span_width=0, mlp_predictor=True, biaffine_width=96)
registry.architectures.register("spacy_ner_grammar.TCAA.v2", func=build_tcaa_v2)
build_tcaa_v1 = earlier_version(build_tcaa_v2, whole_documents=False)
registry.architectures.register("spacy_ner_grammar.TCAA.v1", func=build_tcaa_v1)

register_model(
    name="tcaa",
    factory="tcaa",
    architecture="spacy_ner_grammar.TCAA.v3",
    peer="spancat",
    flat=False,
    reads_grammar=True,
    with_grammar={"subtrees": True},
    without_grammar={},
    lang="en",
    transformer="google-bert/bert-base-cased",
)
