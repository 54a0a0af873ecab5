"""Layers that turn a unit's features into vectors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..runtime.arrays import Batch, Words
from ..runtime.features.hashing import N_DEPENDENCY_ROWS, N_LETTER_ROWS
from ..runtime.features.lexicon import MAX_WORD_LENGTH, N_RANKS
from .sequences import take

N_PARTS_OF_SPEECH = 21
_LETTER_WIDTH = 24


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
    """A word's pretrained vectors, hashed attributes and spelling. A width of 0 leaves that part out.

    With `pretrained_letters`, the spelling comes as vectors, and not as rows of a learned table.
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


class GrammarEmbedding(nn.Module):
    """A unit's lemma stamp, part of speech and dependency label. A width of 0 leaves that part out."""

    def __init__(self, *, lemma_stamp: bool, pos_width: int, dep_width: int, dropout: float) -> None:
        super().__init__()
        self.lemma_stamp = lemma_stamp
        self.dropout = dropout
        self.width = lemma_stamp + pos_width + dep_width
        self.pos = nn.Linear(N_PARTS_OF_SPEECH, pos_width) if pos_width else None
        self.dep = HashEmbedding(N_DEPENDENCY_ROWS, dep_width) if dep_width else None

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """(n_units, self.width)."""
        parts = []
        if batch.lemma_stamp is not None and self.lemma_stamp:
            parts.append(batch.lemma_stamp[:, None].float())
        if batch.pos is not None and self.pos is not None:
            parts.append(take(F.elu(self.pos.weight.T + self.pos.bias), batch.pos))
        if self.dep is not None:
            parts.append(self.dep(batch.dep))
        # An upstream model is surer on its own training text than on new text: learn to do without it.
        return drop_rows(torch.cat(parts, dim=1), self.dropout, self.training)


class MatchEmbedding(nn.Module):
    """Gives each character the words that begin at it, run through it, and end at it.

    Every match counts, so no segmentation is chosen and none can be wrong.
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
        """(n_units, self.width)."""
        assert batch.match_vectors is not None and batch.match_places is not None
        words = self.projection(drop_rows(batch.match_vectors, self.word_dropout, self.training))
        words = words + self.kinds(batch.match_kinds)
        weights = F.softplus(self.weight(words))
        match, place = batch.match_places.unbind(1)
        weighted = take(torch.cat([words * weights, weights], dim=1), match)
        sums = weighted.new_zeros(3 * batch.slots.shape[0], weighted.shape[1])
        sums = sums.index_add(0, place, weighted).unflatten(0, (-1, 3))
        return (sums[..., :-1] / (0.5 + sums[..., -1:].sum(dim=1, keepdim=True))).flatten(1)
