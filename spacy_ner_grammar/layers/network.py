"""The middle stage: a network takes tensors and returns tensors. It is an input, an encoder and a head."""

from torch import Tensor, nn

from ..runtime.arrays import Batch, Scores, Targets
from .embeddings import Input
from .encoders import Encoder
from .sequences import Sequences


class Head(nn.Module):
    """Scores the units from x: (n_units, width), whichever encoder that came from."""

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        """What the decoder needs to find the entities."""
        raise NotImplementedError

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        """The loss, summed over the batch."""
        raise NotImplementedError


class Network(nn.Module):
    """An input, an encoder and a head, in that order. With no encoder, the head reads the input itself."""

    def __init__(self, input: Input, encoder: Encoder | None, head: Head) -> None:
        super().__init__()
        self.input = input
        self.encoder = encoder
        self.head = head

    def encode(self, batch: Batch[Tensor]) -> tuple[Tensor, Sequences]:
        """What the head reads: a vector for each unit, (n_units, width), and the layout of the sequences."""
        sequences = Sequences(batch.mask, batch.slots)
        x = self.input(batch)
        return (x if self.encoder is None else self.encoder(x, sequences)), sequences

    def forward(self, batch: Batch[Tensor]) -> Scores[Tensor]:
        """The head's scores for the batch."""
        x, sequences = self.encode(batch)
        return self.head(x, batch, sequences)

    def loss(self, batch: Batch[Tensor], targets: Targets[Tensor]) -> Tensor:
        """The head's loss, summed over the batch."""
        x, sequences = self.encode(batch)
        return self.head.loss(x, batch, sequences, targets)
