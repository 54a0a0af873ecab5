"""The three whole networks, on random features."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.models.bem import BemSettings, build_bem
from spacy_ner_grammar.models.norg import N_PARTS_OF_SPEECH, build_norg
from spacy_ner_grammar.models.tcaa import GridHead, build_tcaa_v2
from spacy_ner_grammar.models.words import word_settings
from spacy_ner_grammar.runtime.arrays import Batch, Targets, Words
from spacy_ner_grammar.runtime.decoding.paths import encode_entities

SIZES = {"n_labels": 2, "vector_width": 5, "encoded_width": 3, "grammar": 1, "max_width": 5, "max_step": 3}
WORDS = word_settings(attributes=("LOWER", "SHAPE"), attribute_width=4, n_rows=50, character_width=6)
WIDTHS = {"input_width": 8, "hidden_width": 8}
NORG = build_norg(
    words=WORDS, pos_width=4, dep_width=4, depth=2, graph_width=8, n_heads=2, scheme="BIO", **WIDTHS
).settings
BEM = build_bem(character_width=4, word_width=4, attention_width=4, encoder="gru", **WIDTHS).settings
TCAA = build_tcaa_v2(
    words=WORDS, grid_width=6, triaffine_width=4, rank=0, biaffine_width=4, neighbour_weight=0.0, **WIDTHS
).settings
VARIANTS = {
    "norg": NORG,
    "norg libraries": replace(NORG, library_layers=True),
    "norg gcn": replace(NORG, graph="gcn", encoder="gru", skip=False),
    "norg chebyshev": replace(NORG, graph="chebyshev", dep_input=False),
    "norg cnn": replace(NORG, graph=None, encoder="cnn"),
    "norg no encoder": replace(NORG, encoder=None),
    "bem": BEM,
    "bem cnn": replace(BEM, encoder="cnn"),
    "bem words": replace(BEM, units="words", word_width=0),
    "bem no boundaries": replace(BEM, boundary_tasks=False),
    "bem start only": replace(BEM, fused=("start",)),
    "tcaa": TCAA,
    "tcaa cnn": replace(TCAA, encoder="cnn"),
    "tcaa no encoder": replace(TCAA, encoder=None),
    "tcaa low rank": replace(TCAA, rank=3, depthwise=True),
    "tcaa paper": replace(TCAA, chain_dilations=False, narrow_norm=False),
    "tcaa no convolutions": replace(TCAA, dilations=()),
    "tcaa no triaffine": replace(TCAA, triaffine_width=0),
    "tcaa biaffine only": replace(TCAA, mlp_predictor=False),
    "tcaa spans": replace(TCAA, mlp_predictor=False, biaffine_width=0, span_width=4),
    "tcaa spans and grid": replace(TCAA, span_width=4),
    "tcaa refining": replace(TCAA, span_width=4, band=3, biaffine_width=0, rank=3),
}
# Sentences both shorter and longer than the band.
LENGTHS = [3, 11, 1, 2, 6]


def random_sentence(length, settings):
    """Every feature that the network reads, with a row for each unit. Each unit is a match of its own."""
    position, width = torch.arange(length), SIZES["vector_width"]
    rows = {
        "vectors": torch.randn(length, width),
        "attributes": torch.randint(50, (length, 2, 2)),
        # A longer sentence has longer words, so that a batch pads the spelling of the others.
        "spelling": torch.randint(50, (length, length, 2)),
        "spelled": torch.ones(length, length, dtype=bool),
        "encoded": torch.randn(length, SIZES["encoded_width"]),
        "line_breaks": position % 3 == 1,
        "lemma_stamp": torch.randint(2, (length,)),
        "pos": torch.randint(N_PARTS_OF_SPEECH, (length,)),
        "dep": torch.randint(512, (length, 2)),
        "head": (torch.rand(length) * position).long() - position,
        "match_vectors": torch.randn(length, width),
        "match_kinds": torch.randint(20, (length,)),
    }
    if isinstance(settings, BemSettings) and settings.characters:
        rows["attributes"] = rows["attributes"][:, :1]
        del rows["spelling"], rows["spelled"]
    elif isinstance(settings, BemSettings):
        rows["spelling"] = torch.randn(length, length, width)
        del rows["attributes"]
    return rows


def join(sentences):
    lengths = [len(sentence["pos"]) for sentence in sentences]
    sentences = [dict(sentence) for sentence in sentences]
    for sentence, length in zip(sentences, lengths, strict=True):
        if "spelling" in sentence:
            sentence["spelling"] = F.pad(sentence["spelling"], (0, 0, 0, max(lengths) - length))
            sentence["spelled"] = F.pad(sentence["spelled"], (0, max(lengths) - length))
    rows, sequences = concatenate(sentences), tiny.sequences(lengths)
    words = Words(**{name: rows.pop(name, None) for name in ("vectors", "attributes", "spelling", "spelled")})
    rows["head"] += sequences.rows
    rows["match_places"] = torch.stack([sequences.rows, 3 * sequences.rows], dim=1)
    return Batch(sequences.mask, sequences.slots, words, sequences.rows, **rows)


def concatenate(parts):
    if not isinstance(parts[0], dict):
        return type(parts[0])(**concatenate([part.named() for part in parts]))
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def make_targets(head, length):
    """One entity, on the sentence's first two units."""
    end, position, nowhere = min(2, length), np.arange(length), np.zeros(length, dtype=bool)
    if isinstance(head, GridHead):
        band = {"max_width": head.max_width, "max_step": head.max_step}
        types, links = encode_entities([(tuple(range(end)), 1)], nowhere, **band)
        return Targets(types=types, links=links).map(torch.from_numpy)
    allowed = head.crf.scheme.allowed(nowhere, [(0, end, 1)])
    return Targets(allowed, starts=position == 0, ends=position == end - 1, known=~nowhere).map(
        torch.from_numpy
    )


def build(settings):
    return settings.network(SIZES).eval()


def example(settings):
    network = build(settings)
    sentences = [random_sentence(length, settings) for length in LENGTHS]
    return network, sentences, [make_targets(network.head, length) for length in LENGTHS]


def gradients(network, loss):
    parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
    found = torch.autograd.grad(loss, list(parameters.values()), materialize_grads=True)
    return dict(zip(parameters, found, strict=True))


@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_a_sentences_scores_and_loss_do_not_depend_on_its_batch(variant):
    network, sentences, targets = example(VARIANTS[variant])
    alone, together = [join([sentence]) for sentence in sentences], join(sentences)
    assert_close(network(together).named(), concatenate([network(batch) for batch in alone]).named())
    assert_close(network.loss(together, concatenate(targets)), sum(map(network.loss, alone, targets)))


@pytest.mark.parametrize(
    "variant",
    [
        "norg",
        "norg libraries",
        "norg cnn",
        "bem",
        "bem words",
        "bem start only",
        "tcaa",
        "tcaa low rank",
        "tcaa refining",
    ],
)
def test_the_loss_reaches_every_parameter(variant):
    network, sentences, targets = example(VARIANTS[variant])
    found = gradients(network, network.train().loss(join(sentences), concatenate(targets)))
    assert [name for name, gradient in found.items() if not 0 < gradient.abs().sum() < torch.inf] == []


@pytest.mark.parametrize("feature", ["lemma_stamp", "pos", "dep", "head"])
def test_norg_reads_each_grammar_feature(feature):
    network, sentences, _ = example(replace(NORG, dep_input=False))
    batch = join(sentences)
    blanked = replace(batch, **{feature: torch.zeros_like(getattr(batch, feature))})
    assert not torch.allclose(network(batch).emissions, network(blanked).emissions, atol=1e-5)


@pytest.mark.parametrize("task", ["start", "end"])
def test_a_boundary_loss_reaches_its_own_head_and_encoder_and_no_other_branch(task):
    network, sentences, targets = example(BEM)
    batch, targets = join(sentences), concatenate(targets)
    before = gradients(network, network.loss(batch, targets))
    after = gradients(
        network, network.loss(batch, replace(targets, **{f"{task}s": ~getattr(targets, f"{task}s")}))
    )
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    own_and_shared = (f"head.heads.{task}.", f"head.encoders.{task}.", "input.")
    assert changed == {name for name in before if name.startswith(own_and_shared)}


def test_bems_word_is_its_vector_and_a_convolution_of_its_characters():
    settings = replace(VARIANTS["bem words"], input_width=0, whole_documents=False)
    network = settings.network(SIZES | {"encoded_width": 0}).eval()
    sentences = [random_sentence(length, settings) for length in LENGTHS]
    convolution, expected = network.input.words.spelling.linear, []
    for sentence in sentences:
        for vector, characters in zip(sentence["vectors"], sentence["spelling"], strict=True):
            padded = F.pad(characters, (0, 0, 1, 1))
            windows = [convolution(padded[i : i + 3].flatten()).relu() for i in range(len(characters))]
            expected.append(torch.cat([vector, torch.stack(windows).amax(dim=0)]))
    batch = replace(join(sentences), encoded=None, line_breaks=None)
    assert_close(network.input(batch), torch.stack(expected))


@pytest.mark.parametrize("fused", [("start", "end"), ("start",), ("end",), ()], ids=str)
def test_bems_boundary_tasks_and_fusion_equal_a_plain_loop(fused):
    network, sentences, _ = example(replace(BEM, fused=fused))
    head, batch = network.head, join(sentences)
    for weight in head.fusion.values():
        weight.data.normal_()
    x, sequences = network.encode(batch)
    hidden = {
        name: layer(x, sequences) for name, layer in {"attention": head.attention, **head.encoders}.items()
    }
    found = network(batch)
    for k in range(len(x)):
        total = sum(head.fusion[name] * hidden[name][k] for name in ("attention", *fused))
        assert_close(found.emissions[k], head.output.weight @ total + head.output.bias)
        for task, logits in ("start", found.starts), ("end", found.ends):
            first, _, second = head.heads[task]
            assert_close(logits[k], second(first(hidden[task][k]).relu())[0])


def test_bems_loss_is_the_crfs_plus_both_cross_entropies_on_known_units():
    network, sentences, targets = example(BEM)
    batch, known = join(sentences), torch.arange(sum(LENGTHS)) % 3 > 0
    outputs, targets = network(batch), replace(concatenate(targets), known=known)
    expected = network.head.crf.loss(outputs.emissions, torch.tensor(LENGTHS), targets.allowed)
    for logits, gold in (outputs.starts, targets.starts), (outputs.ends, targets.ends):
        probability = logits.sigmoid()
        expected = expected - torch.where(gold, probability, 1 - probability)[known].log().sum()
    assert_close(network.loss(batch, targets), expected)


def test_fixed_fusion_freezes_only_the_named_weight():
    network = build(replace(BEM, fixed_fusion=("end",)))
    assert [name for name, p in network.named_parameters() if not p.requires_grad] == ["head.fusion.end"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fused": ("ends",)}, "fused is 'ends'"),
        ({"fused": ("start",), "fixed_fusion": ("end",)}, "is 'end'"),
    ],
)
def test_a_fusion_setting_that_would_do_nothing_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        build(replace(BEM, **settings))


def logits_of(network, batch, stage=-1):
    return network.head.stages(*network.encode(batch), None)[stage]


def test_a_cells_probabilities_are_the_softmax_of_its_logits():
    """TCAA's equation 14."""
    network, sentences, _ = example(TCAA)
    batch = join(sentences)
    found, (types, links) = network(batch), logits_of(network, batch)
    for probabilities, logits in (found.types, types), (found.links[..., None], links):
        for cell, scores in zip(probabilities.flatten(0, 1), logits.flatten(0, 1), strict=True):
            assert_close(cell, scores[1:].exp() / scores.exp().sum())


def test_tcaa_gives_a_probability_to_exactly_the_cells_inside_the_sentence():
    network, sentences, _ = example(TCAA)
    outputs = network(join(sentences))
    units = [(i, length) for length in LENGTHS for i in range(length)]
    assert (outputs.types.sum(dim=2) > 0).tolist() == [[i - w >= 0 for w in range(5)] for i, _ in units]
    assert (outputs.links > 0).tolist() == [[i + s + 1 < n for s in range(3)] for i, n in units]


def test_tcaas_loss_counts_only_cells_that_are_inside_the_window_and_not_ignored():
    network = build(TCAA)
    batch = join([random_sentence(4, TCAA)])
    # The window is units 2 to 5, and cuts the first and the last entity.
    entities = [((1, 2), 0), ((2, 4), 1), ((5, 6), 0)]
    types, links = encode_entities(entities, np.arange(8) == 5, max_width=5, max_step=3)
    targets = Targets(types=types[2:6], links=links[2:6]).map(torch.from_numpy)
    type_scores, link_scores = (logits.log_softmax(dim=2) for logits in logits_of(network, batch))
    expected = 0
    for first, last in [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)]:
        filled = int((first, last) == (0, 2))
        expected -= type_scores[last, last - first, 2 * filled]
        if last > first:
            expected -= link_scores[first, last - first - 1, filled]
    assert_close(network.loss(batch, targets), expected)


@torch.no_grad()
def test_tcaas_logits_equal_a_plain_loop_over_the_cells_of_its_grid():
    network, n = build(TCAA), 7
    batch = join([random_sentence(n, TCAA)])
    h, sequences = network.encode(batch)
    rows, others = F.gelu(network.head.endpoints(h)).chunk(2, dim=1)
    grid, mixed = network.head.grid(h, sequences, torch.arange(-4, 4))
    gate = network.head.gate(torch.cat(mixed, dim=2))
    head, tail, middle = (F.gelu(role(q)) for role, q in zip(network.head.roles, mixed, strict=True))

    def cell(side, i, j):
        # Column 4 of the band is the diagonal, and the span's cells run from there to the cell itself.
        span = torch.linspace(4, 4 + j - i, abs(j - i) + 1).round().long()
        attended = side.attention(*(x[None, i, span] for x in (head, tail, middle, grid)))[0, -1]
        pair = side.biaffine(rows[None, i], others, torch.tensor([[j]]))[0, 0]
        return pair + (side.weight * F.relu(attended * gate[i, span[-1]])).sum(dim=1) + side.bias

    types, links = logits_of(network, batch)
    for i in range(n):
        for j in range(max(0, i - 4), min(n, i + 4)):
            if j <= i:
                assert_close(types[i, i - j], cell(network.head.types, i, j))
            else:
                assert_close(links[i, j - i - 1], cell(network.head.links, i, j))


@torch.no_grad()
def test_the_papers_layers_refine_the_proposed_cells_within_the_band_and_no_others():
    network, n = build(VARIANTS["tcaa refining"]), 7
    batch = join([random_sentence(n, TCAA)])
    head, (h, sequences) = network.head, network.encode(batch)
    # Column 2 of the band is the diagonal.
    spans, proposals = torch.zeros(n, 5, 6), {}
    for i in range(n):
        for j in range(max(0, i - 4), min(n, i + 4)):
            scorer, side, step = (head.type_spans, 0, -1) if j <= i else (head.link_spans, 1, 1)
            vector = scorer.hidden(
                h, (sequences.rows[:, None] + torch.arange(0, j - i + step, step)) % n, None
            )[i, -1]
            proposals[i, j] = scorer.output(vector) + head.biases[side]
            if abs(j - i) < 3:
                spans[i, 2 + j - i] = head.to_cells[side](vector)
    grid, mixed = head.grid(h, sequences, torch.arange(-2, 3), spans)
    assert_close(grid, head.grid(h, sequences, torch.arange(-2, 3))[0] + spans)
    roles = [F.gelu(role(q)) for role, q in zip(head.roles, mixed, strict=True)]
    cells = grid, head.gate(torch.cat(mixed, dim=2)), *roles
    proposed, refined = head.stages(h, sequences, None)
    for (i, j), expected in proposals.items():
        side, column, layer = (0, i - j, head.types) if j <= i else (1, j - i - 1, head.links)
        assert_close(proposed[side][i, column], expected)
        if abs(j - i) < 3:
            span = torch.linspace(2, 2 + j - i, abs(j - i) + 1).round().long()
            expected = expected + layer((), span[None], [each[None, i, span] for each in cells])[0, -1]
        assert_close(refined[side][i, column], expected)


def test_the_proposed_and_the_refined_cells_share_the_loss_equally():
    network = build(VARIANTS["tcaa refining"])
    batch, targets = join([random_sentence(6, TCAA)]), make_targets(network.head, 6)
    # A cell outside the sentence is certainly empty, and so adds nothing.
    losses = [
        F.cross_entropy(logits.flatten(0, 1), classes.flatten().long(), reduction="sum")
        for stage in (0, 1)
        for logits, classes in zip(
            logits_of(network, batch, stage), (targets.types, targets.links), strict=True
        )
    ]
    assert_close(network.loss(batch, targets), sum(losses) / 2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_gpu_gives_the_cpus_scores_and_gradients(variant):
    network, sentences, targets = example(VARIANTS[variant])
    batch, results = join(sentences), []
    for device in "cpu", "cuda":
        moved, wanted = (each.map(lambda x, to=device: x.to(to)) for each in (batch, concatenate(targets)))
        # By default cuDNN multiplies with ten bits of precision.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = network.to(device).eval()(moved).named()
            for module in network.modules():
                module.training = isinstance(module, torch.nn.RNNBase)
            results.append([outputs, gradients(network, network.loss(moved, wanted))])
    assert_close(*results, check_device=False, atol=1e-4, rtol=1e-3)
