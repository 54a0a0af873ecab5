"""NorG's graph layers."""

import pytest
import torch
from torch.testing import assert_close

from spacy_ner_grammar.models.norg import GRAPHS, TreeLayer

# Unit 1 is the root; 0, 3 and 4 are leaves.
HEADS = torch.tensor([1, 1, 1, 2, 2])
ARCS = {(1, 0), (1, 2), (2, 3), (2, 4)}


def build(kind, directions=("down", "up"), width=8):
    return TreeLayer(kind, 6, width, n_heads=2, label_width=3, directions=directions)


def changed_rows(before, after):
    return set((~torch.isclose(before, after, atol=1e-6)).any(dim=1).nonzero().flatten().tolist())


@pytest.fixture
def x():
    return torch.randn(5, 6)


@pytest.fixture
def labels():
    return torch.randn(5, 3)


@pytest.mark.parametrize("direction", ["down", "up"])
@pytest.mark.parametrize("kind", GRAPHS)
def test_a_unit_reaches_itself_and_exactly_its_neighbours_in_that_direction(kind, direction, x, labels):
    layer = build(kind, (direction,))
    before = layer(x, HEADS, labels)
    reached = {
        (source, target)
        for source, bump in enumerate(torch.eye(5))
        for target in changed_rows(before, layer(x + bump[:, None], HEADS, labels))
    }
    arcs = ARCS if direction == "down" else {(dependent, head) for head, dependent in ARCS}
    assert reached == arcs | {(unit, unit) for unit in range(5)}


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("heads", [[1, 1, 1, 2, 1], [1, 2, 2, 2, 2]], ids=["moved", "reversed"])
def test_changing_one_arc_changes_the_output(kind, heads, x, labels):
    layer = build(kind)
    assert changed_rows(layer(x, HEADS, labels), layer(x, torch.tensor(heads), labels))


@pytest.mark.parametrize("kind", GRAPHS)
def test_both_directions_are_each_direction_side_by_side(kind, x, labels):
    both, parts = build(kind), []
    for direction in "down", "up":
        single = build(kind, (direction,))
        assert not single.load_state_dict(both.state_dict(), strict=False).missing_keys
        parts.append(single(x, HEADS, labels))
    assert both.width == 16
    assert_close(both(x, HEADS, labels), torch.cat(parts, dim=1))


@pytest.mark.parametrize(
    ("direction", "dependent", "receiver"),
    [("down", 3, 3), ("up", 3, 2), ("up", 1, 1)],
    ids=["down", "up", "root"],
)
def test_attention_reads_an_arcs_label_at_the_unit_that_the_arc_reaches(
    direction, dependent, receiver, x, labels
):
    layer, other = build("attention", (direction,)), labels.clone()
    other[dependent] = torch.randn(3)
    assert changed_rows(layer(x, HEADS, labels), layer(x, HEADS, other)) == {receiver}


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("n_units", [1, 2, 9, 200])
def test_attention_and_its_gradients_equal_torch_geometrics(n_units, scale):
    from torch_geometric.nn import GATConv

    layer = build("attention").double()
    for parameter in layer.parameters():
        parameter.data.normal_()
    x, labels = scale * torch.randn(n_units, 6).double(), torch.randn(n_units, 3).double()
    rows = torch.arange(n_units)
    heads = torch.where(torch.rand(n_units) < 0.2, rows, torch.randint(n_units, (n_units,)))
    attached = heads != rows
    # Every unit has a loop, and a root's carries its own label.
    edges = torch.cat([torch.stack([heads, rows])[:, attached], rows.expand(2, -1)], dim=1)
    edge_labels = torch.cat([labels[attached], torch.where(attached[:, None], layer.loop_label, labels)])
    theirs = GATConv(6, 4, 2, edge_dim=3, add_self_loops=False).double()
    parts = [
        torch.func.functional_call(theirs, dict(ours.named_parameters()), (x, way, edge_labels), strict=True)
        for ours, way in zip(layer.layers.values(), (edges, edges.flip(0)), strict=True)
    ]
    found, expected = layer(x, heads, labels), torch.nn.functional.elu(torch.cat(parts, dim=1))
    assert_close(found, expected)
    weights, incoming = list(layer.parameters()), torch.randn_like(found)
    assert_close(*(torch.autograd.grad(output, weights, incoming) for output in (found, expected)))


@pytest.mark.parametrize("kind", ["gcn", "chebyshev"])
def test_the_other_kinds_ignore_labels(kind, x, labels):
    layer = build(kind)
    assert_close(layer(x, HEADS, labels), layer(x, HEADS, -labels))


@pytest.mark.parametrize("kind", GRAPHS)
def test_units_with_no_arcs_at_all_are_read_one_by_one(kind, x, labels):
    layer = build(kind)
    assert_close(layer(x, torch.arange(5), labels)[:1], layer(x[:1], torch.arange(1), labels[:1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "sage"}, "graph is 'sage'"),
        ({"kind": "attention", "width": 7}, "graph_width is 7"),
        ({"kind": "gcn", "directions": ()}, "directions is empty"),
        ({"kind": "gcn", "directions": ("left",)}, "direction is 'left'"),
    ],
)
def test_a_bad_setting_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        build(**arguments)
