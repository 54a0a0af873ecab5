import json

import pytest
import spacy
import tiny
from spacy.cli import app
from spacy.lookups import Lookups
from spacy.tokens import DocBin
from typer.testing import CliRunner

pytestmark = pytest.mark.slow


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def output(factory, treebank, train, export, tmp_path):
    if factory == "norg":
        return treebank
    data = export("data.jsonl", tiny.CORPORA[factory])
    options = "--model", factory.removesuffix("_ner"), "--lang", tiny.LANGS[factory], "--base", "none"
    train(data, data, "--output", tmp_path / "out", *options, "--training.max_steps", 25)
    return tmp_path / "out"


def test_spacy_commands_work(output, factory, tmp_path):
    model, dev, key = output / "model-best", output / "corpus" / "dev.spacy", tiny.KEYS[factory]
    nlp = spacy.load(model)
    gold = list(DocBin().from_disk(dev).get_docs(nlp.vocab))
    predicted = [nlp(doc.text) for doc in gold]

    def entities(docs, key):
        return {(i, s.start_char, s.end_char, s.label_) for i, doc in enumerate(docs) for s in doc.spans[key]}

    wanted, found = entities(gold, "sc"), entities(predicted, key)
    metric = "spans_sc_f" if factory == "tcaa" else "ents_f"
    command("evaluate", model, dev, "--output", tmp_path / "scores.json")
    f1 = json.loads((tmp_path / "scores.json").read_text())[metric]
    assert 0 < f1 == pytest.approx(2 * len(wanted & found) / (len(wanted) + len(found)))

    tried = command("find-threshold", model, dev, factory, "threshold", metric, "--n_trials", 3)
    rows = dict(line.split() for line in tried.splitlines() if line[:3] in ("0.0", "0.5", "1.0"))
    assert float(rows["1.0"]) == 0 < float(rows["0.5"])

    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": doc.text}) + "\n" for doc in gold))
    command("apply", model, tmp_path / "texts.jsonl", tmp_path / "applied.spacy")
    assert entities(DocBin().from_disk(tmp_path / "applied.spacy").get_docs(nlp.vocab), key) == found

    assert "Config is valid" in command("debug", "config", output / "config.cfg")
    debugged = CliRunner().invoke(app, ["debug", "data", str(output / "config.cfg")], catch_exceptions=False)
    assert "Corpus is loadable" in debugged.output and "Summary" in debugged.output
    assert "words/s" in command("benchmark", "speed", model, dev, "--batches", 30, "--batch-size", 1, "-w", 0)

    blocks = "".join(f"[components.{name}]\nsource = {json.dumps(str(model))}\n" for name in nlp.pipe_names)
    (tmp_path / "assemble.cfg").write_text(
        f'[nlp]\nlang = "{nlp.lang}"\npipeline = {json.dumps(nlp.pipe_names)}\n[components]\n{blocks}'
    )
    command("assemble", tmp_path / "assemble.cfg", tmp_path / "assembled")
    assert entities(spacy.load(tmp_path / "assembled").pipe(doc.text for doc in gold), key) == found

    command("package", model, tmp_path, "--build", "none")
    (meta,) = tmp_path.glob(f"{nlp.lang}_*/meta.json")
    assert any(name.startswith("spacy-ner-grammar") for name in json.loads(meta.read_text())["requirements"])


def test_debug_data_needs_no_package_of_lemma_tables(train, base, export, tmp_path):
    nlp = spacy.load(base, exclude=["lemmatizer"])
    tables = Lookups()
    tables.add_table("lemma_lookup", {"bor": "bo"})
    nlp.add_pipe("lemmatizer", config={"mode": "lookup"}).initialize(lookups=tables)
    nlp.to_disk(tmp_path / "base")
    data = export("data.jsonl", tiny.CORPORA["norg"])
    options = (
        "--lang",
        "nb",
        "--base",
        tmp_path / "base",
        "--grammar",
        "pretrained",
        "--training.max_steps",
        1,
    )
    train(data, data, "--output", tmp_path / "out", *options)
    debugged = CliRunner().invoke(
        app, ["debug", "data", str(tmp_path / "out/config.cfg")], catch_exceptions=False
    )
    assert "Summary" in debugged.output
