"""The TCAA architecture."""

from collections.abc import Sequence
from functools import partial

from spacy.util import registry
from thinc.api import Model

from ..layers.embeddings import WordSettings
from ..layers.tcaa import TcaaNetwork, TcaaSettings
from .adapter import NetworkModel
from .features import WordFeatures
from .shim import NetworkShim
from .table import register_model


@registry.architectures("spacy_ner_grammar.TCAA.v1")
def build_tcaa(
    words: WordSettings,
    *,
    tok2vec: Model | None = None,
    input_width: int = 192,
    hidden_width: int = 256,
    depth: int = 1,
    grid_width: int = 16,
    dilations: Sequence[int] = (1, 2, 3),
    depthwise: bool = False,
    mlp_predictor: bool = True,
    triaffine_width: int = 32,
    rank: int = 16,
    biaffine_width: int = 96,
    hidden_dropout: float = 0.3,
    neighbour_weight: float = 0.05,
    averaging: float = 0.998,
    learn_rate_scale: float = 1.0,
) -> Model:
    settings = TcaaSettings(
        words=words,
        input_width=input_width,
        hidden_width=hidden_width,
        depth=depth,
        grid_width=grid_width,
        dilations=tuple(dilations),
        depthwise=depthwise,
        mlp_predictor=mlp_predictor,
        triaffine_width=triaffine_width,
        rank=rank,
        biaffine_width=biaffine_width,
        hidden_dropout=hidden_dropout,
        neighbour_weight=neighbour_weight,
    )
    shim = NetworkShim(partial(TcaaNetwork, settings), averaging=averaging, learn_rate_scale=learn_rate_scale)
    return NetworkModel("tcaa", WordFeatures(words), shim, tok2vec)


register_model(
    name="tcaa",
    factory="tcaa",
    architecture="spacy_ner_grammar.TCAA.v1",
    peer="spancat",
    flat=False,
    reads_grammar=False,
    lang="en",
    transformer="google-bert/bert-base-cased",
)
