import json
from dataclasses import replace

import pytest
import spacy
import tiny

from spacy_ner_grammar import add_names, train
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats.name_lists import read_names
from spacy_ner_grammar.runtime.gazetteer import Name

# Words that each overfitted model is sure are no entity.
UNLIKELY = {"norg": ("LOC", "mye"), "bem_ner": ("LOC", "下雨"), "tcaa": ("cell", "seen today")}


def weigh(pipe, weight):
    pipe.learned.gazetteer = replace(pipe.learned.gazetteer, weight=weight)


def test_a_name_is_weighed_against_the_context_and_saved(nlp, factory, tmp_path):
    label, name = UNLIKELY[factory]
    text = tiny.texts(factory)[-1]
    add_names(nlp, [(name, label)])
    weigh(nlp.get_pipe(factory), 0.5)
    assert tiny.found(tiny.run(nlp, text), factory) == []
    weigh(nlp.get_pipe(factory), 60.0)
    nlp.to_disk(tmp_path)
    for loaded in spacy.load(tmp_path), nlp.from_bytes(nlp.to_bytes()):
        assert tiny.found(tiny.run(loaded, text), factory) == [(label, name)]
    (tmp_path / factory / "names.npz").unlink()
    with pytest.raises(InputError, match=r"names\.npz: missing"):
        spacy.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [(("Oslo", "CITY"), "no label 'CITY'"), ((" ", "LOC"), "1 to 500")]
)
def test_a_bad_name_is_refused_and_none_is_added(saved, name, message):
    nlp = spacy.load(saved / "norg")
    with pytest.raises(InputError, match=message):
        add_names(nlp, [("Bergen", "LOC"), name])
    assert not nlp.get_pipe("norg").learned.gazetteer


def test_dev_turns_off_a_list_that_misleads(saved):
    nlp = spacy.load(saved / "norg")
    pipe = nlp.get_pipe("norg")
    add_names(nlp, [("Kari Holm", "LOC"), ("Mo i Rana", "PER"), ("Ola", "LOC"), ("Bodø", "PER")])
    weigh(pipe, 60.0)
    assert ("LOC", "Kari Holm") in tiny.found(tiny.run(nlp, tiny.texts("norg")[0]), "norg")
    pipe.calibrate(tiny.examples(nlp, "norg"))
    for text, entities in tiny.CORPORA["norg"]:
        assert tiny.found(tiny.run(nlp, text), "norg") == sorted(entities)


def test_token_patterns_of_plain_words_are_names_and_others_are_refused_by_line(tmp_path):
    patterns = ["Acme  AS", [{"TEXT": "Mo"}, {"ORTH": "i"}], [{"lower": "san"}, {"LOWER": "josé"}]]
    path = tmp_path / "names.jsonl"
    path.write_text("".join(json.dumps({"label": "X", "pattern": each}) + "\n" for each in patterns))
    assert list(read_names(path)) == [Name("Acme AS", "X"), Name("Mo i", "X"), Name("san josé", "X", True)]
    with path.open("a") as stream:
        stream.write(json.dumps({"label": "X", "pattern": [{"IS_DIGIT": True}]}))
    with pytest.raises(InputError, match=r"names\.jsonl:4: this pattern is more than words"):
        list(read_names(path))


@pytest.mark.slow
def test_train_takes_lists_and_the_training_names_and_fine_tuning_keeps_them(export, tmp_path):
    data = export("gold.jsonl", tiny.CORPORA["norg"])
    names = tmp_path / "names.csv"
    names.write_text("\ufeffName;Label\r\nTromsø;GPE\r\nmai;DATE\r\n", encoding="utf-8")
    options = {"overrides": {"training.max_steps": 2}, "quiet": True}
    new = options | {"lang": "nb", "base": "none", "grammar": "none", "names": [names, "training"]}
    with pytest.raises(InputError, match=r"names\.csv: has the labels \['DATE', 'GPE'\]"):
        train(data, data, output=tmp_path / "first", **new)
    first = train(data, data, output=tmp_path / "first", labels="PER,LOC,GPE=LOC", **new)
    assert len(first.load().get_pipe("norg").learned.gazetteer) == 5
    names.write_text("name,label\nAlta,LOC\n")
    tuned = train(data, data, output=tmp_path / "tuned", from_model=first.path, names=names, **options)
    assert len(tuned.load().get_pipe("norg").learned.gazetteer) == 6


@pytest.mark.slow
def test_a_refit_adds_the_names_of_dev_and_the_scored_run_has_none_of_them(export, tmp_path):
    data, dev = (export(f"{n}.jsonl", [example]) for n, example in enumerate(tiny.CORPORA["norg"][:2]))
    options = {"lang": "nb", "base": "none", "grammar": "none", "names": "training", "refit": True}
    result = train(data, dev, output=tmp_path / "out", overrides={"training.max_steps": 1}, **options)
    in_train, in_dev = (len(entities) for _, entities in tiny.CORPORA["norg"][:2])
    assert (
        len(spacy.load(result.output / "held-out/model-best").get_pipe("norg").learned.gazetteer) == in_train
    )
    assert len(result.load().get_pipe("norg").learned.gazetteer) == in_train + in_dev
