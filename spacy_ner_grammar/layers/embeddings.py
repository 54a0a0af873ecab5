"""The first part of every network: all that is known of a unit (a token or a character), as one vector."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..runtime.arrays import N_LETTER_ROWS, Batch, Words
from .sequences import take

_LETTER_WIDTH = 24
# Few units follow a line break, so its vector takes larger steps than the other weights.
_LINE_BREAK_SCALE = 4.0


class HashEmbedding(nn.Module):
    """Embeds a key as the sum of the two rows that `hash_rows` gives it."""

    def __init__(self, n_rows: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_rows, width) * 0.1)

    def forward(self, rows: Tensor) -> Tensor:
        """rows: (..., 2) to (..., width)."""
        return take(self.weight, rows[..., 0]) + take(self.weight, rows[..., 1])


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
    return x * (torch.rand(*x.shape[:-1], 1, dtype=x.dtype, device=x.device) >= rate)


class WordEmbedding(nn.Module):
    """A word's pretrained vectors, hashed attributes, spelling and subword embeddings.

    A width of 0 leaves that part out. With `pretrained_letters`, the spelling comes as vectors, and not as
    rows of a learned table.
    """

    def __init__(
        self,
        *,
        vector_width: int,
        n_attributes: int,
        attribute_width: int,
        n_rows: int,
        character_width: int,
        word_dropout: float,
        piece_width: int = 0,
        pretrained_letters: bool = False,
    ) -> None:
        super().__init__()
        self.word_dropout = word_dropout
        self.width = vector_width + n_attributes * attribute_width + character_width + 3 * piece_width
        if n_attributes:
            self.attributes = HashEmbedding(n_rows, attribute_width)
        if character_width:
            self.characters = (
                nn.Identity() if pretrained_letters else HashEmbedding(N_LETTER_ROWS, _LETTER_WIDTH)
            )
            self.spelling = CharacterCNN(
                vector_width if pretrained_letters else _LETTER_WIDTH, character_width
            )

    def forward(self, words: Words[Tensor]) -> list[Tensor]:
        """The parts of each word's embedding, (n_words, any width) each."""
        parts = []
        if words.vectors is not None:
            parts.append(words.vectors)
        if words.attributes is not None:
            parts += self.attributes(words.attributes).unbind(1)
        if words.spelling is not None:
            parts.append(self.spelling(self.characters(words.spelling), words.spelled))
        if words.pieces is not None:
            parts.append(words.pieces)
        return parts


class ContextEmbedding(nn.Module):
    """Embeds what depends on a unit's place in its text. `forward(batch)` returns (n_units, width)."""

    width: int


class Input(nn.Module):
    """Joins a unit's word, its context and a transformer's output, and narrows that to `width` if set.

    With `norm`, the result is layer-normalised, so its size does not depend on how many parts were blanked.
    """

    def __init__(
        self,
        words: WordEmbedding,
        context: ContextEmbedding | None,
        *,
        encoded_width: int,
        width: int,
        line_breaks: bool,
        norm: bool = False,
    ) -> None:
        super().__init__()
        joined_width = words.width + (context.width if context else 0) + encoded_width
        if not joined_width:
            raise InputError("the model has no input: turn on vectors, an embedding or a tok2vec")
        self.words = words
        self.context = context
        self.projection = nn.Linear(joined_width, width) if width else nn.Identity()
        self.width = width or joined_width
        self.dropout = 0.0
        self.norm = norm
        if line_breaks:
            self.line_break = nn.Parameter(torch.zeros(self.width))

    def project_words(self, words: Words[Tensor]) -> Tensor:
        """What each word adds to the output, (n_words, width). With no projection, its first columns.

        It depends on the word alone, so prediction caches it.
        """
        x = torch.cat(self.words(words), dim=1)
        if isinstance(self.projection, nn.Linear):
            return F.linear(x, self.projection.weight[:, : x.shape[1]], self.projection.bias)
        return x

    def _dropped(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.dropout, self.training)

    def _from_words(self, words: Words[Tensor], word: Tensor) -> Tensor:
        """As `project_words`, for each unit, with dropout. Each part of a unit's word is blanked on its own.

        word: (n_units,), each unit's row in `words`. Projecting before taking those rows halves the cost.
        """
        parts = [self._dropped(part) for part in self.words(words)]
        rate = self.words.word_dropout
        if not isinstance(self.projection, nn.Linear):
            return torch.cat([drop_rows(take(part, word), rate, self.training) for part in parts], dim=1)
        weights = self.projection.weight[:, : self.words.width].split([part.shape[1] for part in parts], 1)
        projected = torch.cat([F.linear(part, weight) for part, weight in zip(parts, weights, strict=True)])
        rows = word[:, None] + len(parts[0]) * torch.arange(len(parts), device=word.device)
        kept = drop_rows(projected.new_ones(*rows.shape, 1), rate, self.training)[..., 0]
        return F.embedding_bag(rows, projected, mode="sum", per_sample_weights=kept) + self.projection.bias

    def _joined(self, projected: Tensor | None, parts: list[Tensor]) -> Tensor:
        """projected: the words' share of the output, if there are any. parts: the other inputs."""
        if not parts:
            assert projected is not None
            return projected
        rest = self._dropped(torch.cat(parts, dim=1))
        if projected is None:
            return self.projection(rest)
        if isinstance(self.projection, nn.Linear):
            return torch.addmm(projected, rest, self.projection.weight[:, self.words.width :].T)
        return torch.cat([projected, rest], dim=1)

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """Returns (n_units, width)."""
        projected = batch.projected
        if batch.words is not None and batch.word is not None:
            projected = self._from_words(batch.words, batch.word)
        parts = [] if self.context is None else [self.context(batch)]
        if batch.encoded is not None:
            parts.append(batch.encoded)
        x = self._joined(projected, parts)
        if self.norm:
            x = self._dropped(F.layer_norm(x, (self.width,)))
        if batch.line_breaks is not None:
            x = x + batch.line_breaks[:, None] * (_LINE_BREAK_SCALE * self.line_break)
        return x
