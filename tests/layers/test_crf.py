"""The CRF against enumeration of every tag sequence, and against pytorch-crf."""

import re
from collections import Counter
from functools import cache
from itertools import accumulate, pairwise, product

import numpy as np
import pytest
import tiny
import torch
import torchcrf
from torch.testing import assert_close

from spacy_ner_grammar.layers.crf import ConstrainedCRF
from spacy_ner_grammar.runtime.decoding.crf import TagScheme, Transitions

# Each scheme's tags in order, and the form of one entity, stated apart from TagScheme's own tables.
TAGS = {
    "BIO": ["O", "B0", "I0", "B1", "I1"],
    "BIOS": ["O", "S0", "B0", "I0", "S1", "B1", "I1"],
    "BMESO": ["O", "S0", "B0", "M0", "E0", "S1", "B1", "M1", "E1"],
}
ENTITY = {"BIO": r"B(\d)(?:I\1)*", "BIOS": r"S\d|B(\d)(?:I\1)+", "BMESO": r"S\d|B(\d)(?:M\1)*E\1"}
LENGTHS = [3, 1, 4, 2]
N_UNITS = sum(LENGTHS)
BOUNDS = list(pairwise(accumulate(LENGTHS, initial=0)))

pytestmark = pytest.mark.parametrize("name", TAGS)


def listed(found):
    """The decoder's entities as (start, stop, label, probability)."""
    return list(zip(*(column.tolist() for column in found), strict=True))


def best_entities(crf, emissions, lengths):
    return listed(crf.decoder().best_entities(emissions, lengths))


def read(name, tags):
    """The entities in a tag sequence, or None if it is illegal."""
    text = "".join(TAGS[name][tag].ljust(2) for tag in tags)
    if re.sub(ENTITY[name], "", text).strip("O "):
        return None
    return {(m.start() // 2, m.end() // 2, int(m[0][1])) for m in re.finditer(ENTITY[name], text)}


@cache
def legal_sequences(name, length):
    readings = {tags: read(name, tags) for tags in product(range(len(TAGS[name])), repeat=length)}
    legal = {tags: entities for tags, entities in readings.items() if entities is not None}
    return torch.tensor(list(legal)), list(legal.values())


def enumerate_scores(name, crf, emissions, offset):
    """The score of every legal sequence, and its entities moved by `offset`."""
    tags, readings = legal_sequences(name, len(emissions))
    scores = (
        emissions[torch.arange(len(emissions)), tags].sum(dim=1)
        + crf.transitions[tags[:, :-1], tags[:, 1:]].sum(dim=1)
        + crf.start_transitions[tags[:, 0]]
        + crf.end_transitions[tags[:, -1]]
    )
    return scores, [{(a + offset, b + offset, label) for a, b, label in found} for found in readings]


def agreeing(readings, gold, free, first, last):
    """Which readings hold the gold entities, and others only on free units."""
    gold = {entity for entity in gold if first <= entity[0] < last}
    return torch.tensor(
        [gold <= found and all(free[a:b].all() for a, b, _ in found - gold) for found in readings]
    )


def random_crf(name, library=False):
    crf = ConstrainedCRF(TagScheme(name, 2), library=library).double()
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    return crf


def random_emissions(crf, n_units=N_UNITS):
    return (2 * torch.randn(n_units, crf.num_tags, dtype=torch.float64)).requires_grad_()


def assert_same_loss_and_gradients(loss, inputs, expected, expected_inputs):
    assert_close(loss, expected)
    # The factor shows that the incoming gradient is used.
    assert_close(torch.autograd.grad(3 * loss, inputs), torch.autograd.grad(3 * expected, expected_inputs))


ANNOTATIONS = {
    "full": ([(0, 2, 1), (2, 3, 1), (3, 4, 0), (4, 7, 0)], []),
    "no entities": ([], []),
    "partial": ([(0, 1, 0), (5, 7, 1)], [1, 2, 4, 7, 8]),
    "free but for the entities": ([(1, 3, 0), (4, 5, 1)], range(N_UNITS)),
    "nothing known": ([], range(N_UNITS)),
}


@pytest.mark.parametrize("library", [False, True], ids=["ours", "pytorch-crf's"])
@pytest.mark.parametrize("annotation", ANNOTATIONS)
def test_the_loss_and_its_gradients_equal_enumeration(name, annotation, library):
    crf = random_crf(name, library)
    emissions = random_emissions(crf)
    gold, free_units = ANNOTATIONS[annotation]
    free = np.isin(np.arange(N_UNITS), free_units)
    expected = 0
    for first, last in BOUNDS:
        scores, readings = enumerate_scores(name, crf, emissions[first:last], first)
        expected += scores.logsumexp(0) - scores[agreeing(readings, gold, free, first, last)].logsumexp(0)
    loss = crf.loss(emissions, torch.tensor(LENGTHS), torch.from_numpy(crf.scheme.allowed(free, gold)))
    inputs = [emissions, *crf.parameters()]
    assert_same_loss_and_gradients(loss, inputs, expected, inputs)


@pytest.mark.parametrize("annotation", ["nothing known", "partial", "free but for the entities"])
def test_the_best_entities_and_their_probabilities_equal_enumeration(name, annotation):
    gold, free_units = ANNOTATIONS[annotation]
    free = np.isin(np.arange(N_UNITS), free_units)
    for _ in range(10):
        crf = random_crf(name).requires_grad_(False)
        emissions = random_emissions(crf).detach()
        expected = {}
        for first, last in BOUNDS:
            scores, readings = enumerate_scores(name, crf, emissions[first:last], first)
            scores[~agreeing(readings, gold, free, first, last)] = -torch.inf
            for entity in readings[scores.argmax()]:
                expected[entity] = scores.softmax(0)[[entity in found for found in readings]].sum().item()
        allowed = crf.scheme.allowed(free, gold)
        found = best_entities(crf, np.where(allowed, emissions.numpy(), -np.inf), np.array(LENGTHS))
        assert {entity[:3]: entity[3] for entity in found} == pytest.approx(expected)


@pytest.mark.parametrize("floor", [1e-9, 0.05])
def test_the_likely_entities_equal_enumeration(name, floor):
    for _ in range(10):
        crf = random_crf(name).requires_grad_(False)
        emissions, expected = random_emissions(crf).detach(), Counter()
        for first, last in BOUNDS:
            scores, readings = enumerate_scores(name, crf, emissions[first:last], first)
            for probability, found in zip(scores.softmax(0).tolist(), readings, strict=True):
                expected.update(dict.fromkeys(found, probability))
        found = listed(crf.decoder().likely_entities(emissions.numpy(), np.array(LENGTHS), floor))
        assert sorted(entity[:3] for entity in found) == sorted(e for e in expected if expected[e] >= floor)
        assert [entity[3] for entity in found] == pytest.approx([expected[entity[:3]] for entity in found])


def test_decoding_only_the_unsure_stretches_changes_no_entity_and_no_probability(name):
    lengths, n_skipped = np.random.default_rng(0).integers(1, 30, size=60), 0
    for lead in range(0, 36, 3):
        decoder = random_crf(name).decoder()
        emissions = 2 * torch.randn(lengths.sum(), len(TAGS[name])).numpy()
        emissions[:, 0] += lead * (torch.rand(lengths.sum()) < 0.8).numpy()
        whole = decoder.lattice(emissions, lengths)
        for found, expected in [
            (decoder.best_entities(emissions, lengths), decoder._best(whole)),
            (decoder.likely_entities(emissions, lengths, 0.02), decoder._likely(whole, 0.02)),
        ]:
            found, expected = ({e[:3]: e[3] for e in listed(side)} for side in (found, expected))
            assert expected and found == pytest.approx(expected, abs=1e-5)
        n_skipped += lengths.sum() - sum(len(units) for units, _ in decoder._stretches(emissions, lengths, 0))
    assert n_skipped > lengths.sum()


@pytest.mark.parametrize("lead", [0, 6, 14])
def test_the_marginals_lead_to_the_tags_that_viterbi_finds(name, lead):
    """`lead` is how far outside is ahead at most units, so that sure ones cut the sequences into runs."""
    torch.manual_seed(0)
    crf, draw = ConstrainedCRF(TagScheme(name, 2)), np.random.default_rng(0)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    lengths = draw.integers(1, 30, size=200)
    emissions = draw.normal(size=(lengths.sum(), crf.scheme.n_tags))
    emissions[:, 0] += lead * (draw.random(lengths.sum()) < 0.6)
    lattice = crf.decoder().lattice(emissions, lengths)
    assert (lattice.marginals().argmax(axis=1) != lattice.best_tags()).any()
    assert lattice.best_tags_with_marginals().tolist() == lattice.best_tags().tolist()


def test_the_method_that_pytorch_crf_decodes_with_gives_legal_tags(name):
    crf, mask = random_crf(name), tiny.sequences([4, 2]).mask
    emissions = 50.0 * torch.eye(crf.num_tags)[-1].expand(2, 4, -1)
    assert any(read(name, tags) is None for tags in torchcrf.CRF.decode(crf, emissions.double(), mask))
    found = crf.decode(emissions, mask)
    assert list(map(len, found)) == [4, 2] and all(read(name, tags) for tags in found)


def test_emissions_that_favour_outside_give_no_entities(name):
    crf = random_crf(name)
    emissions = np.zeros((N_UNITS, crf.num_tags))
    emissions[:, 0] = 20
    assert best_entities(crf, emissions, np.array(LENGTHS)) == []


def test_it_equals_pytorch_crf_where_no_constraint_binds(name):
    crf = random_crf(name)
    # Make illegal moves too costly to matter, so that the unconstrained model avoids them by itself.
    with torch.no_grad():
        crf.transitions[~crf.scheme.can_follow] = -1e3
        crf.start_transitions[~crf.scheme.can_start] = -1e3
        crf.end_transitions[~crf.scheme.can_end] = -1e3
    plain = torchcrf.CRF(crf.num_tags, batch_first=True).double()
    plain.load_state_dict(crf.state_dict())
    sequences = tiny.sequences([7, 30, 1, 12])
    emissions = random_emissions(crf, 50)
    gold = [(0, 3, 0), (3, 4, 0), (10, 18, 1), (35, 37, 0), (37, 38, 1)]
    allowed = torch.from_numpy(crf.scheme.allowed(np.zeros(50, dtype=bool), gold))
    padded = sequences.pad(emissions)
    assert_same_loss_and_gradients(
        crf.loss(emissions, sequences.lengths, allowed),
        [emissions, *crf.parameters()],
        -plain(padded, sequences.pad(allowed.long().argmax(dim=1)), sequences.mask),
        [emissions, *plain.parameters()],
    )
    tags = crf.decoder().lattice(emissions.detach().numpy(), sequences.lengths.numpy()).best_tags()
    assert tags.tolist() == [tag for best in plain.decode(padded, sequences.mask) for tag in best]


def extreme_emissions(name, scale, n_units):
    """Noise, then each tag in turn favoured at every unit, including those that cannot stand there."""
    n_tags = len(TAGS[name])
    yield scale * torch.randn(n_units, n_tags)
    yield from (scale * row.repeat(n_units, 1) for row in torch.eye(n_tags))


@pytest.mark.parametrize("scale", [1e2, 1e6, 1e30])
def test_extreme_scores_never_give_an_illegal_sequence_or_an_impossible_probability(name, scale):
    crf, lengths = random_crf(name).float(), np.array([1, 40, 2, 7])
    with torch.no_grad():
        crf.transitions[~crf.scheme.can_follow] = scale
        crf.start_transitions[~crf.scheme.can_start] = scale
        crf.end_transitions[~crf.scheme.can_end] = scale
    for emissions in extreme_emissions(name, scale, 50):
        tags = crf.decoder().lattice(emissions.numpy(), lengths).best_tags()
        assert all(read(name, part) is not None for part in np.split(tags, lengths.cumsum()[:-1]))
        assert all(0 <= entity[3] <= 1 + 1e-9 for entity in best_entities(crf, emissions.numpy(), lengths))


def test_extreme_emissions_give_a_finite_loss_and_bounded_gradients(name):
    crf = random_crf(name).float()
    allowed = torch.from_numpy(crf.scheme.allowed(np.arange(200) % 3 == 0, [(5, 60, 0), (60, 61, 1)]))
    for emissions in extreme_emissions(name, 1e4, 200):
        loss = crf.loss(emissions.requires_grad_(), torch.tensor([200]), allowed)
        loss.backward()
        assert 0 <= loss < torch.inf
        assert emissions.grad.abs().max() <= 1 + 1e-6


@pytest.mark.parametrize("library", [False, True], ids=["ours", "pytorch-crf's"])
def test_a_window_that_starts_inside_an_entity_leaves_only_that_part_free(name, library):
    crf, lengths = random_crf(name, library), torch.tensor([5])
    emissions = random_emissions(crf, 5)
    cut = crf.scheme.allowed(np.zeros(7, dtype=bool), [(0, 4, 0), (5, 6, 1)])[2:]
    freed = crf.scheme.allowed(np.arange(5) < 2, [(3, 4, 1)])
    assert_close(*(crf.loss(emissions, lengths, torch.from_numpy(allowed)) for allowed in (cut, freed)))


def test_a_window_that_ends_inside_an_entity_frees_it_only_if_its_tags_cannot_end_a_sequence(name):
    crf, lengths = random_crf(name), torch.tensor([5])
    emissions = random_emissions(crf, 5)
    cut = crf.scheme.allowed(np.zeros(7, dtype=bool), [(1, 2, 1), (3, 7, 0)])[:5]
    if name == "BMESO":
        expected = crf.scheme.allowed(np.arange(5) >= 3, [(1, 2, 1)])
    else:
        expected = crf.scheme.allowed(np.zeros(5, dtype=bool), [(1, 2, 1), (3, 5, 0)])
    assert_close(*(crf.loss(emissions, lengths, torch.from_numpy(allowed)) for allowed in (cut, expected)))


@pytest.mark.parametrize("spread", [0.1, 3.0, 30.0])
def test_viterbis_step_equals_trying_every_pair_of_tags(name, spread):
    draw, scheme = np.random.default_rng(0), TagScheme(name, 40)
    transitions = Transitions(scheme, draw.normal(size=(scheme.n_tags, scheme.n_tags)))
    best = spread * draw.normal(size=(30, scheme.n_tags))
    # From no tag forbidden to all of them.
    best[draw.random(best.shape) < np.linspace(0, 1, 30)[:, None] ** 0.1] = -np.inf
    expected = (best[:, :, None] + transitions.scores).max(axis=1)
    assert np.array_equal(transitions.best_arrivals(best), expected)
