import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ner_grammar.runtime.cascading import choose_excerpts, find_disputes, join_opinions
from spacy_ner_grammar.runtime.entities import Entity

DOC = Doc(spacy.vocab.Vocab(), ["a"] * 30)


def entity(first, last, label="X"):
    """By tokens, each of which is one letter and a space."""
    return Entity(((2 * first, 2 * last + 1),), label)


spans = st.builds(lambda first, more: (first, min(first + more, 29)), st.integers(0, 29), st.integers(0, 3))


@given(st.dictionaries(spans, st.floats(0.02, 1), max_size=8), st.integers(0, 4), st.floats(0.001, 0.1))
def test_the_excerpts_are_exactly_the_tokens_around_doubtful_groups(candidates, context, threshold):
    groups = []
    for (first, last), p in candidates.items():
        tokens, doubt = set(range(first, last + 1)), p * (1 - p)
        for other in [group for group in groups if group[0] & tokens]:
            groups.remove(other)
            tokens, doubt = tokens | other[0], doubt + other[1]
        groups.append((tokens, doubt))
    expected = set()
    for tokens, doubt in groups:
        around = {i for i in range(30) if min(tokens) - context <= i <= max(tokens) + context}
        expected |= around if doubt / len(around) >= threshold else set()
    disputes = find_disputes(DOC, {entity(*span): p for span, p in candidates.items()}, context)
    assert [token.i for excerpt in choose_excerpts(DOC, disputes, threshold) for token in excerpt] == sorted(
        expected
    )


def test_the_second_stage_has_its_say_only_where_it_had_context():
    first = {entity(0, 0): 0.5, entity(12, 12): 0.6, entity(15, 15): 0.5, entity(25, 25): 0.9}
    escalated = [
        (DOC[0:4], {entity(0, 0): 1.0, entity(3, 3): 1.0}),
        (DOC[11:20], {entity(0, 1): 1.0, entity(4, 4, "Y"): 0.8}),
    ]
    assert join_opinions(first, escalated, margin=2, weight=0.75) == pytest.approx(
        first | {entity(0, 0): 0.875, entity(15, 15): 0.125, entity(15, 15, "Y"): 0.6}
    )
