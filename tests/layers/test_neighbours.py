import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.layers.neighbours import NeighbourLoss


def test_each_half_guesses_the_word_that_it_has_not_read():
    torch.manual_seed(0)
    layer, hidden = NeighbourLoss(7), torch.randn(5, 7)
    edge = 2048
    following, preceding = torch.tensor([11, 2047, edge, 1, edge]), torch.tensor([edge, 10, 11, edge, 13])
    ahead = F.cross_entropy(layer.heads[0](hidden[:, :3]), following, reduction="sum")
    back = F.cross_entropy(layer.heads[1](hidden[:, 3:]), preceding, reduction="sum")
    keys = torch.tensor([10, 11, -1, 13, 2049])
    assert_close(layer(hidden, keys, tiny.sequences([3, 2])), ahead + back)
