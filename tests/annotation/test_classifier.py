"""Hugging Face token classifiers as teachers."""

import json
import re
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch

from spacy_ner_grammar.annotation.teachers import describe_teacher, load_teacher
from spacy_ner_grammar.annotation.teachers.classifier import span_probabilities
from spacy_ner_grammar.errors import InputError

OUTSIDE, FIRST, LATER, PLACE = np.eye(4).tolist()
UNSURE = [0, 0.45, 0.55, 0]
MARKED = ["किरोमी", "கிரோமி", "كِرُومِي"]
OPINIONS = {
    "og": OUTSIDE,
    "Kari": FIRST,
    "Holm": LATER,
    "##en": OUTSIDE,
    "北": PLACE,
    "-": UNSURE,
    "Mai": UNSURE,
}
OPINIONS |= dict.fromkeys(MARKED, PLACE) | {"ไป": OUTSIDE, "##ลำปาง": PLACE, "##มา": OUTSIDE}


def make_classifier(folder, tags):
    """A BERT with no layers and a window of 14 pieces, whose tags follow from the piece alone."""
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *OPINIONS]
    n = len(pieces)
    sizes = {
        "hidden_size": 2 * n,
        "num_hidden_layers": 0,
        "num_attention_heads": 1,
        "max_position_embeddings": 16,
    }
    model = BertForTokenClassification(BertConfig(vocab_size=n, id2label=dict(enumerate(tags)), **sizes))
    logits = torch.tensor([OPINIONS.get(piece, OUTSIDE) for piece in pieces]).clamp(min=1e-5).log()
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight[:] = 1000 * torch.cat([torch.eye(n), -torch.eye(n)], 1)
        model.classifier.weight.zero_()[:, :n] = logits.T / n**0.5
    model.save_pretrained(folder)
    BertTokenizer({piece: i for i, piece in enumerate(pieces)}, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return make_classifier(tmp_path_factory.mktemp("classifier"), ["O", "B-PER", "I-PER", "B-LOC"])


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


@pytest.mark.slow
def test_loading_a_classifier_draws_no_bar_in_a_log(classifier, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    (tmp_path / "in.txt").write_text("Kari Holm")
    command = [sys.executable, "-m", "spacy_ner_grammar", "annotate"]
    done = subprocess.run([*command, classifier, "in.txt", "out.jsonl"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"\r" not in done.stderr


@pytest.mark.slow
def test_a_token_classifier_reads_texts_longer_than_its_window(classifier):
    long = "og Kari Holmen og " * 50 + "Kari"
    docs = list(load_teacher(classifier).pipe([long, "", " ", "去北京"]))
    assert [span.text for span in docs[0].ents] == ["Kari Holmen"] * 50 + ["Kari"]
    assert docs[0].ents[0]._.ner_score > 0.99
    assert [[(span.text, span.label_) for span in doc.ents] for doc in docs[1:]] == [[], [], [("北", "LOC")]]


@pytest.mark.slow
def test_span_probabilities_are_those_of_every_tagging():
    tags = np.random.default_rng(0).dirichlet(np.ones(5), size=4)
    wanted = {}
    for tagging in product(range(5), repeat=4):
        probability = np.prod(tags[range(4), tagging])
        for span in re.finditer("[BI]I*E?|[ES]", "".join("BIESO"[tag] for tag in tagging)):
            key = span.start(), span.end() - 1
            wanted[key] = wanted.get(key, 0) + probability
    assert {(a, b): p for a, b, p in span_probabilities(tags[:, :4], 1e-12)} == pytest.approx(wanted)


@pytest.mark.slow
def test_an_encoder_with_no_tagging_layer_is_refused(tiny_bert):
    with pytest.raises(InputError, match="no layer that tags tokens"):
        load_teacher(tiny_bert)


@pytest.mark.slow
def test_a_sure_name_stays_when_it_may_be_one_name_or_two(classifier):
    assert entities(load_teacher(classifier)("og Kari-Mai og")) == [("Kari-Mai", "PER")]


@pytest.mark.slow
def test_words_are_not_cut_at_marks(classifier):
    nlp = load_teacher(classifier)
    for name in MARKED:
        assert entities(nlp(f"og {name} og")) == [(name, "LOC")]
    assert entities(nlp("og Ka\xadri og")) == [("Ka\xadri", "PER")]
    assert entities(nlp("ไปลำปางมา")) == [("ลำปาง", "LOC")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ("0 B-PER I-PER B-LOC", "PER"),
        ("O PER-B PER-I LOC-B", "PER"),
        ("B-O b_PER i_PER [PAD]", "PER"),
        ("O B I S", "ENTITY"),
        ("OTHER NAME NAME E-MAIL", "NAME"),
    ],
)
def test_every_way_to_name_tags(tmp_path, tags, label):
    assert entities(load_teacher(make_classifier(tmp_path, tags.split()))("og Kari Holm og")) == [
        ("Kari Holm", label)
    ]
    assert not {"O", "0", "[PAD]", "MAIL"} & set(describe_teacher(tmp_path).labels)


@pytest.mark.parametrize("tags", ["LABEL_0 LABEL_1 LABEL_2", "0 1 2", "NOUN VERB", ""])
def test_tags_that_say_nothing_of_entities_are_refused(tmp_path, tags):
    config = {"architectures": ["BertForTokenClassification"], "id2label": dict(enumerate(tags.split()))}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="Name them in `id2label`"):
        load_teacher(tmp_path)


@pytest.mark.slow
def test_a_tokenizer_without_offsets_serves(tmp_path):
    from transformers import AutoTokenizer, BertJapaneseTokenizer

    vocab = AutoTokenizer.from_pretrained(make_classifier(tmp_path, ["O", "B-PER", "I-PER", "B-LOC"])).vocab
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocab, key=vocab.get)), encoding="utf-8")
    BertJapaneseTokenizer(str(tmp_path / "vocab.txt"), word_tokenizer_type="basic").save_pretrained(tmp_path)
    assert not AutoTokenizer.from_pretrained(tmp_path).is_fast
    assert entities(load_teacher(tmp_path)("og Kari Holmen " * 9)) == [("Kari Holmen", "PER")] * 9
