"""BEM-NER's convolutional attention."""

import torch
from torch import Tensor, nn

from ..errors import InputError
from .sequences import Sequences, take


class WindowAttention(nn.Module):
    """Weighs a unit's neighbours by attention, maps each by its position in the window, and sums them."""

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
        weights = scores.masked_fill(~inside[..., None], -torch.inf).softmax(dim=1)
        return self.positions((weights * take(x, rows)).flatten(1))
