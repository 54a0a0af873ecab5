"""A table of pretrained words that is saved with the network, and its matches in running text."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Sequences, take
from .embeddings import drop_rows

MAX_WORD_LENGTH = 8
_BASE = 0x100000001B3  # Saved keys depend on it.
_N_RANKS = 24


def prefix_keys(characters: Tensor) -> Tensor:
    """A key for each prefix of characters: (..., length), code points padded with zeros."""
    key, keys = torch.zeros_like(characters[..., 0]), []
    for column in characters.unbind(-1):
        key = torch.where(column != 0, key * _BASE + column, key)
        keys.append(key)
    return torch.stack(keys, dim=-1)


class Lexicon(nn.Module):
    """Fixed vectors, found by the hash of a word's characters."""

    keys: Tensor
    rows: Tensor
    ranks: Tensor
    vectors: Tensor

    def __init__(self, n_words: int, n_vectors: int, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(n_words, dtype=torch.int64))
        self.register_buffer("rows", torch.zeros(n_words, dtype=torch.int32))
        self.register_buffer("ranks", torch.zeros(n_words, dtype=torch.uint8))
        self.register_buffer("vectors", torch.zeros(n_vectors, width, dtype=torch.float16))

    def fill(self, words: Tensor, rows: Tensor, vectors: Tensor) -> None:
        """words: (n_words, length) code points, commonest first. rows: (n_words,), into the vectors."""
        keys, order = prefix_keys(words)[:, -1].sort(stable=True)
        self.keys.copy_(keys)
        self.rows.copy_(rows[order])
        self.ranks.copy_((order + 1).log2().clamp(max=_N_RANKS - 1))
        self.vectors.copy_(vectors / vectors.square().mean().sqrt())

    def find(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """For keys: (...,), their entries and whether they are in the table at all."""
        entries = torch.searchsorted(self.keys, keys.contiguous()).clamp(max=len(self.keys) - 1)
        return entries, self.keys[entries] == keys

    def vector(self, entries: Tensor) -> Tensor:
        return self.vectors[self.rows[entries]].float()

    def forward(self, keys: Tensor) -> Tensor:
        """keys: (...,) to (..., width), zero for unknown words."""
        entries, found = self.find(keys)
        return self.vector(entries) * found[..., None]


class WordMatches(nn.Module):
    """Gives each character the words that begin at it, run through it, and end at it.

    Every match counts, so no segmentation is chosen and none can be wrong.
    """

    def __init__(self, vector_width: int, width: int, *, word_dropout: float) -> None:
        super().__init__()
        self.word_dropout = word_dropout
        self.projection = nn.Linear(vector_width, width)
        self.kinds = nn.Embedding(MAX_WORD_LENGTH * _N_RANKS, width)
        nn.init.normal_(self.kinds.weight, std=0.1)
        self.weight = nn.Linear(width, 1)
        self.width = 3 * width

    def forward(self, characters: Tensor, sequences: Sequences, lexicon: Lexicon) -> Tensor:
        """characters: (n_units,) code points, to (n_units, self.width)."""
        offsets = torch.arange(MAX_WORD_LENGTH, device=characters.device)
        rows, inside = sequences.neighbours(offsets)
        entries, found = lexicon.find(prefix_keys(characters[rows]))
        first, last = (found & inside & (offsets > 0)).nonzero(as_tuple=True)
        entries = entries[first, last]
        words = self.projection(drop_rows(lexicon.vector(entries), self.word_dropout, self.training))
        words = words + self.kinds(last * _N_RANKS + lexicon.ranks[entries])
        weights = F.softplus(self.weight(words))
        match, offset = (offsets <= last[:, None]).nonzero(as_tuple=True)
        role = (offset > 0).long() + (offset == last[match])
        weighted = take(torch.cat([words * weights, weights], dim=1), match)
        sums = weighted.new_zeros(3 * len(characters), weighted.shape[1])
        sums = sums.index_add(0, 3 * (first[match] + offset) + role, weighted).unflatten(0, (-1, 3))
        return (sums[..., :-1] / (0.5 + sums[..., -1:].sum(dim=1, keepdim=True))).flatten(1)
