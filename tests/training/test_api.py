"""`train()`, and what it does for small data, fine-tuning and odd names."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
import tiny
from spacy.tokens import DocBin
from spacy.training import Example
from thinc.api import get_current_ops

import spacy_ner_grammar
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import locked_folder
from spacy_ner_grammar.formats import read_docs, write_docs
from spacy_ner_grammar.pipeline.provenance import read_provenance
from spacy_ner_grammar.training import fine_tuning, loop, schedule
from spacy_ner_grammar.training.config import shipped_config

SMALL = {"input_width": 16, "hidden_width": 24, "averaging": 0.0, "words.n_rows": 256}


def gold(corpus=tiny.CORPORA["norg"]):
    nlp = spacy.blank("nb")
    return [tiny.gold_doc(nlp, *row) for row in corpus]


def train(data, dev, output, steps=2, overrides=None, **options):
    settings = {"training.max_steps": steps, "training.optimizer.learn_rate.rate": 0.03}
    if "from_model" not in options:
        options |= {"base": "none", "grammar": "none"}
        settings |= {f"components.norg.model.{key}": value for key, value in SMALL.items()}
    return spacy_ner_grammar.train(
        data, dev, output=output, overrides=settings | (overrides or {}), **options
    )


def entities(nlp, text):
    return [(span.text, span.label_) for span in nlp(text).ents]


def corpus(result, split="train"):
    return list(DocBin().from_disk(result.output / f"corpus/{split}.spacy").get_docs(spacy.blank("nb").vocab))


def calibration(path):
    return json.loads((path / "norg/cfg").read_text())["calibration"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Trained from Examples and Docs, in a folder whose name a config would take for variables."""
    docs = gold()
    examples = [Example(spacy.blank("nb")(doc.text), doc) for doc in docs]
    return train(examples, docs, tmp_path_factory.mktemp("first") / "${x} $<b>", steps=40)


@pytest.mark.slow
def test_docs_in_and_a_result_out(first):
    assert entities(first.load(), "Kari Holm bor i Bodø nå .") == [("Kari Holm", "PER"), ("Bodø", "LOC")]
    assert first.load().lang == "nb" and first.score == 1
    assert any("too few to choose" in warning for warning in first.warnings)
    assert "<b>100.00</b>" in first._repr_html_() and "$&lt;b&gt;" in first._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("label", ["US$", "${paths.dev}"])
def test_a_new_label_is_taught_alone_and_stays_text(first, tmp_path, label):
    new = gold([("Ola fikk dollar i Bodø nå .", [(label, "dollar")])])
    tuned = train(new, new + gold()[:1], tmp_path, steps=40, from_model=first.path)
    assert not any("cannot learn" in warning for warning in tuned.warnings)
    nlp = tuned.load()
    assert ("dollar", label) in entities(nlp, new[0].text)
    for text in tiny.texts("norg")[1:]:
        assert entities(nlp, text) == entities(first.load(), text)
    assert calibration(tuned.path) == calibration(first.path)


@pytest.mark.slow
def test_the_starting_model_is_scored_and_fills_in_the_labels_that_the_data_lacks(first, tmp_path, capsys):
    new = gold([("Kari Holm bor i Bodø nå .", [("TIME", "nå")])])
    tuned = train(new, new, tmp_path / "with", from_model=first.path)
    assert "The starting model scores 0.00 on dev" in capsys.readouterr().out
    taught, *rehearsed = corpus(tuned)
    assert [span.label_ for span in taught.ents] == ["PER", "LOC", "TIME"]
    old = [doc for doc in rehearsed if doc.text != taught.text]
    assert {doc.text for doc in old} == set(tiny.texts("norg")[1:])
    assert {doc.user_data["marked_labels"] for doc in old} == {("LOC", "PER")}
    (alone,) = corpus(train(new, new, tmp_path / "without", from_model=first.path, rehearse=False))
    assert [span.label_ for span in alone.ents] == ["TIME"]


@pytest.mark.slow
def test_each_repeat_of_the_new_data_counts_as_an_epoch_and_lowers_the_rate(first, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "_LEAST_NEW_SHARE", 0.99)
    monkeypatch.setattr(fine_tuning, "_MOST_REPEATS", 5)
    monkeypatch.setattr(schedule, "_LEAST_STEPS", 1)
    new = gold([("Ola bor i Bodø nå .", [("PER", "Ola")])])
    overrides = {"training.eval_frequency": 1}
    tuned = spacy_ner_grammar.train(new, new, output=tmp_path, from_model=first.path, overrides=overrides)
    assert sum(doc.text == new[0].text for doc in corpus(tuned)) == 5
    training = spacy.util.load_config(tmp_path / "config.cfg")["training"]
    # The config has 15 epochs at a rate of 0.002, and this corpus fits in one batch.
    assert training["max_steps"] == 3
    assert training["optimizer"]["learn_rate"]["rate"] == pytest.approx(0.0004)


def test_refitting_trains_on_dev_too_and_keeps_the_first_runs_calibration_and_score(tmp_path):
    docs = gold()
    result = train(docs[:2], docs[2:], tmp_path, steps=10, refit=True)
    assert [doc.text for doc in corpus(result)] == tiny.texts("norg")
    held_out = tmp_path / "held-out/model-best"
    assert calibration(result.path) == calibration(held_out) != [1, 0]
    assert result.load().meta["performance"] == spacy.load(held_out).meta["performance"]
    assert result.history == json.loads((held_out.parent / "history.json").read_text())


@pytest.mark.slow
def test_a_transformer_is_refitted_from_the_first_runs_weights(tiny_bert, tmp_path):
    docs, fast = gold(), {"training.optimizer.learn_rate.rate": 0.02}
    options = {"config": "transformer", "encoder": tiny_bert, "refit": True}
    result = train(docs[:2] * 12, docs[2:3], tmp_path, 40, fast, **options)
    assert result.load().config["training"]["max_steps"] == 2
    # So few steps from random weights would find nothing.
    assert tiny.found(result.load()(docs[0].text), "norg") == sorted(tiny.CORPORA["norg"][0][1])


def test_the_reported_score_is_the_saved_models(sample, tmp_path):
    overrides = {"components.norg.threshold": 0.5, "training.eval_frequency": 30}
    result = train(sample / "dev.conllu", sample / "test.conllu", tmp_path, 30, overrides, lang="nb")
    nlp = result.load()
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in read_docs(sample / "test.conllu", nlp)[0]]
    assert 0 < result.score == nlp.evaluate(examples)["ents_f"]
    assert result.evaluate().figures["overall"]["f1"] == pytest.approx(result.score)
    assert nlp.meta["performance"]["ents_f"] == pytest.approx(result.score, abs=1e-9)


def test_labels_are_mapped_and_the_programs_ops_come_back(tmp_path, capsys):
    ops = get_current_ops()
    result = train(gold(), gold(), tmp_path, labels="PER=PERSON", quiet=True)
    assert result.load().get_pipe("norg").labels == ("PERSON",)
    assert get_current_ops() is ops and capsys.readouterr().out == ""


def test_a_folder_that_another_run_writes_is_refused(tmp_path):
    with (
        locked_folder(tmp_path),
        ThreadPoolExecutor(1) as other,
        pytest.raises(InputError, match="another run"),
    ):
        other.submit(train, gold(), gold(), tmp_path).result()


def test_a_failed_write_mentions_resuming(tmp_path, monkeypatch):
    def fill_the_disk(*arguments):
        save(*arguments)
        raise OSError(28, "No space left on device")

    save = loop.save_checkpoint
    monkeypatch.setattr(loop, "save_checkpoint", fill_the_disk)
    with pytest.raises(OSError, match="--resume"):
        train(gold(), gold(), tmp_path)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (["Ola bor her."], {}, "this has a str"),
        ([], {}, "holds no Docs"),
        (gold(), {"encoder": "bert"}, "--encoder needs a config with a transformer"),
    ],
)
def test_a_mistake_is_named(tmp_path, data, options, message):
    with pytest.raises(InputError, match=message):
        train(data, gold(), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_tokenizer_learns_the_splits_that_the_entities_need(export, tmp_path):
    rows = [(f"Vi så IL{n}/vev og km2/t{n} i Bodø2-området .", [("GEN", f"IL{n}")]) for n in range(4)]
    data = export("data.jsonl", rows)
    text = "IL9/vev i Bodø2-området"
    before = [token.text for token in spacy.blank("nb")(text)]
    after = [token.text for token in train(data, data, tmp_path / "out", lang="nb").load()(text)]
    assert before[0] == "IL9/vev" and after == ["IL9", "/", "vev", *before[1:]]


@pytest.mark.slow
def test_silver_labels_teach_what_the_gold_does_not(tmp_path):
    record = {
        "text": "Vi møtte Per Berg i går .",
        "spans": [{"start": 9, "end": 17, "label": "PER", "score": 1}],
    }
    (tmp_path / "silver.jsonl").write_text(f"{json.dumps(record)}\n" * 5)
    overrides = {"corpora.silver.swap_share": 0.0, "training.batcher.size": 60}
    result = train(gold(), gold(), tmp_path / "out", 40, overrides, silver=tmp_path / "silver.jsonl")
    assert entities(result.load(), record["text"]) == [("Per Berg", "PER")]
    assert result.load().config["training"]["train_corpus"] == "corpora.silver"


@pytest.mark.parametrize(
    ("name", "is_input", "message"),
    [
        ("corpus/train.spacy", True, "overwrite the input"),
        ("corpus/train.spacy", False, "no run wrote it"),
        ("config.cfg", False, "no run wrote it"),
    ],
)
def test_the_users_own_files_in_the_output_folder_are_kept(tmp_path, name, is_input, message):
    write_docs(gold(), tmp_path / "corpus" / "mine.spacy")
    (tmp_path / "corpus" / "mine.spacy").rename(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match=message):
        train(tmp_path / name if is_input else gold(), gold(), tmp_path, lang="nb", overwrite=True)
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.slow
def test_the_saved_pipeline_holds_no_word_of_its_text(first):
    files = [path.read_bytes().lower() for path in first.path.rglob("*") if path.is_file()]
    assert len(files) > 5 and not any(word.encode() in data for word in ("holm", "bodø") for data in files)


def test_docs_keep_their_marked_labels_and_may_hold_anything_else(tmp_path):
    docs = gold()
    docs[0].user_data |= {"marked_labels": ["PER", "LOC"], "unsaveable": object()}
    assert set(corpus(train(docs, gold(), tmp_path))[0].user_data["marked_labels"]) == {"PER", "LOC"}


def test_the_configs_logger_gets_each_evaluation(tmp_path):
    logger = {"@loggers": "spacy.ConsoleLogger.v3", "output_file": str(tmp_path / "log.jsonl")}
    config = shipped_config("norg")
    config["training"]["logger"] = logger
    config.to_disk(tmp_path / "own.cfg", interpolate=False)
    result = train(
        gold(), gold(), tmp_path / "out", 4, {"training.eval_frequency": 2}, config=tmp_path / "own.cfg"
    )
    logged = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [(row["step"], row["losses"]["norg"]) for row in logged] == [
        (row["step"], pytest.approx(row["loss"])) for row in result.history
    ]
    assert len(logged) == 2


@pytest.mark.slow
def test_small_data_with_no_dev_file_keeps_the_last_model_and_then_trains_on_every_label(sample, tmp_path):
    result = train(sample / "train.conllu", None, tmp_path, 6, {"training.eval_frequency": 2}, lang="nb")
    assert all(row["saved"] for row in result.history) and len(result.history) == 3
    assert len(corpus(result)) == len(read_docs(sample / "train.conllu", spacy.blank("nb"))[0])
    origin = read_provenance(result.path)
    assert json.loads((tmp_path / "history.json").read_text())[-1]["score"] == pytest.approx(result.score)
    assert origin.is_refitted and origin.dev is None and origin.held_out == tmp_path / "held-out/model-best"
    assert result.evaluate().figures["overall"]["f1"] == pytest.approx(result.score)


@pytest.mark.slow
@pytest.mark.parametrize("factory", tiny.FACTORIES)
def test_the_model_follows_from_the_data(factory, tmp_path):
    docs = [tiny.gold_doc(spacy.blank(tiny.LANGS[factory]), *row) for row in tiny.CORPORA[factory]]
    nlp = spacy_ner_grammar.train(docs, docs, output=tmp_path, base="none", epochs=1).load()
    assert nlp.pipe_names == [factory] and nlp.get_pipe_config(factory).get("set_ents", True)


@pytest.mark.slow
def test_small_chinese_data_gets_a_narrow_network_unless_the_user_sizes_it(tmp_path):
    docs = [tiny.gold_doc(spacy.blank("zh"), *row) for row in tiny.CORPORA["bem_ner"]]
    overrides = {"components.bem_ner.model.hidden_width": 32}
    nlp = spacy_ner_grammar.train(
        docs, docs, output=tmp_path, base="none", epochs=1, overrides=overrides
    ).load()
    model = nlp.get_pipe_config("bem_ner")["model"]
    assert (model["input_width"], model["input_norm"], model["hidden_width"]) == (96, True, 32)


@pytest.mark.slow
def test_a_transformer_is_fine_tuned_further_on_a_transformers_schedule(tiny_bert, tmp_path):
    start = train(gold(), gold(), tmp_path / "start", 1, config="transformer", encoder=tiny_bert)
    tuned = train(gold(), gold(), tmp_path / "tuned", 1, from_model=start.path)
    assert tuned.load().config["training"]["dropout"] == start.load().config["training"]["dropout"] == 0.15


@pytest.mark.slow
def test_an_invisible_character_hides_no_punctuation(tmp_path):
    docs = gold([("Kari Holm bor i ( Bodø ) nå .", [("PER", "Kari Holm"), ("LOC", "Bodø")])])
    nlp = train(docs, docs, tmp_path, 30).load()
    assert entities(nlp, "Kari Holm bor i \u200b(Bodø)\u200e nå .")[-1] == ("Bodø", "LOC")


def test_an_extra_corpus_may_be_a_data_frame(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame([{"text": "Eva kom .", "entities": [(0, 3, "PER")]}])
    assert corpus(train(gold(), gold(), tmp_path, extra=[frame]))[-1].text == "Eva kom ."
