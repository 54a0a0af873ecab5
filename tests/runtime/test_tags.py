import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ner_grammar.runtime.decoding.crf import SCHEMES, TagScheme

N_LABELS = 3


@st.composite
def flat_entities(draw):
    """A length, and entities that do not overlap but may touch."""
    run = st.tuples(st.integers(1, 4), st.none() | st.integers(0, N_LABELS - 1))
    length, entities = 0, []
    for size, label in draw(st.lists(run, min_size=1, max_size=8)):
        if label is not None:
            entities.append((length, length + size, label))
        length += size
    return length, draw(st.permutations(entities))


@pytest.mark.parametrize("name", SCHEMES)
@given(flat_entities())
def test_any_flat_entities_become_one_legal_sequence_and_come_back(name, case):
    length, entities = case
    scheme = TagScheme(name, N_LABELS)
    allowed = scheme.allowed(np.zeros(length, dtype=bool), entities)
    assert allowed.sum(axis=1).tolist() == [1] * length
    tags = allowed.argmax(axis=1)
    assert scheme.can_start[tags[0]] and scheme.can_end[tags[-1]]
    assert scheme.can_follow[tags[:-1], tags[1:]].all()
    assert list(zip(*scheme.entities(tags), strict=True)) == sorted(entities)


@pytest.mark.parametrize("name", SCHEMES)
def test_a_new_label_leaves_the_old_tags_in_place(name):
    free, entities = np.zeros(5, dtype=bool), [(0, 1, 1), (1, 4, 0)]
    before, after = (TagScheme(name, n).allowed(free, entities).argmax(axis=1) for n in (2, 3))
    assert before.tolist() == after.tolist()


def test_an_unknown_scheme_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"'IOB1'.*'BIO', 'BIOS', 'BMESO'"):
        TagScheme("IOB1", 2)
