"""The three whole networks, on random features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.layers.batch import Batch, Sequences
from spacy_ner_grammar.layers.bem import BemNetwork, BemSettings
from spacy_ner_grammar.layers.embeddings import WordSettings
from spacy_ner_grammar.layers.graph import TreeLayer
from spacy_ner_grammar.layers.norg import N_PARTS_OF_SPEECH, NorgNetwork, NorgSettings
from spacy_ner_grammar.layers.tcaa import TcaaNetwork, TcaaSettings
from spacy_ner_grammar.runtime.paths import encode_entities

SIZES = {
    "n_labels": 2,
    "vector_width": 5,
    "encoded_width": 3,
    "n_words": 6,
    "n_vectors": 6,
    "max_width": 5,
    "max_step": 3,
}
WORDS = WordSettings(
    vectors=True,
    parts=False,
    lowercase=False,
    attributes=("NORM", "SHAPE"),
    attribute_width=4,
    n_rows=50,
    character_width=6,
    word_dropout=0.2,
)
NORG = NorgSettings(
    words=WORDS,
    lemma_stamp=True,
    pos_width=4,
    dep_width=4,
    dep_input=True,
    grammar_dropout=0.2,
    input_width=8,
    encoder="lstm",
    hidden_width=8,
    depth=2,
    graph="attention",
    graph_width=8,
    n_heads=2,
    directions=("down", "up"),
    skip=True,
    hidden_dropout=0.2,
    scheme="BIO",
)
BEM = BemSettings(
    units="characters",
    vectors=True,
    character_width=4,
    word_width=4,
    word_dropout=0.2,
    input_width=8,
    hidden_width=8,
    window=5,
    attention_width=4,
    boundary_tasks=True,
    encoder="gru",
    fixed_fusion=(),
    hidden_dropout=0.2,
    scheme="BMESO",
)
TCAA = TcaaSettings(
    words=WORDS,
    input_width=8,
    hidden_width=8,
    depth=1,
    grid_width=6,
    dilations=(1, 2, 3),
    depthwise=False,
    mlp_predictor=True,
    triaffine_width=4,
    rank=0,
    biaffine_width=4,
    hidden_dropout=0.2,
    neighbour_weight=0.0,
)
VARIANTS = {
    "norg": NORG,
    "norg gcn": replace(NORG, graph="gcn", encoder="gru", skip=False),
    "norg chebyshev": replace(NORG, graph="chebyshev", dep_input=False),
    "norg cnn": replace(NORG, graph=None, encoder="cnn"),
    "bem": BEM,
    "bem words": replace(BEM, units="words", word_width=0),
    "bem no boundaries": replace(BEM, boundary_tasks=False),
    "tcaa": TCAA,
    "tcaa low rank": replace(TCAA, rank=3, depthwise=True),
    "tcaa no convolutions": replace(TCAA, dilations=()),
    "tcaa no triaffine": replace(TCAA, triaffine_width=0),
    "tcaa biaffine only": replace(TCAA, mlp_predictor=False),
}
# Sentences both shorter and longer than the band.
LENGTHS = [3, 11, 1, 2, 6]


def build(settings):
    classes = {NorgSettings: NorgNetwork, BemSettings: BemNetwork, TcaaSettings: TcaaNetwork}
    network = classes[type(settings)](settings, SIZES)
    if isinstance(settings, BemSettings):
        words = torch.tensor([[1, 0, 0], [2, 0, 0], [1, 2, 0], [2, 1, 0], [2, 2, 0], [1, 1, 2]])
        network.embedding.lexicon.fill(words, torch.arange(6), torch.randn(6, SIZES["vector_width"]))
    return network.eval()


def random_sentence(length, settings):
    """Every feature that any network reads, with a row for each unit."""
    position = torch.arange(length)
    # A longer sentence has longer words, so that a batch pads the spelling of the others.
    longest = 1 if getattr(settings, "units", "words") == "characters" else length
    return {
        "vectors": torch.randn(length, SIZES["vector_width"]),
        "encoded": torch.randn(length, SIZES["encoded_width"]),
        "attributes": torch.randint(2**62, (length, 2)),
        "spelling": torch.randint(1, 3, (length, longest)),
        "lemma_stamp": torch.randint(2, (length,)),
        "pos": torch.randint(N_PARTS_OF_SPEECH, (length,)),
        "dep": torch.randint(2**62, (length,)),
        "head": (torch.rand(length) * position).long() - position,
    }


def join(sentences):
    longest = max(sentence["spelling"].shape[1] for sentence in sentences)
    sentences = [
        s | {"spelling": F.pad(s["spelling"], (0, longest - s["spelling"].shape[1]))} for s in sentences
    ]
    features = concatenate(sentences)
    sequences = Sequences(torch.tensor([len(sentence["pos"]) for sentence in sentences]))
    encoded = features.pop("encoded")
    return Batch(sequences, features | {"word": sequences.rows}, encoded, dropout=0.2)


def concatenate(parts):
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def make_targets(network, length):
    """One entity, on the sentence's first two units."""
    end, position, nowhere = min(2, length), np.arange(length), np.zeros(length, dtype=bool)
    if isinstance(network, TcaaNetwork):
        band = {"max_width": network.max_width, "max_step": network.max_step}
        types, links = encode_entities([(tuple(range(end)), 1)], nowhere, **band)
        targets = {"types": types, "links": links}
    else:
        allowed = network.crf.scheme.allowed(nowhere, [(0, end, 1)])
        targets = {"allowed": allowed, "start": position == 0, "end": position == end - 1, "known": ~nowhere}
    return {key: torch.from_numpy(value) for key, value in targets.items()}


def example(settings):
    network = build(settings)
    sentences = [random_sentence(length, settings) for length in LENGTHS]
    return network, sentences, [make_targets(network, length) for length in LENGTHS]


def gradients(network, loss):
    parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
    found = torch.autograd.grad(loss, list(parameters.values()), materialize_grads=True)
    return dict(zip(parameters, found, strict=True))


@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_a_sentences_scores_and_loss_do_not_depend_on_its_batch(variant):
    network, sentences, targets = example(VARIANTS[variant])
    alone, together = [join([sentence]) for sentence in sentences], join(sentences)
    assert_close(network(together), concatenate([network(batch) for batch in alone]))
    assert_close(network.loss(together, concatenate(targets)), sum(map(network.loss, alone, targets)))


@pytest.mark.parametrize("variant", ["norg", "norg cnn", "bem", "bem words", "tcaa", "tcaa low rank"])
def test_the_loss_reaches_every_parameter(variant):
    network, sentences, targets = example(VARIANTS[variant])
    found = gradients(network, network.train().loss(join(sentences), concatenate(targets)))
    assert [name for name, gradient in found.items() if not 0 < gradient.abs().sum() < torch.inf] == []


@pytest.mark.parametrize("feature", ["lemma_stamp", "pos", "dep", "head"])
def test_norg_reads_each_grammar_feature(feature):
    network, sentences, _ = example(replace(NORG, dep_input=False))
    batch = join(sentences)
    blanked = replace(batch, features=batch.features | {feature: torch.zeros_like(batch.features[feature])})
    assert not torch.allclose(network(batch)["emissions"], network(blanked)["emissions"], atol=1e-5)


@pytest.mark.parametrize("task", ["start", "end"])
def test_a_boundary_loss_reaches_its_own_head_and_encoder_and_no_other_branch(task):
    network, sentences, targets = example(BEM)
    batch, targets = join(sentences), concatenate(targets)
    before = gradients(network, network.loss(batch, targets))
    after = gradients(network, network.loss(batch, targets | {task: ~targets[task]}))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    own_and_shared = (f"heads.{task}.", f"encoders.{task}.", "input.", "embedding.")
    assert changed == {name for name in before if name.startswith(own_and_shared)}


def test_bems_loss_is_the_crfs_plus_both_cross_entropies_on_known_units():
    network, sentences, targets = example(BEM)
    batch, known = join(sentences), torch.arange(sum(LENGTHS)) % 3 > 0
    outputs, targets = network(batch), concatenate(targets) | {"known": known}
    expected = network.crf.loss(outputs["emissions"], batch.sequences.lengths, targets["allowed"])
    for task in "start", "end":
        probability = outputs[task].sigmoid()
        expected = expected - torch.where(targets[task], probability, 1 - probability)[known].log().sum()
    assert_close(network.loss(batch, targets), expected)


def test_fixed_fusion_freezes_only_the_named_weight():
    network = build(replace(BEM, fixed_fusion=("end",)))
    assert [name for name, p in network.named_parameters() if not p.requires_grad] == ["fusion.end"]


def test_tcaa_gives_a_probability_to_exactly_the_cells_inside_the_sentence():
    network, sentences, _ = example(TCAA)
    outputs = network(join(sentences))
    units = [(i, length) for length in LENGTHS for i in range(length)]
    assert (outputs["type"] > 0).tolist() == [[i - w >= 0 for w in range(5)] for i, _ in units]
    assert (outputs["link"] > 0).tolist() == [[i + s + 1 < n for s in range(3)] for i, n in units]


def test_tcaas_loss_counts_only_cells_that_are_inside_the_window_and_not_ignored():
    network = build(TCAA)
    batch = join([random_sentence(4, TCAA)])
    # The window is units 2 to 5, and cuts the first and the last entity.
    entities = [((1, 2), 0), ((2, 4), 1), ((5, 6), 0)]
    types, links = encode_entities(entities, np.arange(8) == 5, max_width=5, max_step=3)
    targets = {"types": torch.from_numpy(types[2:6]), "links": torch.from_numpy(links[2:6])}
    type_scores, link_scores = (logits.log_softmax(dim=2) for logits in network.logits(batch))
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
    h = network.encoder(network.input(network.words(batch.features), batch), batch.sequences)
    rows, others = F.gelu(network.endpoints(h)).chunk(2, dim=1)
    grid, mixed = network.grid(h, batch.sequences, torch.arange(-4, 4))
    gate = network.gate(torch.cat(mixed, dim=2))
    head, tail, middle = (F.gelu(role(q)) for role, q in zip(network.roles, mixed, strict=True))

    def cell(side, i, j):
        # Column 4 of the band is the diagonal, and the span's cells run from there to the cell itself.
        span = torch.linspace(4, 4 + j - i, abs(j - i) + 1).round().long()
        attended = side.attention(*(x[None, i, span] for x in (head, tail, middle, grid)))[0, -1]
        pair = side.biaffine(rows[None, i], others, torch.tensor([[j]]))[0, 0]
        return pair + (side.weight * F.relu(attended * gate[i, span[-1]])).sum(dim=1) + side.bias

    types, links = network.logits(batch)
    for i in range(n):
        for j in range(max(0, i - 4), min(n, i + 4)):
            if j <= i:
                assert_close(types[i, i - j], cell(network.types, i, j))
            else:
                assert_close(links[i, j - i - 1], cell(network.links, i, j))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_gpu_gives_the_cpus_scores_and_gradients(variant):
    network, sentences, targets = example(VARIANTS[variant])
    batch, results = join(sentences), []
    for device in "cpu", "cuda":
        features, wanted = (
            {key: x.to(device) for key, x in rows.items()} for rows in (batch.features, concatenate(targets))
        )
        moved = Batch(Sequences(batch.sequences.lengths.to(device)), features, batch.encoded.to(device))
        # By default cuDNN multiplies with ten bits of precision.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = {key: x for key, x in network.to(device).eval()(moved).items() if key != "label"}
            for module in network.modules():
                module.training = isinstance(module, torch.nn.RNNBase | TreeLayer)
            results.append([outputs, gradients(network, network.loss(moved, wanted))])
    assert_close(*results, check_device=False, atol=1e-4, rtol=1e-3)
