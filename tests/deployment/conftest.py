"""Tracing takes seconds, so each tiny model is exported once: the ways are shared out among the three."""

import functools
import random
import shutil

import pytest
import spacy
import srsly
import tiny
from spacy.tokens import DocBin

from spacy_ner_grammar import export
from spacy_ner_grammar.deployment import assembly
from spacy_ner_grammar.formats import write_docs
from spacy_ner_grammar.pipeline.provenance import META_KEY, record_training

MODELS = {
    # With no grammar, so that it reads raw text. An odd width gives its two directions different sizes.
    "norg": {"grammar": False, "hidden_width": 25, "words": {"vectors": True}},
    "bem_ner": {"vectors": True, "word_width": 4, "encoder": "gru"},
    "tcaa": {"words": {"vectors": True}},
}
PRECISIONS = {"norg": "int8", "bem_ner": "float", "tcaa": "float"}


@pytest.fixture(scope="session")
def export_of(tmp_path_factory):
    """A function from a factory to its trained pipeline's folder, and the result of exporting that."""

    @functools.cache
    def make(factory):
        folder = tmp_path_factory.mktemp(factory)
        nlp = tiny.overfit(factory, MODELS[factory], vectors=True)
        nlp.meta["name"] = factory
        nlp.to_disk(folder / "model-best")
        (folder / "corpus").mkdir()
        gold = [example.reference for example in tiny.examples(nlp, factory)]
        for doc in gold:
            doc.from_array(["HEAD", "DEP"], 0 * doc.to_array(["HEAD", "DEP"]))
        DocBin(docs=gold).to_disk(folder / "corpus" / "dev.spacy")
        result = export(folder / "model-best", folder / "exported", precision=PRECISIONS[factory])
        return folder / "model-best", result

    return make


@pytest.fixture
def trained(export_of, factory):
    return spacy.load(export_of(factory)[0])


@pytest.fixture
def exported(export_of, factory):
    return export_of(factory)[1].load()


@pytest.fixture
def exported_copy(export_of, tmp_path):
    return shutil.copytree(export_of("norg")[1].path, tmp_path / "copy")


@pytest.fixture
def damaged(export_of, monkeypatch):
    """Has a traced `norg` stand in for any export. It finds no entity at the values of `int8` in this set."""
    result, precisions = export_of("norg")[1], set()

    def traced(pipe, *, int8, **options):
        parts = result.load().get_pipe("norg").exported.parts
        if int8 in precisions:
            parts.tables["crf_transitions"][:, 1:] = parts.tables["crf_start"][1:] = -100
        return parts

    monkeypatch.setattr(assembly, "export_component", traced)
    return precisions


@pytest.fixture
def as_run():
    """A function that copies a pipeline into a folder as if `train` had made it there from these Docs."""

    def make(pipeline, folder, *, train, dev, is_gold=True, is_refitted=False, **meta):
        write_docs(train + dev if is_refitted else train, folder / "corpus" / "train.spacy")
        write_docs(dev, folder / "corpus" / "dev.spacy")
        model = shutil.copytree(pipeline, folder / "model-best")
        meta[META_KEY] = record_training(folder / "corpus", is_gold=is_gold, is_refitted=is_refitted)
        srsly.write_json(model / "meta.json", srsly.read_json(model / "meta.json") | meta)
        return model

    return make


@pytest.fixture
def varied_texts(factory):
    """Texts from one unit to several windows, in batches unlike the one that was traced."""
    draw = random.Random(0)
    parts = [*tiny.texts(factory), "Ukjent ord\n", "\t北海 "]
    joined = [" ".join(draw.choices(parts, k=n)) for n in (2, 3, 5, 9, 20, 90)]
    return [*parts, *joined, "x", "", " \n"]
