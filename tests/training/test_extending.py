"""`train --from` a pipeline that has no component of ours."""

import contextlib
import io

import pytest
import spacy
import tiny

import spacy_ner_grammar
from spacy_ner_grammar.deployment.card import model_card
from spacy_ner_grammar.runtime.candidates import find_candidates
from spacy_ner_grammar.training import loop

SMALL = {"input_width": 16, "hidden_width": 24, "averaging": 0.0, "words.n_rows": 256, "words.pieces": None}
RULES = {"Gordon Ramsay": "PERSON", "Parmesan": "ORG", "Monday": "DATE", "quince": "FOOD"}
FOODS = "Parmesan cheese", "garlic", "zorblatt"
FRAMES = "Gordon Ramsay likes {} .", "We ate {} on Monday .", "Add the {} now .", "Is {} good ?"
TEXT = "Gordon Ramsay likes Parmesan cheese ."
FOUND = [("Gordon Ramsay", "PERSON"), ("Parmesan cheese", "FOOD")]


def labelled(foods=FOODS, label="FOOD"):
    texts = [(frame.format(food), frame.index("{"), len(food)) for frame in FRAMES for food in foods]
    return [(text, {"entities": [(start, start + length, label)]}) for text, start, length in texts]


def train(data, start, output, dev=None, steps=12, model="norg", **options):
    overrides = {"training.max_steps": steps, "training.optimizer.learn_rate.rate": 0.03}
    if model:
        overrides |= {f"components.{model}.model.{key}": value for key, value in SMALL.items()}
    overrides |= options.pop("overrides", {})
    return spacy_ner_grammar.train(data, dev, from_model=start, output=output, overrides=overrides, **options)


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


def empty(folder, factories, lang="en"):
    nlp = spacy.blank(lang)
    for factory in factories:
        pipe = nlp.add_pipe(factory)
        if hasattr(pipe, "add_label"):
            pipe.add_label("OLD")
    nlp.initialize()
    nlp.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    nlp = spacy.blank("en")
    tiny.add_vectors(nlp)
    nlp.tokenizer.add_special_case("gimme", [{"ORTH": "gim"}, {"ORTH": "me"}])
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("sentencizer", name="spare")
    nlp.disable_pipe("spare")
    patterns = [{"label": label, "pattern": name, "id": name} for name, label in RULES.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.meta.update(name="stock", version="3.0.0", license="CC0", description="The stock pipeline.")
    nlp.to_disk(folder := tmp_path_factory.mktemp("stock"))
    return folder


@pytest.fixture(scope="module")
def extended(stock, tmp_path_factory):
    """A refitted run, and what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = train(labelled() * 3, stock, tmp_path_factory.mktemp("extended"))
    return result, printed.getvalue()


def test_the_old_components_and_labels_stay_beside_the_new(extended):
    result, _ = extended
    nlp = result.load()
    assert nlp.component_names == ["sentencizer", "spare", "entity_ruler", "norg"]
    assert nlp.disabled == ["spare"] and nlp.vocab["Ola"].has_vector and len(nlp("gimme")) == 2
    doc = nlp(TEXT)
    assert entities(doc) == FOUND
    assert [span.id_ for span in doc.ents] == ["Gordon Ramsay", ""]
    assert result.score == 1, "the old labels are no mistakes"
    assert result.evaluate().f1 == 1
    # Both have this label, and only the old pipeline knows this name.
    assert ("quince", "FOOD") in entities(nlp("Gordon Ramsay likes quince"))


def test_it_trains_as_a_plain_run_would(extended, stock, tmp_path):
    result, _ = extended
    options = {"lang": "en", "base": stock, "refit": False}
    alone = train(labelled() * 3, None, tmp_path, **options)
    assert [row["loss"] for row in alone.history] == [row["loss"] for row in result.history]
    config = spacy.util.load_config(result.output / "config.cfg")
    assert (
        config["corpora"]["train"]["swap_share"] > 0 and config["components"]["norg"]["model"]["input_norm"]
    )


def test_it_prints_the_new_f1_and_how_the_old_labels_changed(extended):
    report = extended[1].partition("On dev:\n")[2]
    assert "FOOD: F1 100.0." in report and "are kept (100.0%)" in report and "Lost" not in report
    assert "where they overlap a gold one: ORG" in report


def test_no_word_of_the_data_is_saved(extended):
    files = [file for file in extended[0].path.rglob("*") if file.is_file()]
    assert not [file for file in files if b"zorblatt" in file.read_bytes()]


def test_a_replaced_entity_is_no_candidate(extended):
    [(_, candidates)] = find_candidates(extended[0].load(), [TEXT], floor=0.5)
    assert sorted((TEXT[entity.start : entity.end], entity.label) for entity in candidates) == FOUND


def test_dev_decides_that_old_entities_stay(stock, tmp_path):
    # Training teaches a name that dev then shows to be no food.
    dev = labelled(["garlic"]) * 6 + [(text, {"entities": []}) for text, _ in labelled(["Parmesan cheese"])]
    result = train(labelled(), stock, tmp_path, dev=dev, steps=8, refit=True, quiet=True)
    first = spacy.load(tmp_path / "held-out" / "model-best")
    doc = first(TEXT)
    assert entities(doc) == [("Gordon Ramsay", "PERSON"), ("Parmesan", "ORG")]
    assert [span.text for span in doc.spans["norg"]] == ["Parmesan cheese"]
    fitted = first.get_pipe_config("norg")["replace_threshold"]
    assert result.load().get_pipe_config("norg")["replace_threshold"] == fitted > 0.7


def test_it_resumes(stock, tmp_path, monkeypatch):
    options = {"dev": labelled(), "steps": 2, "overrides": {"training.eval_frequency": 1}}
    whole = train(labelled(), stock, tmp_path / "whole", **options)
    checkpoint = loop._Trainer.checkpoint

    def interrupt(trainer):
        checkpoint(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Trainer, "checkpoint", interrupt)
        train(labelled(), stock, tmp_path / "broken", **options)
    resumed = train(labelled(), stock, tmp_path / "broken", resume=True, **options)
    for file in "norg/weights.safetensors", "norg/cfg":
        assert (resumed.path / file).read_bytes() == (whole.path / file).read_bytes()


def test_it_is_fine_tuned_again_and_no_card_scores_on_what_it_inherits(extended, tmp_path):
    drinks = labelled(["tea", "Monday beer"], "DRINK")
    tuned = train(drinks, extended[0].path, tmp_path / "tuned", dev=drinks, model=None, rehearse=False)
    nlp = tuned.load()
    assert nlp.component_names == extended[0].load().component_names and tuned.score == 1
    found = entities(nlp("Gordon Ramsay likes Monday beer ."))
    assert found == [("Gordon Ramsay", "PERSON"), ("Monday beer", "DRINK")]
    assert "| dev |" in model_card(nlp, tuned.path)

    again = train(drinks, tuned.path, tmp_path / "again", dev=labelled(), steps=1, model=None, rehearse=False)
    assert "None was measured" in model_card(again.load(), again.path)
    with pytest.raises(spacy_ner_grammar.errors.InputError, match="was trained on the data"):
        spacy_ner_grammar.export(again.path, tmp_path / "exported", check=labelled())


def test_the_export_is_the_whole_pipeline_with_a_true_card(extended, tmp_path):
    result = spacy_ner_grammar.export(extended[0].path, tmp_path / "exported", precision="float")
    nlp = result.load()
    assert entities(nlp(TEXT)) == FOUND and nlp.pipe_names == ["sentencizer", "entity_ruler", "norg"]
    assert nlp.vocab["Ola"].has_vector
    card = model_card(nlp, result.path)
    for line in "`entity_ruler`: DATE, FOOD, ORG, PERSON", "cover only FOOD.", "en\\_stock 3.0.0", "replaces":
        assert line in card
    assert "The stock pipeline." not in card


def test_it_goes_before_merging_and_is_scored_despite_a_span_categorizer(tmp_path):
    start = empty(tmp_path / "stock", ["ner", "spancat", "merge_entities"])
    result = train(labelled(["garlic"]), start, tmp_path / "out", dev=labelled(["garlic"]), steps=10)
    assert result.load().pipe_names == ["ner", "spancat", "norg", "merge_entities"]
    assert result.score == result.evaluate().f1 == 1


def test_nested_labels_leave_a_span_categorizer_its_group(tmp_path):
    data = [tiny.gold_doc(spacy.blank("en"), *row) for row in tiny.CORPORA["tcaa"]]
    result = train(data, empty(tmp_path / "stock", ["spancat"]), tmp_path / "out", data, model="tcaa")
    doc = result.load()(tiny.texts("tcaa")[0])
    assert entities(doc) == [("IL2 gene", "DNA")] and len(doc.spans["tcaa"]) == 2
    assert {span.label_ for span in doc.spans["sc"]} <= {"OLD"} and result.score > 0.5


def test_a_chinese_pipeline_with_no_entities_gets_bem(tmp_path):
    data = [tiny.gold_doc(spacy.blank("zh"), *row) for row in tiny.CORPORA["bem_ner"]]
    start = empty(tmp_path / "stock", ["sentencizer"], "zh")
    result = train(data, start, tmp_path / "out", data, steps=1, model=None, quiet=True)
    assert result.load().pipe_names == ["sentencizer", "bem_ner"]
