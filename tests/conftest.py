import json
import os
import re
from pathlib import Path

import pytest
import spacy
import tiny
import torch
from hypothesis import settings
from typer.testing import CliRunner

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.pipeline.loading import find_pipeline
from spacy_ner_grammar.process import find_codecs_once
from spacy_ner_grammar.training import config as configs

SAMPLE = Path(__file__).parents[1] / "assets" / "sample"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
find_codecs_once()


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("NER_GRAMMAR_CORPORA")
    if not folder:
        pytest.skip("needs the public corpora: set NER_GRAMMAR_CORPORA")
    return Path(folder)


@pytest.fixture(scope="session")
def pretrained():
    """A function from the name of a pretrained spaCy pipeline to its folder."""

    def find(name):
        try:
            return find_pipeline(name)
        except InputError:
            pytest.skip(f"needs {name}: install it or set NER_GRAMMAR_PIPELINES")

    return find


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A folder with an overfitted pipeline under the name of each factory."""
    folder = tmp_path_factory.mktemp("pipelines")
    for factory in tiny.FACTORIES:
        tiny.overfit(factory).to_disk(folder / factory)
    return folder


@pytest.fixture(params=tiny.FACTORIES)
def factory(request):
    return request.param


@pytest.fixture
def nlp(saved, factory):
    return spacy.load(saved / factory)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random two-layer BERT that reads at most 512 pieces, one a character."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    characters = sorted(set("".join(text for name in tiny.FACTORIES for text in tiny.texts(name))) - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocab, do_lower_case=False, model_max_length=512).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder


def run_train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False).output


@pytest.fixture
def train():
    """Runs `ner-grammar train` in this process, and returns what it printed."""
    return run_train


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    """The output folder of the demo's command, on the sample's two small splits."""
    output = tmp_path_factory.mktemp("treebank")
    files = SAMPLE / "dev.conllu", SAMPLE / "test.conllu"
    options = "--lang nb --base none --grammar treebank --training.max_steps 50"
    run_train(*files, "--output", output, *options.split())
    return output


@pytest.fixture(scope="session")
def base(treebank, tmp_path_factory):
    """A stand-in for a pretrained pipeline: grammar, vectors, and an entity recogniser of its own."""
    nlp = spacy.load(treebank / "grammar" / "model-best")
    tiny.add_vectors(nlp)
    nlp.add_pipe("entity_ruler", name="ner").add_patterns([{"label": "BASE", "pattern": "i"}])
    nlp.meta.update(name="base", license="CC0", author="Nobody")
    folder = tmp_path_factory.mktemp("base")
    nlp.to_disk(folder)
    return folder


@pytest.fixture(autouse=True)
def no_subword_embeddings(request, monkeypatch):
    """With a base pipeline, norg and tcaa download subword embeddings, which these tests must not need."""
    if "base" in request.fixturenames:
        read = configs.shipped_text
        monkeypatch.setattr(
            configs, "shipped_text", lambda name: re.sub(r'\bpieces = "[^"]*"', "", read(name))
        )


@pytest.fixture
def export(tmp_path):
    """Writes (text, entities) pairs, as in tiny.CORPORA, the way an annotation tool exports them."""

    def export(name, corpus):
        records = []
        for text, found in corpus:
            whole = [(text.index(parts[0]), len(parts[0]), label) for label, *parts in found if not parts[1:]]
            records.append({"text": text, "label": [[at, at + length, label] for at, length, label in whole]})
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return export
