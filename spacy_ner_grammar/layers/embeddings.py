"""Input layers that the three networks share."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from .batch import Batch, take

# Odd multipliers for multiply-shift hashing. Saved weights depend on them.
_MULTIPLIERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)


class HashEmbedding(nn.Module):
    """Embeds any 64-bit key as the sum of two rows, so there is no vocabulary to store or outgrow."""

    def __init__(self, n_rows: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_rows, width) * 0.1)

    def forward(self, keys: Tensor) -> Tensor:
        """keys: (...,) to (..., width)."""
        rows = torch.stack([keys * multiplier for multiplier in _MULTIPLIERS]) >> 32
        return F.embedding(rows % len(self.weight), self.weight).sum(dim=0)


class CharacterCNN(nn.Module):
    """A convolution over three characters, max-pooled over the word."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * input_width, width)

    def forward(self, characters: Tensor, present: Tensor) -> Tensor:
        """characters: (n_words, length, input_width), present: (n_words, length); to (n_words, width)."""
        x = F.pad(characters * present[..., None], (0, 0, 1, 1))
        x = self.linear(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], dim=2))
        return F.relu((x * present[..., None]).amax(dim=1))


def drop_rows(x: Tensor, rate: float, training: bool) -> Tensor:
    """Blank whole vectors of x: (..., width), unscaled, as if their words were unknown."""
    if not training or not rate:
        return x
    return x * (torch.rand(*x.shape[:-1], 1, device=x.device) >= rate)


class Input(nn.Module):
    """Joins a unit's embeddings and its encoder output, applies dropout, and narrows it to `width` if set."""

    def __init__(self, joined_width: int, width: int) -> None:
        super().__init__()
        if not joined_width:
            raise InputError("the model has no input: turn on vectors, an embedding or a tok2vec")
        self.projection = nn.Linear(joined_width, width) if width else nn.Identity()
        self.width = width or joined_width

    def project_first(self, parts: list[Tensor]) -> Tensor:
        """What the first parts add to the output, or with no projection, the start of the output."""
        x = torch.cat(parts, dim=1)
        if isinstance(self.projection, nn.Linear):
            return F.linear(x, self.projection.weight[:, : x.shape[1]], self.projection.bias)
        return x

    def forward(self, parts: list[Tensor], batch: Batch) -> Tensor:
        """parts: (n_units, any width) each, to (n_units, self.width).

        In prediction, the feature `projected` from `project_first` may stand for the first parts.
        """
        parts = parts if batch.encoded is None else [*parts, batch.encoded]
        if (first := batch.features.get("projected")) is None:
            return self.projection(F.dropout(torch.cat(parts, dim=1), batch.dropout, self.training))
        if parts and isinstance(self.projection, nn.Linear):
            rest = torch.cat(parts, dim=1)
            return torch.addmm(first, rest, self.projection.weight[:, -rest.shape[1] :].T)
        return torch.cat([first, *parts], dim=1)


@dataclass(frozen=True)
class WordSettings:
    vectors: bool
    parts: bool
    lowercase: bool
    attributes: tuple[str, ...]
    attribute_width: int
    n_rows: int
    character_width: int
    word_dropout: float


class WordEmbedding(nn.Module):
    """A word's pretrained vector, hashed attributes and spelling, computed once for each distinct word.

    Features: `word` (n_units,) indexes `vectors` (n_words, vector_width), `attributes`
    (n_words, n_attributes) and `spelling` (n_words, length), code points padded with zeros.
    """

    def __init__(self, settings: WordSettings, vector_width: int) -> None:
        super().__init__()
        self.settings = settings
        self.width = (
            vector_width + len(settings.attributes) * settings.attribute_width + settings.character_width
        )
        if settings.attributes:
            self.attributes = HashEmbedding(settings.n_rows, settings.attribute_width)
        if settings.character_width:
            self.characters = HashEmbedding(1024, 24)
            self.spelling = CharacterCNN(24, settings.character_width)

    def forward(self, features: dict[str, Tensor]) -> list[Tensor]:
        """The parts of each unit's embedding, (n_units, any width) each."""
        if "projected" in features:
            return []
        settings, parts = self.settings, []
        if settings.vectors:
            parts.append(features["vectors"])
        if settings.attributes:
            keys = features["attributes"]
            parts += self.attributes(keys + torch.arange(keys.shape[1], device=keys.device)).unbind(1)
        if settings.character_width:
            spelling = features["spelling"]
            parts.append(self.spelling(self.characters(spelling), spelling != 0))
        return [drop_rows(take(x, features["word"]), settings.word_dropout, self.training) for x in parts]
