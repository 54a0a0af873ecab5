"""BEM-NER: Chinese entities, with two further tasks that find their boundaries.

Jun Pan, Mingcheng Xiao, Mengpei Li and Feiyu Hu (2025). "A boundary enhanced multi-task neural attention
approach for Chinese named entity recognition". Scientific Reports. doi:10.1038/s41598-025-25317-5

Our copy of the paper does not number its equations, so its steps go by name:

    Embedding                  a word's vector, and a CNN over its characters       layers.embeddings
    Convolutional attention    a weighted window around each unit                   WindowAttention
    Boundary tasks             two encoders: does an entity start here, or end?     BoundaryHead
    Fusion                     a learned, weighted sum of those three branches      BoundaryHead
    CRF                        over BMESO tags                                      BoundaryHead

The paper's units are words. By default ours are characters, and words reach them through `MatchEmbedding`.
A batch's sentences are laid end to end. docs/bem_ner.md lists the departures from the paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from spacy.vectors import Vectors
from thinc.api import to_numpy
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..layers.crf import ConstrainedCRF
from ..layers.embeddings import ContextEmbedding, Input, WordEmbedding, drop_rows
from ..layers.encoders import Encoder
from ..layers.network import Head, Network
from ..layers.sequences import Sequences, take
from ..runtime.arrays import N_CHARACTER_ROWS, Batch, Scores, Targets
from ..runtime.decoding.crf import TagScheme
from ..runtime.features.chinese import (
    MAX_WORD_LENGTH,
    N_RANKS,
    ChineseFeatures,
    ChineseSettings,
    MatchFeatures,
    fold,
    pack_lexicon,
)
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import require_vectors, spell
from .adapter import ModelSettings, Resources, Sizes, Tables, register_architecture
from .table import register_model

BOUNDARIES = ("start", "end")


class MatchEmbedding(ContextEmbedding):
    """Gives each character the words of a lexicon that begin at it, run through it, and end at it.

    Every match counts, so no segmentation is chosen and none can be wrong. This is not in the paper.
    """

    def __init__(self, vector_width: int, width: int, *, word_dropout: float) -> None:
        super().__init__()
        self.word_dropout = word_dropout
        self.projection = nn.Linear(vector_width, width)
        self.kinds = nn.Embedding(MAX_WORD_LENGTH * N_RANKS, width)
        nn.init.normal_(self.kinds.weight, std=0.1)
        self.weight = nn.Linear(width, 1)
        self.width = 3 * width

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """Returns (n_units, 3 * width): a weighted mean of the words in each of the three roles."""
        assert batch.match_vectors is not None and batch.match_places is not None
        words = self.projection(drop_rows(batch.match_vectors, self.word_dropout, self.training))
        words = words + self.kinds(batch.match_kinds)  # (n_matches, width)
        weights = F.softplus(self.weight(words))
        match, place = batch.match_places.unbind(1)
        # The last column carries the weights themselves, to divide by.
        weighted = take(torch.cat([words * weights, weights], dim=1), match)
        sums = weighted.new_zeros(3 * batch.slots.shape[0], weighted.shape[1])
        sums = sums.index_add(0, place, weighted).unflatten(0, (-1, 3))  # (n_units, 3 roles, width + 1)
        return (sums[..., :-1] / (0.5 + sums[..., -1:].sum(dim=1, keepdim=True))).flatten(1)


class WindowAttention(nn.Module):
    """Convolutional attention over the window around unit k.

    Neighbour m scores v · tanh(W1 x_k + W2 x_m). The softmax of the scores weighs the neighbours, each
    place in the window has a linear map of its own, and the results are summed.
    """

    def __init__(self, input_width: int, width: int, *, window: int, attention_width: int) -> None:
        super().__init__()
        if window < 1 or window % 2 == 0:
            raise InputError(f"window is {window}, but must be odd and positive")
        self.reach = window // 2
        self.centre = nn.Linear(input_width, attention_width, bias=False)
        self.neighbour = nn.Linear(input_width, attention_width, bias=False)
        self.score = nn.Linear(attention_width, 1, bias=False)
        self.positions = nn.Linear(window * input_width, width)

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """x: (n_units, input_width) to (n_units, width)."""
        rows, inside = sequences.neighbours(torch.arange(-self.reach, self.reach + 1, device=x.device))
        scores = self.score(torch.tanh(self.centre(x)[:, None] + take(self.neighbour(x), rows)))
        weights = scores.masked_fill(~inside[..., None], -torch.inf).softmax(dim=1)  # (n_units, window, 1)
        return self.positions((weights * take(x, rows)).flatten(1))


class BoundaryHead(Head):
    """Window attention and an encoder for each boundary task, side by side, and a CRF over their fusion.

    The fusion is H = w4 ⊙ H_attention + w5 ⊙ H_start + w6 ⊙ H_end. A task that is not `fused` has no term
    there, but keeps its loss.
    """

    def __init__(self, width: int, settings: "BemSettings", sizes: Sizes) -> None:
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
        for task in settings.fused:
            check_choice("an item of fused", task, BOUNDARIES)
        branches = "attention", *(task for task in tasks if task in settings.fused)
        for branch in settings.fixed_fusion:
            check_choice("an item of fixed_fusion", branch, branches)
        self.fusion = nn.ParameterDict(
            {
                branch: nn.Parameter(torch.ones(hidden_width), branch not in settings.fixed_fusion)
                for branch in branches
            }
        )
        scheme = TagScheme(settings.scheme, sizes["n_labels"])
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.crf = ConstrainedCRF(scheme)
        self.output = nn.Linear(hidden_width, scheme.n_tags)

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        """x: (n_units, width) to each tag's score, (n_units, n_tags), and the boundary logits, (n_units,)."""
        fused = self.fusion["attention"] * self.attention(x, sequences)
        logits = {}
        for task, encoder in self.encoders.items():
            hidden = encoder(x, sequences)  # (n_units, hidden_width)
            logits[task] = self.heads[task](self.dropout(hidden))[:, 0]
            if task in self.fusion:
                fused = fused + self.fusion[task] * hidden
        return Scores(
            emissions=self.output(self.dropout(fused)), starts=logits.get("start"), ends=logits.get("end")
        )

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        """The CRF's negative log-likelihood, plus the cross-entropy of each boundary task."""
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


class BemNer(Network):
    """The whole network. It has no encoder of its own, since each of the head's branches reads the input."""

    def __init__(self, settings: "BemSettings", sizes: Sizes) -> None:
        vector_width = sizes["vector_width"]
        # A character's learned embedding is its one attribute. A word's spelling is its characters' vectors.
        words = WordEmbedding(
            vector_width=vector_width,
            n_attributes=int(settings.characters and settings.character_width > 0),
            attribute_width=settings.character_width,
            n_rows=N_CHARACTER_ROWS,
            character_width=0 if settings.characters else settings.character_width,
            word_dropout=settings.word_dropout,
            pretrained_letters=True,
        )
        matches = None
        if settings.word_width and vector_width:
            matches = MatchEmbedding(vector_width, settings.word_width, word_dropout=settings.word_dropout)
        input = Input(
            words,
            matches,
            encoded_width=sizes["encoded_width"],
            width=settings.input_width,
            line_breaks=settings.whole_documents,
            norm=settings.input_norm,
        )
        super().__init__(input, None, BoundaryHead(input.width, settings, sizes))


def _lexicon(vectors: Vectors) -> Tables:
    """The words that have a vector, packed for matching in a text."""
    require_vectors(vectors)
    strings = vectors.strings
    words = ((strings[key], row) for key, row in vectors.key2row.items() if key in strings)
    rows = {word: row for word, row in words if 0 < len(word) <= MAX_WORD_LENGTH}
    if not rows:
        raise InputError("bem_ner needs a table of words, and these vectors list none (floret vectors don't)")
    return pack_lexicon(fold(spell(rows)), np.array(list(rows.values())), to_numpy(vectors.data))


@dataclass(frozen=True, kw_only=True)
class BemSettings(ModelSettings):
    """The model of the `bem_ner` component."""

    name = "bem"

    # The embedding
    units: str = "characters"
    """What is tagged: `characters`, or `words` for the Doc's tokens."""
    vectors: bool | None = None
    """Whether to use the pretrained vectors. With null it does, if there are any."""
    character_width: int = 64
    """The width of a character's learned embedding, or of a CNN over a word's. 0 leaves it out."""
    word_width: int = 96
    """The width of the lexicon's matches. With 0, or with no vectors, there are none."""
    word_dropout: float = 0.15
    """How often a vector is blanked in training."""
    input_width: int = 160
    """The width that the input is projected to. 0 leaves it as it is."""
    input_norm: bool = False
    """Whether a layer norm and a second dropout follow that. `train` turns it on for small data."""
    # The three branches, and their fusion
    hidden_width: int = 192
    """The width of the three branches that are fused."""
    window: int = 5
    """The number of units that attention sees, which must be odd."""
    attention_width: int = 48
    """The width of the attention's scorer."""
    boundary_tasks: bool = True
    """Whether to have the two boundary encoders and their losses."""
    encoder: str = "lstm"
    """The kind of those encoders: `lstm`, `gru` or `cnn`."""
    fused: Sequence[str] = BOUNDARIES
    """The tasks whose features join the attention's. One that is left out keeps its loss."""
    fixed_fusion: Sequence[str] = ()
    """Which of `attention` and the fused tasks keep a fusion weight of 1."""
    # The CRF
    hidden_dropout: float = 0.4
    """The dropout before the boundary heads and the CRF."""
    scheme: str = "BMESO"
    """The tags: `BIO`, `BIOS` or `BMESO`."""
    # Training
    averaging: float = 0.995
    """The saved weights are a moving average with this decay. 0 saves the last."""

    @property
    def characters(self) -> bool:
        """Whether the units are characters, and not words."""
        return self.units == "characters"

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        """Check the settings, and make the lexicon from any vectors."""
        check_choice("units", self.units, ("characters", "words"))
        if self.word_width and not self.characters:
            raise InputError("word_width must be 0 unless units = 'characters'")
        if self.vectors or (self.vectors is None and resources.vectors.size):
            return {"vector_width": resources.vectors.shape[1]}, _lexicon(resources.vectors)
        if self.character_width and not self.characters:
            raise InputError("units = 'words' reads its characters from pretrained vectors: set vectors")
        return {"vector_width": 0}, {}

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        """Characters or words, and the lexicon's matches if they are used."""
        own = ChineseFeatures(ChineseSettings(self.characters, spelling=bool(self.character_width)), tables)
        return FeatureReader(
            self.windowing(sizes),
            own,
            MatchFeatures(own.lexicon) if self.word_width and own.lexicon else None,
            reads_words=bool(sizes["vector_width"] or self.character_width),
        )

    def network(self, sizes: Sizes) -> BemNer:
        """A new network with random weights."""
        return BemNer(self, sizes)


build_bem = register_architecture("spacy_ner_grammar.BEM.v2", BemSettings)
build_bem_v1 = register_architecture("spacy_ner_grammar.BEM.v1", BemSettings, whole_documents=False)

register_model(
    name="bem",
    factory="bem_ner",
    architecture="spacy_ner_grammar.BEM.v2",
    baseline="ner",
    flat=True,
    reads_grammar=False,
    lang="zh",
    transformer="google-bert/bert-base-chinese",
)
