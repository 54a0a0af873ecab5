"""The first part of every network: all that is known of a unit, as one vector."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..runtime.arrays import Batch, Words
from .embeddings import GrammarEmbedding, MatchEmbedding, WordEmbedding, drop_rows
from .sequences import take

# Few units follow a line break, so its vector takes larger steps than the other weights.
_LINE_BREAK_SCALE = 4.0


class Input(nn.Module):
    """Joins a unit's word, its context and a transformer's output, and narrows that to `width` if set."""

    def __init__(
        self,
        words: WordEmbedding,
        context: GrammarEmbedding | MatchEmbedding | None,
        *,
        encoded_width: int,
        width: int,
        line_breaks: bool,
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
        if line_breaks:
            self.line_break = nn.Parameter(torch.zeros(self.width))

    def project_words(self, words: Words[Tensor]) -> Tensor:
        """What each word adds to the output, or with no projection, the start of the output."""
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
        """(n_units, self.width)."""
        projected = batch.projected
        if batch.words is not None and batch.word is not None:
            projected = self._from_words(batch.words, batch.word)
        parts = [] if self.context is None else [self.context(batch)]
        if batch.encoded is not None:
            parts.append(batch.encoded)
        x = self._joined(projected, parts)
        if batch.line_breaks is not None:
            x = x + batch.line_breaks[:, None] * (_LINE_BREAK_SCALE * self.line_break)
        return x
