"""Tracing takes seconds, so each tiny model is exported once: the ways are shared out among the three."""

import functools
import random
import shutil

import pytest
import spacy
import tiny
from spacy.tokens import DocBin

from spacy_ner_grammar import export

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
def varied_texts(factory):
    """Texts from one unit to several windows, in batches unlike the one that was traced."""
    draw = random.Random(0)
    parts = [*tiny.texts(factory), "Ukjent ord\n", "\t北海 "]
    joined = [" ".join(draw.choices(parts, k=n)) for n in (2, 3, 5, 9, 20, 90)]
    return [*parts, *joined, "x", "", " \n"]
