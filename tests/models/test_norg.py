"""NorG's input and graph layers, against plain loops and against torch-geometric."""

from unittest.mock import patch

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
import torchcrf
from spacy.parts_of_speech import IDS as PARTS_OF_SPEECH
from torch.testing import assert_close

from spacy_ner_grammar.deployment.assembly import export_pipeline
from spacy_ner_grammar.models.norg import GRAPHS, TreeLayer
from spacy_ner_grammar.training.config import shipped_config

# Unit 1 is the root; 0, 3 and 4 are leaves.
HEADS = torch.tensor([1, 1, 1, 2, 2])
ARCS = {(1, 0), (1, 2), (2, 3), (2, 4)}


def build(kind, directions=("down", "up"), width=8, library=False):
    return TreeLayer(kind, 6, width, n_heads=2, label_width=3, directions=directions, library=library)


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


def attention_by_loop(layer, x, edges):
    """Equation 8, for edges of (source, target, label). Each head has its own softmax over a unit's edges."""
    weights = dict(layer.named_parameters())
    for unit in range(len(x)):
        outputs = []
        for head in range(2):
            w, w_label = (weights[f"{name}.weight"].chunk(2)[head] for name in ("lin", "lin_edge"))
            a = torch.cat([weights[f"att_{name}"][0, head] for name in ("src", "dst", "edge")])
            arriving = [(w @ x[source], w_label @ label) for source, target, label in edges if target == unit]
            scores = [
                F.leaky_relu(a @ torch.cat([value, w @ x[unit], label]), 0.2) for value, label in arriving
            ]
            outputs.append(torch.stack(scores).softmax(0) @ torch.stack([value for value, _ in arriving]))
        yield torch.cat(outputs) + weights["bias"]


@pytest.mark.parametrize("library", [False, True], ids=["ours", "torch-geometric's"])
def test_attention_equals_a_plain_loop(library, x, labels):
    layer = build("attention", library=library)
    for parameter in layer.parameters():
        parameter.data.normal_(std=0.5)
    # Every unit has a loop, and the root's carries its own label.
    loops = [(unit, unit, labels[unit] if unit == 1 else layer.loop_label) for unit in range(5)]
    arcs = {
        "down": [(head, dependent, labels[dependent]) for head, dependent in ARCS],
        "up": [(dependent, head, labels[dependent]) for head, dependent in ARCS],
    }
    parts = [torch.stack([*attention_by_loop(layer.layers[way], x, arcs[way] + loops)]) for way in arcs]
    assert_close(layer(x, HEADS, labels), F.elu(torch.cat(parts, dim=1)))


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("n_units", [1, 2, 9, 200])
def test_attention_and_its_gradients_equal_torch_geometrics(n_units, scale):
    ours, theirs = (build("attention", library=library).double() for library in (False, True))
    for parameter in ours.parameters():
        parameter.data.normal_()
    theirs.load_state_dict(ours.state_dict())
    x, labels = scale * torch.randn(n_units, 6).double(), torch.randn(n_units, 3).double()
    heads = torch.where(torch.rand(n_units) < 0.2, torch.arange(n_units), torch.randint(n_units, (n_units,)))
    incoming, results = torch.randn(n_units, 16).double(), []
    for layer in ours, theirs:
        output = layer(x, heads, labels)
        output.backward(incoming)
        results.append((output, {name: parameter.grad for name, parameter in layer.named_parameters()}))
    assert_close(*results)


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


# The `paper` config


@pytest.fixture
def paper():
    """A pipeline with the config's model, narrowed, and with random weights."""
    model = shipped_config("norg", "paper")["components"]["norg"]["model"]
    narrow = {"pos_width": 4, "hidden_width": 16, "graph_width": 16, "hidden_dropout": 0.0}
    nlp = tiny.untrained("norg", model | narrow, vectors=True, version=1)
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    return nlp


def test_a_token_is_its_vector_its_lemma_stamp_and_its_part_of_speech(paper):
    """Equations 1 and 2."""
    layer, found = paper.get_pipe("norg").model.shim.network.input, []
    layer.register_forward_hook(lambda layer, inputs, output: found.extend(output))
    doc = tiny.run(paper, tiny.texts("norg")[0])
    for token, row in zip(doc, found, strict=True):
        vector = torch.tensor(token.vector / np.sqrt(np.square(token.vector).mean()))
        stamp = torch.tensor([float(token.lemma_ == token.text)])
        one_hot = torch.tensor([float(token.pos == part) for part in sorted(PARTS_OF_SPEECH.values())])
        assert_close(row, torch.cat([vector, stamp, F.elu(layer.context.pos(one_hot))]))


@pytest.mark.slow
def test_the_paper_config_learns_through_the_libraries_and_exports_through_our_layers(paper):
    from torch_geometric.nn import GATConv

    with (
        patch.object(GATConv, "forward", autospec=True, side_effect=GATConv.forward) as attention,
        patch.object(torchcrf.CRF, "forward", autospec=True, side_effect=torchcrf.CRF.forward) as likelihood,
    ):
        tiny.train(paper, tiny.examples(paper, "norg"), steps=30, initialize=False)
    assert (attention.call_count, likelihood.call_count) == (60, 30)

    config = paper.config.copy()
    config["components"]["norg"]["model"]["library_layers"] = False
    faster = type(paper).from_config(config).from_bytes(paper.to_bytes())
    for other in faster, export_pipeline(paper, int8=False):
        for text, entities in tiny.CORPORA["norg"]:
            expected, found = tiny.run(paper, text), tiny.run(other, text)
            assert tiny.found(found, "norg") == tiny.found(expected, "norg") == sorted(entities)
            assert tiny.scores(found, "norg") == pytest.approx(tiny.scores(expected, "norg"), abs=1e-4)
