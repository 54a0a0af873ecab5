"""BEM-NER: window attention and two boundary encoders, fused, under a CRF."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError, check_choice
from ..runtime.tags import TagScheme
from .batch import Batch, Network
from .crf import ConstrainedCRF
from .embeddings import CharacterCNN, HashEmbedding, Input, drop_rows
from .encoders import Encoder
from .lexicon import Lexicon, WordMatches, prefix_keys
from .window_attention import WindowAttention

BOUNDARIES = ("start", "end")


@dataclass(frozen=True)
class BemSettings:
    units: str
    vectors: bool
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


class BemEmbedding(nn.Module):
    """Reads the feature `spelling`: (n_units, length) code points, padded with zeros."""

    def __init__(self, settings: BemSettings, sizes: dict[str, int]) -> None:
        super().__init__()
        check_choice("units", settings.units, ("characters", "words"))
        self.settings = settings
        vector_width = sizes["vector_width"]
        self.width = vector_width + settings.character_width
        if settings.vectors:
            self.lexicon = Lexicon(sizes["n_words"], sizes["n_vectors"], vector_width)
        elif settings.units == "words" and settings.character_width:
            raise InputError("units = 'words' reads its characters from pretrained vectors: set vectors")
        if settings.character_width and settings.units == "words":
            self.spelling = CharacterCNN(vector_width, settings.character_width)
        elif settings.character_width:
            self.characters = HashEmbedding(8192, settings.character_width)
        if settings.word_width:
            if not settings.vectors or settings.units == "words":
                raise InputError("word_width must be 0 unless vectors = true and units = 'characters'")
            self.matches = WordMatches(vector_width, settings.word_width, word_dropout=settings.word_dropout)
            self.width += self.matches.width

    def forward(self, batch: Batch) -> list[Tensor]:
        settings, spelling, parts = self.settings, batch.features["spelling"], []
        if settings.vectors:
            parts.append(self.lexicon(prefix_keys(spelling)[:, -1]))
        if settings.character_width and settings.units == "words":
            parts.append(self.spelling(self.lexicon(spelling), spelling != 0))
        elif settings.character_width:
            parts.append(self.characters(spelling[:, 0]))
        parts = [drop_rows(part, settings.word_dropout, self.training) for part in parts]
        if settings.word_width:
            parts.append(self.matches(spelling[:, 0], batch.sequences, self.lexicon))
        return parts


class BemNetwork(Network):
    def __init__(self, settings: BemSettings, sizes: dict[str, int]) -> None:
        super().__init__()
        self.embedding = BemEmbedding(settings, sizes)
        self.input = Input(self.embedding.width + sizes["encoded_width"], settings.input_width)
        width, hidden_width = self.input.width, settings.hidden_width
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
        self.crf = ConstrainedCRF(TagScheme(settings.scheme, sizes["n_labels"]))
        self.output = nn.Linear(hidden_width, self.crf.num_tags)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """`emissions`, and with the boundary tasks the logits `start` and `end`, (n_units,) each."""
        x = self.input(self.embedding(batch), batch)
        fused = self.fusion["attention"] * self.attention(x, batch.sequences)
        outputs = {}
        for task, encoder in self.encoders.items():
            hidden = encoder(x, batch.sequences)
            outputs[task] = self.heads[task](self.dropout(hidden))[:, 0]
            fused = fused + self.fusion[task] * hidden
        return outputs | {"emissions": self.output(self.dropout(fused))}

    def loss(self, batch: Batch, targets: dict[str, Tensor]) -> Tensor:
        """Targets: `allowed` for the CRF; `start`, `end` and `known`, (n_units,) each."""
        outputs = self(batch)
        loss = self.crf.loss(outputs["emissions"], batch.sequences.lengths, targets["allowed"])
        for task in self.encoders:
            loss = loss + F.binary_cross_entropy_with_logits(
                outputs[task], targets[task].float(), weight=targets["known"].float(), reduction="sum"
            )
        return loss
