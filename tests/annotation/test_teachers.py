import pyarrow as pa
import pytest
import spacy
import tiny
from annotation.helpers import SMALL_SHARDS, read_jsonl, write_jsonl

import spacy_ner_grammar
from spacy_ner_grammar.annotation.teachers import describe_teacher, load_teacher
from spacy_ner_grammar.annotation.teachers.candidates import teacher_candidates
from spacy_ner_grammar.annotation.teachers.ensemble import Ensemble, Member, wrap
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.entities import Entity
from spacy_ner_grammar.training.silver_labels import read_silver


def found(text, spans):
    return [(text[span["start"] : span["end"]], span["label"], span["score"]) for span in spans]


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.csv").write_text(
        "Label;Name\nPER;Kari\nLOC;Mo\xa0i  Rana\nORG;Oslo\n", encoding="utf-8"
    )
    return tmp_path / "names.csv"


def test_a_gazetteer_votes_only_where_it_matches(model, names, annotate, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": "Kari og Ola i Oslo"}])
    annotate(source, tmp_path / "out.jsonl", "--candidates", model=f"{model}+{names}")
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    wanted = [("Kari", "PER", 0.95), ("Ola", "PER", 0.4), ("Oslo", "LOC", 0.4), ("Oslo", "ORG", 0.5)]
    assert found(row["text"], row["candidates"]) == wanted and "spans" not in row
    doc = load_teacher([model, names])(row["text"])
    assert [(span.text, span.label_) for span in doc.ents] == [("Kari", "PER"), ("Oslo", "ORG")]
    (merged,) = spacy_ner_grammar.annotate([model, names], ["Oslo"], candidates=True, labels="ORG=LOC")
    assert found(*merged) == [("Oslo", "LOC", 0.9)]


def test_a_list_of_names_is_a_table_or_patterns(names, tmp_path):
    patterns = [{"label": "PER", "pattern": "Kari"}, {"label": "LOC", "pattern": [{"LOWER": "mo"}, {}, {}]}]
    for path in names, write_jsonl(tmp_path / "names.jsonl", patterns):
        assert [span.text for span in load_teacher(path)("Kari i Mo i Rana.").ents] == ["Kari", "Mo i Rana"]
    names.write_text("name,label\nKari,PER\n,LOC\n")
    with pytest.raises(InputError, match=r"names\.csv:3: no name"):
        load_teacher(names)


@pytest.mark.slow
def test_our_components_give_rivals_and_keep_a_rulers_entities(saved):
    nlp = spacy.load(saved / "bem_ner")
    text = tiny.texts("bem_ner")[0]
    ((_, candidates),) = teacher_candidates(nlp, [text], floor=1e-9)
    assert candidates == nlp.get_pipe("bem_ner").likely_entities([nlp.make_doc(text)], 1e-9)[0]
    assert len(candidates) > len(nlp(text).ents) == 2
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "X", "pattern": "北京"}])
    (_, empty), (_, candidates) = teacher_candidates(nlp, ["", text])
    assert empty == {} and candidates[((5, 7),), "X"] == 1


def test_texts_in_memory_give_annotations_or_a_file(model, tmp_path):
    nlp = spacy.load(model)
    for texts in ["Kari", "Hei"], pa.array(["Kari", "Hei"]), map(nlp.make_doc, ["Kari", "Hei"]):
        assert [found(*each) for each in spacy_ner_grammar.annotate(nlp, texts)] == [
            [("Kari", "PER", 0.9)],
            [],
        ]
    with pytest.raises(InputError, match=r"<texts>:2: .*not a string"):
        spacy_ner_grammar.annotate(nlp, ["Kari", 5])
    summary = spacy_ner_grammar.annotate(model, [{"id": 7, "text": "Oslo"}, 5], tmp_path / "out.jsonl")
    assert (summary.counts.records, summary.counts.rejects) == (1, 1)
    assert read_jsonl(summary.output)[0]["id"] == 7


def test_an_unfinished_labelling_is_silver_already(annotate, tmp_path, monkeypatch):
    from spacy_ner_grammar.annotation.workspace import Workspace

    def save_two(self, result, save=Workspace.save):
        if result.number == 2:
            raise InputError("stopped")
        save(self, result)

    monkeypatch.setattr(Workspace, "save", save_two)
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": f"Kari {i}"} for i in range(30)])
    with pytest.raises(InputError, match="stopped"):
        annotate(source, tmp_path / "silver/out.jsonl", "--candidates", *SMALL_SHARDS)
    for path in "silver/out.jsonl", "silver":
        assert list(read_silver(tmp_path / path)) == [
            (f"Kari {i}", {(((0, 4),), "PER"): 0.9}) for i in range(16)
        ]


def test_a_folder_that_is_no_pipeline_is_called_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run" / "model-best").mkdir(parents=True)
    with pytest.raises(InputError, match=r"run: not a spaCy pipeline: it has no config\.cfg\. Did you mean"):
        load_teacher("run")
    (tmp_path / "run" / "config.cfg").touch()
    with pytest.raises(InputError, match=r"no meta\.json\. Did you mean run/model-best"):
        load_teacher("run")
    with pytest.raises(InputError, match="no such folder"):
        load_teacher("run/model-bets")


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


def scripted(labels, *spans):
    """A model that knows these labels, and gives any text these (start, end, label, probability)."""

    def within(text):
        return {Entity(((start, end),), label): p for start, end, label, p in spans if end <= len(text)}

    nlp = wrap(spacy.blank("xx"), lambda texts, floor: [within(text) for text in texts], labels, nested=False)
    return Member(nlp, frozenset(labels))


def joined(*members, nested=False):
    return wrap(spacy.blank("xx"), Ensemble(members, nested=nested), (), nested=nested)


def test_models_are_averaged_over_those_that_know_the_label():
    first = scripted(["PER"], (0, 4, "PER", 0.9), (5, 8, "PER", 0.8))
    second = scripted(["PER", "FOOD"], (0, 4, "PER", 0.5), (9, 12, "FOOD", 0.7))
    doc = joined(first, second)("Kari ate egg")
    assert [(span.text, span._.ner_score) for span in doc.ents] == [("Kari", 0.7), ("egg", 0.7)]


def test_a_model_has_as_much_say_as_it_has_votes():
    first = scripted(["PER"], (0, 4, "PER", 0.9), (5, 8, "PER", 0.9))._replace(n_votes=2)
    doc = joined(first, scripted(["PER"], (0, 4, "PER", 0.6), (9, 12, "PER", 0.9)))("Kari ate egg")
    assert {span.text: span._.ner_score for span in doc.ents} == pytest.approx({"Kari": 0.8, "ate": 0.6})


def test_a_member_that_is_named_twice_is_loaded_once_and_has_two_votes(saved):
    ensemble = load_teacher([saved / "norg", saved / "tcaa", saved / "norg"]).get_pipe("teacher").finder
    assert [model.n_votes for model in ensemble.models] == [2, 1]


def test_two_names_for_one_label_share_its_probability():
    nlp = joined(scripted(["PER"], (0, 4, "PER", 0.9)), scripted(["PERSON"], (0, 4, "PERSON", 0.9)))
    (annotation,) = spacy_ner_grammar.annotate(nlp, ["Kari"], candidates=True, labels="PERSON=PER")
    assert found(*annotation) == [("Kari", "PER", pytest.approx(0.9, abs=0.05))]


def test_a_name_survives_models_that_disagree_on_its_end():
    nlp = joined(scripted(["PER"], (0, 4, "PER", 0.9)), scripted(["PER"], (0, 9, "PER", 0.9)))
    assert entities(nlp("Kari Holm")) == [("Kari", "PER")]


def test_the_longer_of_a_listed_name_and_a_found_one_wins(names):
    listed = Member(load_teacher(names), frozenset())
    models = [scripted(["PER"], (0, 9, "PER", 0.9), (17, 21, "PER", 0.9))] * 3
    text = "Kari Holm i Mo i Rana"
    assert entities(joined(*models, listed)(text)) == [("Kari Holm", "PER"), ("Mo i Rana", "LOC")]
    (annotation,) = spacy_ner_grammar.annotate(joined(*models, listed, nested=True), [text])
    assert [span["text"] for span in annotation.spans] == ["Kari Holm", "Kari", "Mo i Rana", "Rana"]


def test_a_gazetteer_needs_no_language_for_chinese(tmp_path):
    names = write_jsonl(tmp_path / "a.jsonl", [{"pattern": name, "label": "X"} for name in ("北京", "Ola")])
    assert entities(load_teacher(names)("Olaf和Ola去北京了。")) == [("Ola", "X"), ("北京", "X")]


def test_gazetteers_add_up_and_match_any_typography(names, tmp_path):
    more = write_jsonl(tmp_path / "more.jsonl", [{"pattern": "Ann-Mari O'Hara", "label": "PER"}])
    name = "Ann\u2011Mari O\u2019Hara"
    assert entities(load_teacher([names, more, more])(f"Kari og {name}")) == [("Kari", "PER"), (name, "PER")]


@pytest.mark.slow
def test_an_ensemble_of_nested_models_is_nested(saved, names):
    text = tiny.texts("tcaa")[0]
    (annotation,) = spacy_ner_grammar.annotate([saved / "tcaa", saved / "tcaa", names], [text])
    assert [span["text"] for span in annotation.spans] == ["IL2 gene", "IL2"]


@pytest.mark.slow
def test_rulers_after_the_model_add_candidates(saved):
    nlp = spacy.load(saved / "bem_ner")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": word} for word in ("住", "北京")])
    nlp.add_pipe("span_ruler").add_patterns([{"label": "Y", "pattern": "在"}])
    text = tiny.texts("bem_ner")[0]
    (annotation,) = spacy_ner_grammar.annotate(nlp, [text], candidates=True, min_score=0.5)
    wanted = [("王小明", "PER"), ("住", "X"), ("在", "Y"), ("北京", "LOC")]
    assert [each[:2] for each in found(*annotation)] == wanted


@pytest.fixture(scope="module")
def derived(saved, tmp_path_factory):
    """A folder with an export of the nested model."""
    folder = tmp_path_factory.mktemp("derived")
    spacy_ner_grammar.export(saved / "tcaa", folder / "exported", check=False, precision="float")
    return folder


@pytest.mark.slow
def test_a_teacher_says_its_labels_and_nesting_without_being_run(saved, derived, names, tmp_path):
    cascade = spacy.load(derived / "exported")
    (first,) = cascade.pipe_names
    cascade.disable_pipe(first)
    settings = {"first": first, "spans_key": "sc", "threshold": 0.5}
    cascade.add_pipe("spacy_ner_grammar_cascade", name="cascade", config=settings).second = spacy.load(
        saved / "tcaa"
    )
    cascade.to_disk(tmp_path / "cascade")
    for teacher in saved / "tcaa", derived / "exported", tmp_path / "cascade":
        assert describe_teacher(teacher) == (["DNA", "cell", "protein"], True, "en", "tcaa", "sc")
    assert describe_teacher(saved / "bem_ner") == (["LOC", "PER"], False, "zh", "bem_ner", None)
    assert describe_teacher([names, saved / "norg"]) == (["LOC", "ORG", "PER"], False, "nb", "norg", None)


@pytest.mark.slow
def test_an_exported_teacher_says_that_it_takes_no_gpu(derived, caplog):
    nlp = load_teacher(derived / "exported", gpu_id=0)
    assert "runs on the CPU, not on GPU 0" in caplog.text
    assert len(nlp(tiny.texts("tcaa")[0]).spans["sc"]) == 2
