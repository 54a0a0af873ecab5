"""BEM-NER: characters and a lexicon, window attention fused with two boundary encoders, and a CRF."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from spacy.util import registry
from spacy.vectors import Vectors
from thinc.api import Model, to_numpy
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..layers.crf import ConstrainedCRF
from ..layers.embeddings import MatchEmbedding, WordEmbedding
from ..layers.encoders import Encoder
from ..layers.input import Input
from ..layers.network import Head, Network
from ..layers.sequences import Sequences
from ..layers.window_attention import WindowAttention
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.tags import TagScheme
from ..runtime.features.chinese import ChineseFeatures, ChineseSettings, MatchFeatures, fold
from ..runtime.features.hashing import N_CHARACTER_ROWS
from ..runtime.features.lexicon import MAX_WORD_LENGTH, pack_lexicon
from ..runtime.features.reader import FeatureReader
from ..runtime.features.vectors import require_vectors
from ..runtime.features.words import spell
from .adapter import NetworkModel
from .blueprint import Resources, Sizes, Tables, earlier_version, windowing
from .table import register_model

BOUNDARIES = ("start", "end")


class BoundaryHead(Head):
    """Window attention and an encoder for each boundary task, fused with learned weights, under a CRF."""

    def __init__(self, width: int, scheme: TagScheme, settings: "BemBlueprint") -> None:
        super().__init__()
        hidden_width = settings.hidden_width
        self.attention = WindowAttention(
            width, hidden_width, window=settings.window, attention_width=settings.attention_width
        )
        tasks = BOUNDARIES if settings.boundary_tasks else ()
        self.encoders = nn.ModuleDict(
            {task: Encoder(settings.encoder, width, hidden_width) for task in tasks}
        )
        self.heads = nn.ModuleDict(
            {task: nn.Sequential(nn.Linear(hidden_width, 64), nn.ReLU(), nn.Linear(64, 1)) for task in tasks}
        )
        for task in settings.fixed_fusion:
            check_choice("an item of fixed_fusion", task, tasks)
        self.fusion = nn.ParameterDict(
            {
                branch: nn.Parameter(torch.ones(hidden_width), branch not in settings.fixed_fusion)
                for branch in ("attention", *tasks)
            }
        )
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.crf = ConstrainedCRF(scheme)
        self.output = nn.Linear(hidden_width, scheme.n_tags)

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        fused = self.fusion["attention"] * self.attention(x, sequences)
        logits = {}
        for task, encoder in self.encoders.items():
            hidden = encoder(x, sequences)
            logits[task] = self.heads[task](self.dropout(hidden))[:, 0]
            fused = fused + self.fusion[task] * hidden
        return Scores(
            emissions=self.output(self.dropout(fused)), starts=logits.get("start"), ends=logits.get("end")
        )

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        assert targets.allowed is not None and targets.known is not None
        scores = self(x, batch, sequences)
        loss = self.crf.loss(scores.emissions, sequences.lengths, targets.allowed)
        for logits, gold in (scores.starts, targets.starts), (scores.ends, targets.ends):
            if logits is not None and gold is not None:
                weight = targets.known.float()
                loss = loss + F.binary_cross_entropy_with_logits(
                    logits, gold.float(), weight, reduction="sum"
                )
        return loss


def _lexicon(vectors: Vectors) -> Tables:
    require_vectors(vectors)
    strings = vectors.strings
    words = ((strings[key], row) for key, row in vectors.key2row.items() if key in strings)
    rows = {word: row for word, row in words if 0 < len(word) <= MAX_WORD_LENGTH}
    if not rows:
        raise InputError("bem_ner needs a table of words, and these vectors list none (floret vectors don't)")
    return pack_lexicon(fold(spell(rows)), np.array(list(rows.values())), to_numpy(vectors.data))


@dataclass(frozen=True)
class BemBlueprint:
    units: str
    vectors: bool | None
    character_width: int
    word_width: int
    word_dropout: float
    input_width: int
    hidden_width: int
    window: int
    attention_width: int
    boundary_tasks: bool
    encoder: str
    fixed_fusion: tuple[str, ...]
    hidden_dropout: float
    scheme: str
    whole_documents: bool

    @property
    def characters(self) -> bool:
        return self.units == "characters"

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        check_choice("units", self.units, ("characters", "words"))
        if self.word_width and (self.vectors is False or not self.characters):
            raise InputError("word_width must be 0 unless vectors = true and units = 'characters'")
        if self.vectors or (self.vectors is None and resources.vectors.size):
            return {"vector_width": resources.vectors.shape[1]}, _lexicon(resources.vectors)
        if self.character_width and not self.characters:
            raise InputError("units = 'words' reads its characters from pretrained vectors: set vectors")
        return {"vector_width": 0}, {}

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        own = ChineseFeatures(ChineseSettings(self.characters, spelling=bool(self.character_width)), tables)
        return FeatureReader(
            windowing(sizes, whole_documents=self.whole_documents),
            own,
            MatchFeatures(own.lexicon) if self.word_width and own.lexicon else None,
            reads_words=bool(sizes["vector_width"] or self.character_width),
        )

    def network(self, sizes: Sizes) -> Network:
        vector_width = sizes["vector_width"]
        # A character's learned embedding is its one attribute. A word's spelling is its characters' vectors.
        words = WordEmbedding(
            vector_width=vector_width,
            n_attributes=int(self.characters and self.character_width > 0),
            attribute_width=self.character_width,
            n_rows=N_CHARACTER_ROWS,
            character_width=0 if self.characters else self.character_width,
            word_dropout=self.word_dropout,
            pretrained_letters=True,
        )
        matches = None
        if self.word_width and vector_width:
            matches = MatchEmbedding(vector_width, self.word_width, word_dropout=self.word_dropout)
        input = Input(
            words,
            matches,
            encoded_width=sizes["encoded_width"],
            width=self.input_width,
            line_breaks=self.whole_documents,
        )
        return Network(
            input, None, BoundaryHead(input.width, TagScheme(self.scheme, sizes["n_labels"]), self)
        )


@registry.architectures("spacy_ner_grammar.BEM.v2")
def build_bem(
    *,
    tok2vec: Model | None = None,
    units: str = "characters",
    vectors: bool | None = None,
    character_width: int = 64,
    word_width: int = 96,
    word_dropout: float = 0.15,
    input_width: int = 160,
    hidden_width: int = 192,
    window: int = 5,
    attention_width: int = 48,
    boundary_tasks: bool = True,
    encoder: str = "lstm",
    fixed_fusion: Sequence[str] = (),
    hidden_dropout: float = 0.4,
    scheme: str = "BMESO",
    whole_documents: bool = True,
    averaging: float = 0.995,
    learn_rate_scale: float = 1.0,
) -> Model:
    """The model of the `bem_ner` component. docs/bem_ner.md explains the settings."""
    blueprint = BemBlueprint(
        units=units,
        vectors=vectors,
        character_width=character_width,
        word_width=word_width,
        word_dropout=word_dropout,
        input_width=input_width,
        hidden_width=hidden_width,
        window=window,
        attention_width=attention_width,
        boundary_tasks=boundary_tasks,
        encoder=encoder,
        fixed_fusion=tuple(fixed_fusion),
        hidden_dropout=hidden_dropout,
        scheme=scheme,
        whole_documents=whole_documents,
    )
    return NetworkModel("bem", blueprint, tok2vec, averaging=averaging, learn_rate_scale=learn_rate_scale)


build_bem_v1 = earlier_version(build_bem, whole_documents=False)
registry.architectures.register("spacy_ner_grammar.BEM.v1", func=build_bem_v1)

register_model(
    name="bem",
    factory="bem_ner",
    architecture="spacy_ner_grammar.BEM.v2",
    peer="ner",
    flat=True,
    reads_grammar=False,
    lang="zh",
    transformer="google-bert/bert-base-chinese",
)
