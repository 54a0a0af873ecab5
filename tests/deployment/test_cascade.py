"""A fast stage that is unsure and wrong about one sentence, and a slow one that knows it."""

import json
import pickle
from pathlib import Path

import pytest
import spacy
import tiny
from spacy.language import Language
from spacy.training import Example
from typer.testing import CliRunner

from spacy_ner_grammar import annotate, cascade, evaluate
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.deployment.card import model_card
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import write_docs
from spacy_ner_grammar.runtime.candidates import find_candidates
from spacy_ner_grammar.runtime.cascading import FORMAT_VERSION
from spacy_ner_grammar.runtime.learned import Calibration

RELEASED = Path(__file__).parent / "released" / "cascades"  # Never made again.


def gold(nlp, factory):
    # A stage writes contiguous entities alike whatever its kind, so the others are left out here.
    whole = [
        (text, [entity for entity in found if len(entity) == 2]) for text, found in tiny.CORPORA[factory]
    ]
    return [tiny.gold_doc(nlp, text, found) for text, found in whole]


@pytest.fixture(scope="module", params=tiny.FACTORIES)
def factory(request):
    return request.param


@pytest.fixture(scope="module")
def stages(factory, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    for name in "fast", "slow":
        nlp = tiny.untrained(factory)
        docs = gold(nlp, factory)
        if name == "fast":
            docs += [tiny.gold_doc(nlp, docs[1].text, [])] * 3
        tiny.train(nlp, [Example(nlp.make_doc(doc.text), doc) for doc in docs], steps=50)
        nlp.to_disk(folder / name)
    write_docs(gold(nlp, factory), folder / "corpus" / "dev.spacy")
    return folder


@pytest.fixture(scope="module")
def result(stages):
    return cascade(stages / "fast", stages / "slow", stages / "both", share=0.4)


def f1(model, stages):
    return evaluate(model, stages / "corpus" / "dev.spacy").figures["overall"]["f1"]


def test_escalating_the_uncertain_sentence_alone_gives_the_slow_stages_accuracy(stages, result, factory):
    assert f1(stages / "fast", stages) == pytest.approx(result.curve[0].f1)
    # Alone, the fast stage misses that sentence's entities: 1 of 6 for tcaa, and 2 of 6 for the others.
    assert result.curve[0].f1 == pytest.approx(10 / 11 if factory == "tcaa" else 8 / 10)
    assert f1(result.path, stages) == result.chosen.f1 == result.curve[-1].f1 == 1
    assert [result.curve[0].share, result.curve[-1].share] == [0, 1]
    nlp = spacy.load(result.path)
    docs = list(nlp.pipe(tiny.texts(factory)))
    assert nlp.get_pipe("cascade").share == result.chosen.share == len(docs[1]) / sum(map(len, docs))
    assert (result.path / "cascade.png").read_bytes().startswith(b"\x89PNG")
    assert nlp.meta["cascade"]["chosen"]["f1"] == 1
    assert result.gain.value == pytest.approx(1 - f1(stages / "fast", stages))
    assert not result.has_gain  # It rests on one sentence.
    card = model_card(nlp, result.path)
    assert "| dev | raw text | 100.0 | 100.0 | 100.0 |" in card and "are calibrated" in card


def test_the_slow_stage_reads_only_the_share_asked_for_and_a_steady_gain_shows(
    stages, factory, tmp_path, monkeypatch
):
    docs = gold(spacy.blank(tiny.LANGS[factory]), factory) * 10
    slow_texts, pipe = [], Language.pipe

    def recording(nlp, texts, **options):
        texts = list(texts)
        slow_texts.extend(texts if nlp.path == stages / "slow" else [])
        return pipe(nlp, texts, **options)

    monkeypatch.setattr(Language, "pipe", recording)
    result = cascade(stages / "fast", stages / "slow", tmp_path / "out", share=0.4, dev=docs, curve=())
    assert slow_texts == [docs[1].text] * 10
    assert result.has_gain and result.curve == [result.chosen] and result.words_per_second > 0


def test_no_stage_keeps_a_word_of_dev(stages, factory, tmp_path):
    nlp = spacy.blank(tiny.LANGS[factory])
    docs = [*gold(nlp, factory), tiny.gold_doc(nlp, "Quorvathine 龘", [])]
    path = cascade(stages / "fast", stages / "slow", tmp_path / "out", share=1, dev=docs, curve=()).path
    stored = [json.loads(file.read_bytes()) for file in path.rglob("strings.json")]
    assert len(stored) == 2 and not any({"Quorvathine", "龘"}.intersection(each) for each in stored)


def test_a_texts_result_does_not_depend_on_its_batch(result, factory):
    nlp = spacy.load(result.path)
    texts = ["", *tiny.texts(factory), " ".join(tiny.texts(factory) * 3), " "]
    together = [tiny.found(doc, factory, 3) for doc in nlp.pipe(texts)]
    assert together == [tiny.found(nlp(text), factory, 3) for text in texts]
    assert together[2]
    if factory == "bem_ner":
        assert len(nlp(texts[1])._.entity_starts) == len(texts[1])


@pytest.mark.parametrize("setting", [{"doubt_threshold": 1.0}, {"threshold": 1.0}])
def test_both_thresholds_are_set_on_loading(result, factory, setting):
    text = tiny.texts(factory)[1]
    assert tiny.found(spacy.load(result.path)(text), factory)
    assert not tiny.found(spacy.load(result.path, config={"components": {"cascade": setting}})(text), factory)


def test_a_cascade_is_measured_and_saved_with_a_threshold_for_each_label(stages, factory, tmp_path):
    label = tiny.CORPORA[factory][0][1][0][0]
    fast = spacy.load(stages / "fast", config={f"components.{factory}.threshold": f"1,{label}=0.1"})
    fast.to_disk(tmp_path / "fast")
    dev = stages / "corpus" / "dev.spacy"
    result = cascade(tmp_path / "fast", stages / "slow", tmp_path / "out", dev=dev, curve=(), quiet=True)
    nlp = result.load()
    assert {found[0] for text in tiny.texts(factory) for found in tiny.found(nlp(text), factory)} == {label}
    assert result.f1 == pytest.approx(evaluate(nlp, dev).f1) and result.f1 < 1


def test_a_saved_cascade_reads_a_thousand_texts_at_a_time(stages, factory, tmp_path):
    fast = spacy.load(stages / "fast", config={"nlp.batch_size": 256})
    fast.to_disk(tmp_path / "fast")
    joined = cascade(tmp_path / "fast", stages / "slow", tmp_path / "both", dev=gold(fast, factory), curve=())
    assert (fast.batch_size, spacy.load(joined.path).batch_size) == (256, 1000)


def test_a_rulers_entity_is_kept_where_the_slow_stage_disagrees(result, factory):
    nlp, (text, entities) = spacy.load(result.path), tiny.CORPORA[factory][1]
    name = entities[-1][1]
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "RULE", "pattern": name}])
    nlp.get_pipe("cascade").cfg["doubt_threshold"] = 0.0
    doc = nlp(text)
    assert (name, "RULE") in [(span.text, span.label_) for span in doc.ents]
    assert (entities[-1] in tiny.found(doc, factory)) == (factory == "tcaa")


def test_it_survives_bytes_pickling_and_saving_again_and_is_a_slow_stage_itself(
    stages, result, factory, tmp_path
):
    nlp, text = spacy.load(result.path), tiny.texts(factory)[1]
    nlp.to_disk(tmp_path / "again")
    rebuilt = spacy.util.get_lang_class(nlp.lang).from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in rebuilt, pickle.loads(pickle.dumps(nlp)), spacy.load(tmp_path / "again"):
        assert tiny.found(copy(text), factory, 6) == tiny.found(nlp(text), factory, 6) != []
    three = spacy.load(cascade(stages / "fast", result.path, tmp_path / "three", share=1).path)
    pipelines = spacy.load(stages / "fast"), nlp, three
    first, second, joined = (find_candidates(each, [text])[0][1] for each in pipelines)
    likeliest = max(joined, key=joined.get)
    assert second[likeliest] > first[likeliest] + 0.1
    assert joined[likeliest] == pytest.approx((first[likeliest] + second[likeliest]) / 2)


def test_a_teachers_labels_serve_as_dev_only_for_want_of_gold_and_are_called_that(
    stages, factory, as_run, tmp_path
):
    docs = gold(spacy.blank(tiny.LANGS[factory]), factory)
    student = as_run(stages / "fast", tmp_path / "student", train=docs[3:], dev=docs[:3], is_gold=False)
    assert cascade(student, stages / "slow", tmp_path / "gold", curve=()).measurement.is_gold
    result = cascade(student, student, tmp_path / "silver", curve=())
    assert "dev.spacy holds a teacher's labels" in str(result)
    assert result.load().get_pipe("cascade").first.learned.calibration == Calibration()
    card = model_card(result.load(), result.path)
    assert "| dev, agreement with its teacher |" in card and "are not calibrated" in card


def test_it_is_never_fitted_on_text_that_a_stage_was_trained_on(stages, factory, as_run, tmp_path):
    docs = gold(spacy.blank(tiny.LANGS[factory]), factory)
    fast = as_run(stages / "fast", tmp_path / "fast", train=docs[3:], dev=docs[:3])
    slow = as_run(stages / "slow", tmp_path / "slow", train=docs[1:2], dev=docs[:1])
    # The one sentence on which the fast stage is wrong is left out.
    result = cascade(fast, slow, tmp_path / "out", share=0, curve=())
    assert result.f1 == 1 and "1 of the 3 sentences" in str(result)
    with pytest.raises(InputError, match="trained on the data of --dev"):
        cascade(fast, slow, tmp_path / "none", dev=docs[1])


def test_for_a_refitted_stage_the_run_that_held_dev_out_is_measured(stages, factory, as_run, tmp_path):
    docs = gold(spacy.blank(tiny.LANGS[factory]), factory)
    splits = {"train": docs[3:], "dev": docs[:3]}
    refitted = as_run(stages / "slow", tmp_path / "run", **splits, is_refitted=True)
    with pytest.raises(InputError, match="no dev split that neither pipeline was trained on"):
        cascade(refitted, refitted, tmp_path / "none")

    as_run(stages / "fast", tmp_path / "run" / "held-out", **splits)
    for number, dev in enumerate([None, splits["dev"]]):
        result = cascade(refitted, refitted, tmp_path / str(number), share=1, dev=dev, curve=())
        assert result.f1 == pytest.approx(f1(stages / "fast", stages)) and "before the refit" in str(result)
        assert f1(result.path, stages) == 1
        assert "then refitted" in model_card(result.load(), result.path)
    three_stages = cascade(refitted, result.path, tmp_path / "three", share=1, curve=())
    assert three_stages.f1 == pytest.approx(result.f1) and f1(three_stages.path, stages) == 1


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_release_gives_its_recorded_output(version):
    folder = RELEASED / f"format-{version}"
    nlp = spacy.load(folder)
    for text, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        entities = tiny.found(tiny.run(nlp, text), "norg", 6)
        assert [list(entity[:-1]) for entity in entities] == [entity[:-1] for entity in expected]
        assert [entity[-1] for entity in entities] == pytest.approx([e[-1] for e in expected], abs=5e-3)
    assert 0 < nlp.get_pipe("cascade").share < 1


def test_annotate_runs_it(result, factory, tmp_path):
    text = tiny.texts(factory)[1]
    annotate(result.path, [text], tmp_path / "out.jsonl")
    spans = json.loads((tmp_path / "out.jsonl").read_bytes())["spans"]
    found = sorted((span["label"], text[span["start"] : span["end"]]) for span in spans)
    assert found == tiny.found(spacy.load(result.path)(text), factory) != []


def test_the_command_prints_the_curve_and_loses_nothing(stages, result, saved, factory, tmp_path):
    def run(slow, output, *options):
        return CliRunner().invoke(
            app, ["cascade", str(stages / "fast"), str(slow), "--output", str(output), *options]
        )

    assert "<- saved" in run(stages / "slow", tmp_path / "out", "--share", "0.4").output
    other = saved / ("norg" if factory == "tcaa" else "tcaa")
    for arguments, message in [
        ((stages / "slow", tmp_path / "out"), "pass --overwrite"),
        ((stages / "slow", stages, "--overwrite"), "would overwrite the input"),
        ((stages / "slow", tmp_path / "new", "--share", "15"), "from 0 to 1"),
        ((other, tmp_path / "new"), "Only the slow one has: " + ("LOC, PER" if factory == "tcaa" else "DNA")),
    ]:
        error = run(*arguments).exception
        assert isinstance(error, InputError) and message in str(error)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
