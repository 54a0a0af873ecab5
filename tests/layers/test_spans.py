"""The span predictor and the subtrees that it reads, against plain loops."""

import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

from spacy_ner_grammar.layers.spans import SpanScorer
from spacy_ner_grammar.runtime.features.grammar import subtree_edges


def random_forest(draw, n_units, chain):
    """Heads that need not be projective. `chain` is the chance that a unit hangs on the one drawn before."""
    order, heads = draw.permutation(n_units), np.arange(n_units)
    for i in range(1, n_units):
        heads[order[i]] = order[i - 1 if draw.random() < chain else draw.integers(i + 1)]
    return heads


def ancestors(heads, unit):
    yield unit
    while heads[unit] != unit:
        unit = heads[unit]
        yield unit


@pytest.mark.parametrize("chain", [0, 0.7, 1])
def test_a_subtree_runs_from_its_first_word_to_its_last(chain):
    draw = np.random.default_rng(0)
    for n_units in range(1, 40):
        heads, is_punctuation = random_forest(draw, n_units, chain), draw.random(n_units) < 0.3
        words = np.flatnonzero(~is_punctuation)
        for root, (first, last) in enumerate(subtree_edges(heads, is_punctuation)):
            below = [word for word in words if root in ancestors(heads, word)]
            assert first > last if is_punctuation[root] else (first, last) == (min(below), max(below))


@torch.no_grad()
def test_the_logits_equal_a_loop_over_the_spans():
    torch.manual_seed(0)
    scorer = SpanScorer(5, 7, max_width=3, n_classes=4, subtrees=True)
    torch.nn.init.normal_(scorer.lengths)
    x, sequences = torch.randn(7, 5), tiny.sequences([5, 2])
    # One subtree is wider than the band, and one unit is punctuation.
    subtrees = [[0, 0], [0, 4], [2, 2], [2, 4], [1, 0], [5, 6], [6, 6]]
    firsts, inside = sequences.neighbours(-torch.arange(3))
    logits = scorer(x, firsts, torch.tensor(subtrees))
    as_first, as_last, as_within = scorer.parts(x).chunk(3, dim=1)
    for last, back in inside.nonzero().tolist():
        first = last - back
        hidden = as_first[first] + as_last[last] + scorer.lengths[back]
        hidden += as_within[first : last + 1].sum(dim=0) / (back + 1) ** 0.5
        if [first, last] in subtrees:
            hidden += scorer.root(x[subtrees.index([first, last])])
        assert_close(logits[last, back], scorer.output(hidden.relu()))
