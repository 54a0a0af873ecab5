"""`train` with unlabelled text, or for accuracy."""

import shutil
import sys
from functools import partial

import pytest
import spacy

from spacy_ner_grammar import evaluate, train
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.recipes import train as recipe
from spacy_ner_grammar.training import run

SIZES = {"input_width": 16, "hidden_width": 24, "averaging": 0.0, "words.n_rows": 256}
QUICK = {f"components.norg.model.{key}": value for key, value in SIZES.items()}
QUICK |= {"training.max_steps": 30, "training.eval_frequency": 30, "training.optimizer.learn_rate.rate": 0.03}
PEOPLE, PLACES = ["Ola", "Kari Holm", "Eva"], ["Bodø", "Mo i Rana", "Oslo"]


def pairs(frame):
    for person in PEOPLE:
        for place in PLACES:
            text = frame.format(person, place)
            found = [
                (text.index(name), text.index(name) + len(name), label)
                for name, label in ((person, "PER"), (place, "LOC"))
            ]
            yield text, {"entities": found}


def texts():
    return (text for n in range(8) for text, _ in pairs(f"{{}} bor i {{}} nå {n} ."))


def quickly(output, **options):
    data, dev = pairs("{} bor i {} nå ."), pairs("I dag bor {} i {} .")
    return train(data, dev, output=output, lang="nb", base="none", overrides=QUICK, **options)


def has_no_trained_component(path):
    return not list(path.rglob("*.safetensors")) and list(path.rglob("*.onnx"))


@pytest.mark.slow
def test_unlabelled_text_gives_an_exported_student_that_resumes_and_is_fine_tuned(
    tiny_bert, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(recipe, "LEAST_WORDS", 100)
    result = quickly(tmp_path / "out", texts=texts(), encoder=tiny_bert)
    printed = capsys.readouterr().out
    assert printed.index("The plan:") < printed.index("Training the small") and str(result) in printed
    assert [row.folder for row in result.models] == ["small", "transformer", "student", "model-best"]
    assert has_no_trained_component(result.path)
    assert [span.text for span in result.load()("Kari Holm bor i Oslo nå .").ents] == ["Kari Holm", "Oslo"]
    assert (
        0 < result.score == evaluate(result.path, result.output / "corpus/dev.spacy").figures["overall"]["f1"]
    )

    with monkeypatch.context() as patch:
        patch.setattr(run, "train_loop", pytest.fail)
        patch.setattr(recipe, "export", pytest.fail)
        assert quickly(result.output, texts=texts(), encoder=tiny_bert, resume=True).models == result.models

    moved = shutil.move(result.output, tmp_path / "moved")
    new = [("Det regner i morgen .", {"entities": [(11, 19, "TIME")]})]
    tuned = train(new, new, output=tmp_path / "tuned", from_model=moved / "model-best", epochs=1)
    assert tuned.load().get_pipe("norg").labels == ("LOC", "PER", "TIME")


@pytest.mark.slow
def test_a_student_that_is_clearly_worse_gives_way_to_the_small_model(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_WORDS", 100)
    monkeypatch.setattr(recipe, "make_plan", partial(make_plan_without_transformers, recipe.make_plan))
    untaught = {"training.max_steps": 1, "training.optimizer.learn_rate.rate": 1e-9}
    monkeypatch.setattr(
        recipe, "_distil", lambda options, *_: recipe._run(options, "student", overrides=QUICK | untaught)
    )
    small, student, best = quickly(tmp_path, texts=texts()).models
    assert best.description == "the small model, exported"
    assert student.f1.value < small.f1.value == best.f1.value


@pytest.mark.slow
def test_a_refitted_student_learns_dev_from_the_gold_and_not_from_its_teachers(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_WORDS", 100)
    monkeypatch.setattr(recipe, "make_plan", partial(make_plan_without_transformers, recipe.make_plan))
    monkeypatch.setattr(recipe, "_ship", lambda *_: sys.exit("trained"))
    # Only dev has this name.
    dev = [*pairs("I dag bor {} i {} ."), *[("Vi drar til Hell .", {"entities": [(12, 16, "LOC")]})] * 9]
    options = {"texts": texts(), "refit": True, "names": "training", "overrides": QUICK}
    with pytest.raises(SystemExit, match="trained"):
        train(pairs("{} bor i {} nå ."), dev, output=tmp_path, lang="nb", base="none", **options)
    first, second = (spacy.load(tmp_path / "student" / run / "model-best") for run in ("held-out", "."))
    assert [len(nlp.get_pipe("norg").learned.gazetteer) for nlp in (first, second)] == [6, 7]
    assert [span.text for span in second("Vi drar til Hell .").ents] == ["Hell"]


def make_plan_without_transformers(make_plan, *arguments, **options):
    return make_plan(*arguments, **options | {"transformers": False})._replace(n_words=100)


@pytest.mark.slow
def test_accuracy_averages_refitted_models_and_scores_their_first_runs(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "_MOST_BEHIND", 1.0)
    repeated = [text for text, _ in pairs("{} bor i {} nå .")] + ["Det regner ."]
    # Only dev has this label, so only a model that has seen dev can find it.
    dev = [*pairs("I dag bor {} i {} ."), *[("Vi drar i morgen .", {"entities": [(8, 16, "TIME")]})] * 9]
    options = {
        "optimize": "accuracy",
        "texts": repeated,
        "encoder": tiny_bert,
        "refit": True,
        "baseline": True,
    }
    result = train(
        pairs("{} bor i {} nå ."), dev, output=tmp_path, lang="nb", base="none", overrides=QUICK, **options
    )
    assert [row.folder for row in result.models] == ["baseline", "small", "transformer", "model-best"]
    assert "3 words, after 9 passages that repeat the gold" in result.warnings[-1]
    assert has_no_trained_component(result.path)
    nlp = result.load()
    assert [span.text for span in nlp("Kari Holm bor i Oslo nå .").ents] == ["Kari Holm", "Oslo"]
    assert [span.label_ for span in nlp("Vi drar i morgen .").ents] == ["TIME"]
    assert nlp.get_pipe("cascade").share == 1
    # At best, the first runs find the 18 names and none of the 9 times.
    assert 0 < result.score <= 2 * 18 / (18 + 27)
    assert result.score == pytest.approx(nlp.meta["cascade"]["chosen"]["f1"])
    assert not evaluate(result.path, tmp_path / "small/held-out/corpus/dev.spacy").figures["held_out"]


@pytest.mark.slow
def test_the_small_model_alone_is_compared_on_the_same_split_and_stays_trainable(tmp_path, capsys):
    result = quickly(tmp_path, baseline=True)
    assert [row.description for row in result.models] == ["spaCy's ner", "ours"]
    assert result.score == result.history[-1]["score"] and "--optimize accuracy" in capsys.readouterr().out
    assert spacy.load(tmp_path / "baseline/model-best").pipe_names == ["ner"]
    assert not has_no_trained_component(result.path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimize": "speed"}, "must be one of 'efficiency', 'accuracy'"),
        ({"minutes": 5}, "goes with --texts"),
        ({"optimize": "accuracy", "config": "paper"}, "choose their own models"),
        ({"texts": "missing"}, "missing: no such file"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        quickly(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_plan_of_the_users_own_is_kept(tmp_path):
    (tmp_path / "plan.json").write_text("mine")
    with pytest.raises(InputError, match="no run wrote it"):
        quickly(tmp_path, texts=texts())
    assert (tmp_path / "plan.json").read_text() == "mine"


@pytest.mark.slow
def test_the_model_of_a_plain_run_is_replaced_only_when_asked(tmp_path):
    quickly(tmp_path, texts=texts())
    plain = quickly(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="cannot be resumed"):
        quickly(tmp_path, texts=texts(), resume=True)
    assert not has_no_trained_component(plain.path)
    assert has_no_trained_component(quickly(tmp_path, texts=texts(), resume=True, overwrite=True).path)


def test_the_baseline_of_a_plain_run_is_not_in_the_way(tmp_path, monkeypatch):
    (tmp_path / "fingerprint").write_text("plain")
    (tmp_path / "baseline").mkdir()
    monkeypatch.setattr(recipe, "_train_small", lambda *_, **__: sys.exit("training"))
    with pytest.raises(SystemExit, match="training"):
        quickly(tmp_path, texts=texts(), overwrite=True)


@pytest.mark.slow
def test_a_student_gets_the_names_of_this_run(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "LEAST_WORDS", 100)
    monkeypatch.setattr(recipe, "make_plan", partial(make_plan_without_transformers, recipe.make_plan))
    monkeypatch.setattr(recipe, "run_distillation", lambda options: sys.exit(options.names[0].read_text()))
    names = tmp_path / "names.csv"
    for name in "Nils", "Siri", "Nils":
        names.write_text(f"name,label\n{name},PER\n")
        with pytest.raises(SystemExit, match=name):
            quickly(tmp_path / "$out", texts=texts(), names=names, overwrite=True)
