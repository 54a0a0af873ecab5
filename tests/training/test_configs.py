"""Every shipped config trains, saves and loads, and those with a transformer meet any text."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
import tiny
from thinc.api import use_ops
from thinc.compat import has_cupy_gpu
from typer.testing import CliRunner

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.models.encoding import Encoding
from spacy_ner_grammar.models.table import MODELS
from spacy_ner_grammar.runtime.units import Units, Window
from spacy_ner_grammar.training.config import VARIANTS, shipped_config, use_base, use_upstream

pytestmark = pytest.mark.slow
COMPONENTS = {name: model.factory for name, model in MODELS.items()}
ODD = ["", " \n ", "🙂", "x" * 20_000]
RATES = {"transformer": 0.01}


@pytest.fixture
def trained(train, export, base, tiny_bert, pretrained, tmp_path):
    def trained(model, variant, *more):
        name = COMPONENTS[model]
        data = export("data.jsonl", tiny.CORPORA[name])
        options = ["--model", model, "--config", variant, "--lang", tiny.LANGS[name]]
        options += ["--base", pretrained("zh_core_web_md") if (model, variant) == ("bem", "paper") else base]
        if "tok2vec" in shipped_config(model, variant)["components"][name]["model"]:
            options += ["--encoder", tiny_bert]
        train(data, data, "--output", tmp_path / "out", *options, "--training.max_steps", 2, *more)
        return spacy.load(tmp_path / "out" / "model-best", config={f"components.{name}.threshold": 0.0})

    return trained


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "stock"])
@pytest.mark.parametrize("model", COMPONENTS)
def test_every_config_trains_saves_and_loads(trained, pretrained, model, variant):
    nlp, name = trained(model, variant), COMPONENTS[model]
    assert len(nlp.get_pipe(name).labels) >= 2
    texts = [*tiny.texts(name), *ODD]
    for text, doc in zip(texts, nlp.pipe(texts), strict=True):
        assert doc.text == text and tiny.KEYS[name] in doc.spans
    assert [len(doc) for doc in nlp.pipe(["", ""])] == [0, 0]
    if (model, variant) == ("bem", "paper"):
        stock = spacy.load(pretrained("zh_core_web_md"), enable=["attribute_ruler"])
        text = "".join(tiny.texts(name)) + "中华人民共和国国务院总理发表了重要讲话。"
        assert [token.text for token in nlp(text)] == [token.text for token in stock(text)]
    elif model == "bem":
        assert len(nlp(texts[0])) == len(texts[0])


@pytest.mark.parametrize("model", COMPONENTS)
def test_a_transformer_is_safe_in_an_application(trained, tiny_bert, model):
    variant = "transformer"
    quicker = "--training.max_steps", 30, "--training.optimizer.learn_rate.rate", RATES[variant]
    nlp, name = trained(model, variant, *quicker), COMPONENTS[model]
    pipe, texts = nlp.get_pipe(name), [text * n for text in tiny.texts(name) for n in (1, 9)]

    # 200 words of 25 pieces each: ten times what the transformer reads at once.
    (vectors,) = pipe.model.tok2vec.predict([tiny.with_words(nlp, ["Holm" * 6 + "."] * 200)])
    assert vectors.any(axis=1).all()

    units = Units([tiny.with_words(nlp, ["Holm." * 4000, "Ola"])], characters=False)
    assert Encoding(pipe.model.tok2vec, units, False)([Window(range(2), range(2))]).any(dim=1).all()

    def scores(doc):
        return pytest.approx(tiny.scores(doc, name), abs=1e-4)

    alone = [tiny.scores(nlp(text), name) for text in texts]
    assert any(alone)
    assert [scores(doc) for doc in nlp.pipe(texts)] == alone
    assert [scores(doc) for doc in nlp.pipe(texts, n_process=2, batch_size=2)] == alone
    with ThreadPoolExecutor(3) as pool:
        assert [scores(doc) for doc in pool.map(nlp, texts)] == alone
    assert [scores(doc) for doc in pickle.loads(pickle.dumps(nlp)).pipe(texts)] == alone
    assert all(isinstance(value, list) for value in nlp(texts[0]).user_data.values())


@pytest.mark.skipif(not has_cupy_gpu, reason="needs a CUDA GPU and CuPy")
@pytest.mark.parametrize("variant", ["default", *RATES])
@pytest.mark.parametrize("model", COMPONENTS)
def test_a_gpu_trains_and_teaches_and_its_pipeline_agrees_on_a_cpu(trained, tmp_path, model, variant):
    name, rate = COMPONENTS[model], RATES.get(variant, 0.002)
    quicker = "--training.max_steps", 30, "--training.optimizer.learn_rate.rate", rate
    (tmp_path / "new.txt").write_text(tiny.texts(name)[0] * 2, encoding="utf-8")
    distill = "distill", tmp_path / "out/model-best", tmp_path / "new.txt", "--output", tmp_path / "student"
    # The commands choose the GPU for the whole process, and leaving this block undoes that.
    with use_ops("numpy"):
        nlp = trained(model, variant, "--gpu-id", 0, *quicker)
        assert next(nlp.get_pipe(name).model.shim.network.parameters()).is_cuda
        on_gpu = list(nlp.pipe(tiny.texts(name) + ODD))
        result = CliRunner().invoke(
            app, [*map(str, distill + quicker), "--gpu-id", "0"], catch_exceptions=False
        )
        assert "Saved" in result.output
    nlp = spacy.load(tmp_path / "out/model-best", config={f"components.{name}.threshold": 0.5})
    pairs = [(tiny.found(nlp(doc.text), name, 3), tiny.found(doc, name, 3)) for doc in on_gpu[:4]]
    assert any(on_cpu for on_cpu, _ in pairs)
    for on_cpu, scored in pairs:
        scores = {entity[:-1]: entity[-1] for entity in scored}
        assert [scores[entity[:-1]] for entity in on_cpu] == pytest.approx([e[-1] for e in on_cpu], abs=0.02)


@pytest.mark.parametrize("model", COMPONENTS)
def test_the_stock_config_trains_spacys_own_component(train, export, base, tmp_path, model):
    name = COMPONENTS[model]
    data = export("data.jsonl", tiny.CORPORA[name])
    options = "--model", model, "--config", "stock", "--lang", tiny.LANGS[name], "--base", base
    train(data, data, "--output", tmp_path, *options, "--training.max_steps", 2)
    nlp = spacy.load(tmp_path / "model-best")
    assert (
        nlp.pipe_names == [MODELS[model].baseline] and len(nlp.get_pipe(MODELS[model].baseline).labels) >= 2
    )


def test_tcaa_reads_chinese_by_character(pretrained):
    config = shipped_config("tcaa")
    use_base(config, "zh", pretrained("zh_core_web_md"))
    assert "tokenizer" not in config["nlp"] and config["initialize"]["before_init"]["tokenizer"] is None


def test_after_a_parser_tcaa_reads_chinese_by_word(pretrained):
    config = shipped_config("tcaa")
    use_upstream(config, pretrained("zh_core_web_md"))
    use_base(config, "zh", pretrained("zh_core_web_md"))
    assert config["nlp"]["tokenizer"]["segmenter"] == "pkuseg"


def test_a_segmenters_user_dictionary_serves_in_training_and_after(
    train, export, pretrained, tmp_path, caplog
):
    base = spacy.load(pretrained("zh_core_web_md"), exclude=["tok2vec", "tagger", "parser", "senter", "ner"])
    text, words = "国务院总理发表讲话", ["国务", "院总理发", "表讲话"]
    assert [token.text for token in base.make_doc(text)] != words
    # Each training text becomes one word, so that no entity can be reached.
    base.tokenizer.pkuseg_update_user_dict([*words, *tiny.texts("bem_ner")])
    base.vocab.reset_vectors(width=4)
    base.vocab.set_vector("北京", np.ones(4, "f"))
    base.to_disk(tmp_path / "base")
    data = export("data.jsonl", tiny.CORPORA["bem_ner"])
    first = "--lang", "zh", "--config", "paper", "--base", tmp_path / "base"
    for output, options in ("first", first), ("tuned", ("--from", tmp_path / "first/model-best")):
        train(data, data, "--output", tmp_path / output, *options, "--training.max_steps", 2)
        assert [token.text for token in spacy.load(tmp_path / output / "model-best")(text)] == words
    assert "6 of 6 training entities end inside a token" in caplog.text
