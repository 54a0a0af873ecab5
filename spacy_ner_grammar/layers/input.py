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

    def _word_parts(self, batch: Batch[Tensor]) -> list[Tensor]:
        if batch.words is None or batch.word is None:
            return []
        parts = [take(part, batch.word) for part in self.words(batch.words)]
        return [drop_rows(part, self.words.word_dropout, self.training) for part in parts]

    def _after_projected(self, projected: Tensor, parts: list[Tensor]) -> Tensor:
        if not parts:
            return projected
        if isinstance(self.projection, nn.Linear):
            rest = torch.cat(parts, dim=1)
            return torch.addmm(projected, rest, self.projection.weight[:, self.words.width :].T)
        return torch.cat([projected, *parts], dim=1)

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """(n_units, self.width)."""
        parts = self._word_parts(batch)
        if self.context is not None:
            parts.append(self.context(batch))
        if batch.encoded is not None:
            parts.append(batch.encoded)
        if batch.projected is None:
            x = self.projection(F.dropout(torch.cat(parts, dim=1), self.dropout, self.training))
        else:
            x = self._after_projected(batch.projected, parts)
        if batch.line_breaks is not None:
            x = x + batch.line_breaks[:, None] * (_LINE_BREAK_SCALE * self.line_break)
        return x
