import json
import re
import subprocess
import sys
import time

import pytest
import spacy
import tiny
from spacy.cli.train import train as spacy_train

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.features.grammar import SubtreeFeatures
from spacy_ner_grammar.training import loop

pytestmark = pytest.mark.slow

PLAIN = ["--lang", "nb", "--base", "none", "--grammar", "none"]


def steps(n, every=None):
    return ["--training.max_steps", str(n), "--training.eval_frequency", str(every or n)]


def weights(folder, name="norg"):
    return (folder / "model-best" / name / "weights.safetensors").read_bytes()


def history(folder):
    return [(row["step"], row["score"]) for row in json.loads((folder / "history.json").read_text())]


def test_an_export_becomes_a_pipeline_and_takes_a_new_label(train, export, factory, tmp_path):
    corpus = [(text, [e for e in found if not e[2:]]) for text, found in tiny.CORPORA[factory]]
    data, model = export("data.jsonl", corpus), ["--model", tiny.OPTIONS[factory]]
    options = ["--lang", tiny.LANGS[factory], "--base", "none", *["--grammar", "none"] * (factory == "norg")]
    train(data, data, "--output", tmp_path / "old", *model, *options, *steps(75))
    nlp = spacy.load(tmp_path / "old" / "model-best")
    assert [tiny.found(nlp(text), factory) for text, _ in corpus] == [sorted(found) for _, found in corpus]
    assert json.loads((tmp_path / "old/model-best" / factory / "cfg").read_text())["calibration"] != [1, 0]

    text = corpus[3][0]
    more = export("more.jsonl", [(text, [("NEW", nlp.make_doc(text)[1].text)])])
    train(more, more, "--output", tmp_path / "new", *model, "--from", tmp_path / "old/model-best", *steps(1))
    tuned = spacy.load(tmp_path / "new" / "model-best")
    assert tuned.get_pipe(factory).labels == (*nlp.get_pipe(factory).labels, "NEW")
    assert weights(tmp_path / "new", factory) != weights(tmp_path / "old", factory)
    found = set(tiny.found(tuned(corpus[0][0]), factory))
    # The step teaches that an ordinary word is an entity, and tcaa may put such words beside the old ones.
    assert found >= set(corpus[0][1]) if factory == "tcaa" else found == set(corpus[0][1])


def test_a_treebank_gives_a_whole_pipeline_that_can_be_fine_tuned(train, treebank, sample, tmp_path):
    data = sample / "train.conllu", sample / "test.conllu"
    train(*data, "--output", tmp_path, "--from", treebank / "model-best", *steps(10))
    for folder in treebank, tmp_path:
        nlp = spacy.load(folder / "model-best")
        assert nlp.pipe_names == ["tok2vec", "morphologizer", "parser", "lemmatizer", "norg"]
        assert nlp.meta["performance"]["ents_f"] > 0.4
    parsers = [(folder / "model-best/parser/model").read_bytes() for folder in (treebank, tmp_path)]
    assert parsers[0] == parsers[1]


def test_the_written_config_repeats_the_run(train, base, sample, tmp_path):
    data = sample / "dev.conllu", sample / "test.conllu"
    options = "--lang", "nb", "--base", base, "--grammar", "pretrained"
    train(*data, "--output", tmp_path / "ours", *options, *steps(8, 4))
    nlp = spacy.load(tmp_path / "ours" / "model-best")
    assert "ner" not in nlp.component_names
    assert [source["name"] for source in nlp.meta["sources"]][:2] == ["dev.conllu", "nb_base 0.0.0"]
    spacy_train(tmp_path / "ours" / "config.cfg", tmp_path / "stock")
    assert weights(tmp_path / "stock") == weights(tmp_path / "ours")


@pytest.mark.parametrize(
    ("lang", "is_small", "is_parsed"), [("nb", False, True), ("nb", True, False), ("en", False, False)]
)
def test_norg_runs_a_parser_unasked_only_on_large_data_outside_english(
    train, base, sample, tmp_path, monkeypatch, lang, is_small, is_parsed
):
    if not is_small:
        monkeypatch.setattr("spacy_ner_grammar.training.config.SMALL_DATA_TOKENS", 10)
    data = sample / "dev.conllu", sample / "test.conllu"
    train(*data, "--output", tmp_path, "--lang", lang, "--base", base, *steps(1))
    assert ("parser" in spacy.util.load_meta(tmp_path / "model-best/meta.json")["pipeline"]) == is_parsed


@pytest.mark.parametrize("grammar", [None, "none", "pretrained"])
def test_tcaa_reads_the_parse_only_when_asked(train, base, sample, tmp_path, grammar):
    options = [
        "--model",
        "tcaa",
        "--lang",
        "nb",
        "--base",
        base,
        *(["--grammar", grammar] if grammar else []),
    ]
    train(sample / "dev.conllu", sample / "test.conllu", "--output", tmp_path, *options, *steps(2))
    nlp = spacy.load(tmp_path / "model-best")
    is_asked = grammar == "pretrained"
    assert ("parser" in nlp.pipe_names) == is_asked
    assert isinstance(nlp.get_pipe("tcaa").features.context, SubtreeFeatures) == is_asked
    assert "sc" in nlp("Kari bor i Bodø.").spans


def test_gold_grammar_is_called_gold(train, sample, tmp_path):
    options = "--lang", "nb", "--base", "none", "--grammar", "gold"
    printed = train(sample / "dev.conllu", sample / "test.conllu", "--output", tmp_path, *options, *steps(2))
    assert "on dev with gold grammar" in printed
    with pytest.raises(InputError, match="add a parser"):
        spacy.load(tmp_path / "model-best")("Ola bor her.")


def test_with_no_dev_file_it_splits_and_says_so(train, sample, tmp_path):
    printed = train(sample / "dev.conllu", "--output", tmp_path, *PLAIN, *steps(1))
    assert re.search(r"No dev file: holding out \d+ of 50 documents, with 1[1-5] of 78 entities", printed)


def test_it_stops_early(train, export, tmp_path):
    data = export("data.jsonl", tiny.CORPORA["norg"])
    train(data, data, "--output", tmp_path, *PLAIN, *steps(5000, 25), "--training.patience", "50")
    assert history(tmp_path)[-1][0] < 500


def test_it_warns_of_what_will_hurt(train, export, tmp_path):
    corpus = tiny.CORPORA["tcaa"]
    files = export("train.jsonl", corpus[:1]), export("dev.jsonl", corpus[:2])
    printed = train(*files, "--output", tmp_path / "out", "--model", "norg", *PLAIN, *steps(1))
    assert "labels in dev only, which the model cannot learn: cell" in printed
    assert "fewer than 10 training examples: DNA (1)" in printed
    assert "1 of 2 dev sentences are also in train" in printed
    assert "use --model tcaa" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lang nb --base nb_missing_md", "python -m spacy download nb_missing_md"),
        ("--lang is", "no pretrained pipeline for 'is'.*--base none"),
        ("--lang qq", "--lang qq"),
        ("--lang nb --base none --grammar pretrained", "norg needs grammar"),
        ("--lang nb --base none --grammar treebank", "needs lemmas"),
        ("--lang nb --model crf", "must be one of 'norg', 'bem', 'tcaa'"),
        ("--lang nb --base none --grammar none --trainin.seed 1", "trainin"),
        ("--lang nb --base none --grammar none --components.norg.model.widht 1", "widht"),
        ("--lang nb --base none --grammar none --components.norg.model.encoder rnn", "must be one of 'lstm'"),
        ("--lang nb --base none --grammar none --components.norg.threshold 2", "from 0 to 1"),
        ("--base none", "--lang is needed"),
    ],
)
def test_a_mistake_is_named(train, export, tmp_path, options, message):
    data = export("data.jsonl", tiny.CORPORA["norg"])
    with pytest.raises(InputError, match=message):
        train(data, data, "--output", tmp_path / "out", *options.split())
    assert not (tmp_path / "out" / "model-best").exists()


def test_a_model_is_not_replaced_unasked(train, export, tmp_path):
    data = export("data.jsonl", tiny.CORPORA["norg"])
    command = data, data, "--output", tmp_path / "out", *PLAIN
    train(*command, *steps(1))
    before = weights(tmp_path / "out")
    with pytest.raises(InputError, match="already holds a model"):
        train(*command, *steps(1))
    with pytest.raises(InputError, match="other data or settings"):
        train(*command, *steps(2), "--resume")
    assert "already trained" in train(*command, *steps(1), "--resume")
    assert weights(tmp_path / "out") == before
    train(*command, *steps(2), "--overwrite")
    assert weights(tmp_path / "out") != before


def test_a_killed_run_leaves_a_model_and_resumes_to_the_same_result(train, sample, tmp_path):
    command = [sample / "dev.conllu", sample / "test.conllu", *PLAIN, *steps(60, 10), "--output"]
    train(*command, tmp_path / "whole")
    killed = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-m", "spacy_ner_grammar", "train", *command, killed]) as process:
        while not (killed / "checkpoint").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (killed / "history.json").exists()
    assert spacy.load(killed / "model-best").get_pipe("norg").labels == ("LOC", "ORG", "PER")
    assert "step     10" not in train(*command, killed, "--resume")
    assert history(killed) == history(tmp_path / "whole")
    assert weights(killed) == weights(tmp_path / "whole")


def test_a_transformer_resumes_within_an_epoch_with_its_optimizer(
    train, export, tiny_bert, tmp_path, monkeypatch
):
    data = export("data.jsonl", tiny.CORPORA["tcaa"])
    command = [data, data, "--model", "tcaa", "--lang", "en", "--base", "none", "--config", "transformer"]
    command += ["--encoder", tiny_bert, *steps(6, 3), "--output"]
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    losses = {}

    def interrupt(*arguments):
        save(*arguments)
        raise InterruptedError

    save = loop.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(loop, "save_checkpoint", interrupt)
        train(*command, tmp_path / "broken")
    assert not (tmp_path / "broken" / "model-best").exists()
    for name in "broken", "whole":
        train(*command, tmp_path / name, "--resume")
        losses[name] = [row["loss"] for row in json.loads((tmp_path / name / "history.json").read_text())]
        assert spacy.load(tmp_path / name / "model-best").get_pipe("tcaa").labels
    assert losses["broken"] == losses["whole"]
