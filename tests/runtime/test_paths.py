from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_ner_grammar.runtime.decoding.paths import (
    IGNORED,
    MAX_DISCONTINUOUS,
    decode_entities,
    encode_entities,
)

N_UNITS = 10
LABELS = st.integers(0, 2)
CONTIGUOUS = st.lists(st.integers(0, N_UNITS - 1), min_size=2, max_size=2).map(
    lambda ends: tuple(range(min(ends), max(ends) + 1))
)
ANY_PATH = st.sets(st.integers(0, N_UNITS - 1), min_size=1, max_size=4).map(
    lambda units: tuple(sorted(units))
)


def round_trip(entities, max_width=N_UNITS, max_step=N_UNITS):
    unknown = np.zeros(N_UNITS, dtype=bool)
    types, links = encode_entities(entities, unknown, max_width=max_width, max_step=max_step)
    decoded = decode_entities((types > 0).astype(float), types - 1, links.astype(float), floor=0.5)
    return sorted((path, label) for path, label, _ in decoded)


def has_gap(path):
    return len(path) <= path[-1] - path[0]


@pytest.mark.parametrize("max_step", [1, 4])
@given(st.dictionaries(CONTIGUOUS, LABELS))
def test_contiguous_entities_with_one_label_a_span_come_back_exactly(max_step, entities):
    assert round_trip(entities.items(), max_step=max_step) == sorted(entities.items())


@given(st.lists(st.tuples(ANY_PATH | CONTIGUOUS, LABELS), max_size=4))
def test_discontinuous_entities_come_back_with_extras_only_between_the_same_ends(drawn):
    labels = {(path[0], path[-1]): label for path, label in drawn}
    entities = {(path, labels[path[0], path[-1]]) for path, _ in drawn}
    decoded = round_trip(entities)
    assert set(decoded) >= entities
    assert all(labels[path[0], path[-1]] == label for path, label in decoded)


def test_entities_that_do_not_fit_the_band_are_left_out():
    fit, too_wide, too_far = [((0, 1, 2, 3), 0), ((5, 7), 1)], ((4, 5, 6, 7, 8), 0), ((6, 9), 2)
    assert round_trip([*fit, too_wide, too_far], max_width=4, max_step=2) == fit


@given(st.lists(st.booleans(), min_size=3, max_size=8))
def test_a_cell_over_an_unknown_unit_is_ignored_unless_an_entity_fills_it(unknown):
    types, links = encode_entities([((0, 2), 1)], np.array(unknown), max_width=4, max_step=2)
    for first in range(len(unknown)):
        for last in range(first, min(first + 4, len(unknown))):
            filled, empty = (first, last) == (0, 2), IGNORED if any(unknown[first : last + 1]) else 0
            assert types[last, last - first] == (2 if filled else empty)
            if 1 <= last - first <= 2:
                assert links[first, last - first - 1] == (1 if filled else empty)


def brute_force(types, labels, links, floor):
    for size in range(1, len(types) + 1):
        for path in combinations(range(len(types)), size):
            tail, width = path[-1], path[-1] - path[0]
            if width < types.shape[1] and all(b - a <= links.shape[1] for a, b in pairwise(path)):
                weakest = min([types[tail, width], *(links[a, b - a - 1] for a, b in pairwise(path))])
                if weakest >= floor:
                    yield path, labels[tail, width], weakest


@pytest.mark.parametrize(("max_width", "max_step"), [(1, 1), (7, 1), (3, 4), (5, 2), (5, 4)])
@pytest.mark.parametrize("floor", [0.25, 0.5])
def test_decoding_equals_brute_force_on_random_grids(max_width, max_step, floor):
    # Five units hold at most 11 paths with gaps to one tail, so the bound on those never cuts in.
    rng = np.random.default_rng(0)
    for n_units in [1, 2, 4, 7, 7, 7] * 4:
        # In eighths, so that some cells tie and some equal the floor.
        types, links = (rng.integers(9, size=(n_units, size)) / 8 for size in (max_width, max_step))
        labels = rng.integers(3, size=types.shape)
        decoded = decode_entities(types, labels, links, floor=floor)
        assert sorted(decoded) == sorted(brute_force(types, labels, links, floor))


def test_decoding_an_all_ones_grid_is_bounded_and_keeps_every_contiguous_entity():
    n_units, max_width = 80, 60
    types, links = np.ones((n_units, max_width)), np.ones((n_units, 8))
    most = n_units * (max_width + MAX_DISCONTINUOUS)
    paths = []
    for path, _, _ in decode_entities(types, np.zeros_like(types), links, floor=0.5):
        paths.append(path)
        assert len(paths) <= most
    assert len(set(paths)) == len(paths)
    assert max(Counter(path[-1] for path in paths if has_gap(path)).values()) == MAX_DISCONTINUOUS
    assert sum(not has_gap(path) for path in paths) == sum(min(i + 1, max_width) for i in range(n_units))


def test_the_bound_keeps_the_likeliest_head_and_the_strongest_links():
    types, links = np.zeros((12, 12)), np.full((12, 3), 0.6)
    types[11] = 0.7
    types[11, 9] = 0.9
    links[[2, 5, 7, 10], [2, 1, 2, 0]] = 0.8
    decoded = list(decode_entities(types, np.zeros_like(types), links, floor=0.5))
    assert ((2, 5, 7, 10, 11), 0, 0.8) in decoded
