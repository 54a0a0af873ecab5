import numpy as np
import pytest

from spacy_ner_grammar.runtime.decoding.crf import SCHEMES, TagScheme, Transitions


@pytest.mark.parametrize("name", SCHEMES)
def test_with_many_labels_a_step_equals_the_sum_over_all_pairs_of_tags(name):
    scheme, draw = TagScheme(name, 70), np.random.default_rng(0)
    scores = draw.normal(size=(scheme.n_tags, scheme.n_tags))
    transitions, weights = Transitions(scheme, scores), np.exp(scores) * scheme.can_follow
    rows = draw.random((6, scheme.n_tags))
    rows[::2, 1:] = 0  # Units that can only be outside.
    np.testing.assert_allclose(transitions.forwards(rows), rows @ weights)
    np.testing.assert_allclose(transitions.backwards(rows), rows @ weights.T)
