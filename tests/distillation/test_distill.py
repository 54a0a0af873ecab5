import json
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import DocBin
from typer.testing import CliRunner

import spacy_ner_grammar
from spacy_ner_grammar.annotation.teachers import load_teacher
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.distillation import silver
from spacy_ner_grammar.distillation.silver import read_texts, with_other_names
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.layers.crf import ConstrainedCRF
from spacy_ner_grammar.pipeline.provenance import read_provenance
from spacy_ner_grammar.pipeline.targets import SOFT_KEY, draw_entities
from spacy_ner_grammar.runtime.decoding.crf import TagScheme
from spacy_ner_grammar.runtime.entities import Entity, read_entities, write_entities

ONE_STEP = "--training.max_steps", 1


def distill(*arguments):
    return CliRunner().invoke(app, ["distill", *map(str, arguments)], catch_exceptions=False).output


def taught(output):
    return list(read_texts(output / "silver.jsonl"))


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text("Ola bor her .\n")
    return tmp_path / "texts.txt"


def frequencies(scores, *, flat, n=4000):
    doc = spacy.blank("zh")("一二三四五六")
    write_entities(doc, SOFT_KEY, scores)
    np.random.seed(0)
    draws = [draw_entities(doc, flat=flat) for _ in range(n)]
    counts = Counter(entity for drawn in draws for entity in drawn)
    assert {entity: counts[entity] / n for entity in scores} == pytest.approx(scores, abs=0.03)
    return draws


@pytest.mark.parametrize("seed", range(3))
def test_flat_draws_have_a_crfs_probabilities_and_never_overlap(seed):
    emissions = np.random.default_rng(seed).normal(size=(6, 9)) * 1.5
    found = ConstrainedCRF(TagScheme("BMESO", 2)).decoder().likely_entities(emissions, np.array([6]), 0.02)
    scores = {
        Entity(((start, end),), "AB"[label]): score for start, end, label, score in zip(*found, strict=True)
    }
    assert all(a.end <= b.start for drawn in frequencies(scores, flat=True) for a, b in pairwise(drawn))


def test_nested_draws_give_a_span_one_label():
    spans = [(((0, 3),), "A"), (((0, 3),), "B"), (((0, 1),), "A"), (((0, 1), (4, 6)), "B")]
    draws = frequencies(
        dict(zip((Entity(*span) for span in spans), [0.5, 0.4, 0.9, 0.3], strict=True)), flat=False
    )
    assert all(len({entity.fragments for entity in drawn}) == len(drawn) for drawn in draws)


@pytest.mark.slow
def test_a_teacher_gives_the_rivals_of_its_entities_too(factory):
    nlp = tiny.untrained(factory)
    tiny.train(nlp, tiny.examples(nlp, factory), steps=8)
    pipe, docs = nlp.get_pipe(factory), [tiny.make_input(nlp, text) for text in tiny.texts(factory)]
    likely = pipe.likely_entities(docs, 1e-4)
    pipe.cfg["threshold"] = 0.0
    best = [prediction.entities for prediction in pipe.predict(docs)]
    assert any(best) and pipe.likely_entities([nlp.make_doc("")], 0.1) == [{}]
    for scores, chosen in zip(likely, best, strict=True):
        assert {entity: scores[entity] for entity in chosen} == pytest.approx(chosen)
        assert len({entity.fragments for entity in scores}) < len(scores)


@pytest.mark.slow
def test_a_student_learns_what_only_the_teacher_knows(train, export, factory, tmp_path):
    corpus = [(text, [e for e in found if not e[2:]]) for text, found in tiny.CORPORA[factory]]
    data, gold = (
        export("data.jsonl", corpus),
        export("gold.jsonl", corpus[:2] if factory == "tcaa" else corpus[:1]),
    )
    options = ["--lang", tiny.LANGS[factory], "--base", "none", *["--grammar", "none"] * (factory == "norg")]
    steps = "--training.max_steps", 100, "--training.eval_frequency", 100
    train(data, data, "--output", tmp_path / "teacher", "--model", tiny.OPTIONS[factory], *options, *steps)
    command = tmp_path / "teacher/model-best", data, "--train", gold, "--dev", gold, "--swaps", 0
    distill(*command, "--output", tmp_path / "student", *steps, "--training.batcher.size", 60)
    nlp = spacy.load(tmp_path / "student" / "model-best")
    assert [tiny.found(nlp(text), factory) for text, _ in corpus] == [sorted(found) for _, found in corpus]


@pytest.mark.slow
def test_the_teachers_data_is_the_default_and_done_steps_are_skipped(treebank, texts, tmp_path, monkeypatch):
    command = treebank / "model-best", texts, "--output", tmp_path / "out", *ONE_STEP
    distill(*command)
    student, teacher = (spacy.load(folder / "model-best") for folder in (tmp_path / "out", treebank))
    assert (
        student.pipe_names == ["norg"] and student.get_pipe("norg").labels == teacher.get_pipe("norg").labels
    )
    assert taught(tmp_path / "out")[0] == "Ola bor her ." and len(taught(tmp_path / "out")) > 10
    monkeypatch.setattr(silver, "annotate", pytest.fail)
    printed = distill(*command, "--resume")
    assert "already trained" in printed and "The text has" not in printed
    distill(*command, "--grammar", "pretrained", "--overwrite")
    student = spacy.load(tmp_path / "out" / "model-best")
    assert student.pipe_names == teacher.pipe_names
    assert student.get_pipe("parser").model.to_bytes() == teacher.get_pipe("parser").model.to_bytes()


@pytest.mark.slow
def test_text_is_cut_and_capped_and_more_words_cost_only_the_difference(treebank, tmp_path):
    dev = next(DocBin().from_disk(treebank / "corpus/dev.spacy").get_docs(spacy.blank("nb").vocab)).text
    lines = [dev, "", " ", "Hei .", "Hei .", " ".join(f"ord{i}" for i in range(1080))]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps({"body": line}) + "\n" for line in lines))
    options = "--output", tmp_path / "out", "--text-field", "body", "--swaps", 0, "--overwrite", *ONE_STEP
    distill(treebank / "model-best", tmp_path / "t.jsonl", *options, "--max-words", 300)
    first = taught(tmp_path / "out")
    assert [len(text.split()) for text in first if text != "Hei ."] == [120, 120, 120]
    printed = distill(treebank / "model-best", tmp_path / "t.jsonl", *options)
    held_out = list(read_texts(tmp_path / "out/held-out.jsonl"))
    everything = taught(tmp_path / "out")
    assert sorted(len(text.split()) for text in everything + held_out) == [2] + [120] * 9
    assert everything[: len(first)] == first
    assert f"labels {len(everything) - len(first)} passages" in printed


@pytest.mark.slow
def test_a_list_of_names_teaches_a_student_with_no_gold(tmp_path, capsys):
    people, places = ["Kari", "Ola Holm", "Eva", "Per Lund"], ["Oslo", "Bodø", "Mo i Rana"]
    rows = [f"{name},PERSON" for name in people] + [f"{name},GPE" for name in places] + ["dag,DATE"]
    (tmp_path / "names.csv").write_text("\n".join(["name,label", *rows]), encoding="utf-8")
    texts = [f"I dag kom {a} til {b} for {n} gang." for a in people for b in places for n in range(25)]
    result = spacy_ner_grammar.distill(
        tmp_path / "names.csv",
        iter(texts),
        output=tmp_path / "$out",
        lang="nb",
        base="none",
        labels="PERSON=PER,GPE",
        overrides={"training.max_steps": 60, "training.eval_frequency": 60, "training.batcher.size": 150},
    )
    assert result.agreement > 0.95 and "agreement with the teacher, not accuracy" in result.warnings[-1]
    printed = capsys.readouterr().out
    assert "accuracy is not known" in printed and f"{100 * result.score:.2f}" not in printed
    assert "score=" not in repr(result) and "F1" not in result._repr_html_()
    found = result.load()("I dag kom Ola Holm til Bodø for siste gang.").ents
    assert [(span.text, span.label_) for span in found] == [("Ola Holm", "PER"), ("Bodø", "GPE")]
    held_out = set(read_texts(result.output / "held-out.jsonl"))
    assert len(held_out) > 20 and not held_out & set(taught(result.output))


@pytest.mark.slow
def test_a_nested_student_writes_where_its_teacher_does_and_keeps_its_gold(train, export, texts, tmp_path):
    data = export("data.jsonl", tiny.CORPORA["tcaa"][:1])
    options = "--model tcaa --lang en --base none --components.tcaa.spans_key bio --training.max_steps 1"
    train(data, data, "--output", tmp_path / "teacher", *options.split(), "--components.tcaa.set_ents")
    distill(tmp_path / "teacher/model-best", texts, "--output", tmp_path / "out", *ONE_STEP)
    nlp = spacy.load(tmp_path / "out/model-best")
    gold = next(DocBin().from_disk(tmp_path / "out/corpus/train.spacy").get_docs(nlp.vocab))
    assert len(read_entities(gold, nlp.get_pipe("tcaa").key)) == 2 and nlp.get_pipe("tcaa").key == "bio"
    assert nlp.get_pipe_config("tcaa")["set_ents"]


@pytest.mark.slow
def test_a_teacher_that_was_refitted_on_dev_does_not_teach_it(train, export, texts, tmp_path, monkeypatch):
    data, dev = (export(f"{n}.jsonl", [example]) for n, example in enumerate(tiny.CORPORA["norg"][:2]))
    options = ["--lang", "nb", "--base", "none", "--grammar", "none", "--refit"]
    train(data, dev, "--output", tmp_path / "teacher", *options, *ONE_STEP)

    def stop_at_labelling(teachers, *_, **__):
        raise InputError(f"taught by {teachers[-1].relative_to(tmp_path).parent.as_posix()}.")

    monkeypatch.setattr(silver, "annotate", stop_at_labelling)
    other_dev = export("other.jsonl", tiny.CORPORA["norg"][:1])
    for given, expected in (None, "teacher/held-out"), (other_dev, "teacher"):
        with pytest.raises(InputError, match=f"taught by {expected}\\."):
            spacy_ner_grammar.distill(
                tmp_path / "teacher/model-best", texts, output=tmp_path / "out", dev=given
            )

    def copy_with(name, change):
        nlp = spacy.load(tmp_path / "teacher/model-best")
        change(nlp)
        (tmp_path / name).mkdir()
        nlp.to_disk(tmp_path / name / "model")
        return tmp_path / name / "model"

    spacy_ner_grammar.export(tmp_path / "teacher/model-best", tmp_path / "exported")
    for copy, expected in (
        (tmp_path / "exported", "teacher/held-out"),
        (copy_with("plain", lambda nlp: None), "teacher/held-out"),
        (copy_with("ruled", lambda nlp: nlp.add_pipe("entity_ruler")), "ruled"),
        (copy_with("listed", lambda nlp: nlp.get_pipe("norg").add_names([("Bodø", "LOC")])), "listed"),
    ):
        with pytest.raises(InputError, match=f"taught by {expected}\\."):
            spacy_ner_grammar.distill(copy, texts, output=tmp_path / "out")

    train(data, dev, "--output", tmp_path / "second", *options, *ONE_STEP)
    ensemble = [tmp_path / name / "model-best" for name in ("teacher", "second")]
    with pytest.raises(InputError, match=r"taught by second/held-out\."):
        spacy_ner_grammar.distill(ensemble, texts, output=tmp_path / "out")


def test_names_are_swapped_within_their_label():
    nlp = spacy.blank("nb")
    docs = [tiny.gold_doc(nlp, *row) for row in tiny.CORPORA["norg"]]
    swapped = list(with_other_names(docs, 30))
    assert len(swapped) == 90
    assert set(swapped[::3]) == {
        f"{person} bor i {place} nå ." for person in ("Ola", "Kari Holm") for place in ("Bodø", "Mo i Rana")
    }


@pytest.mark.slow
def test_a_mistake_is_named(treebank, gazetteer, export, texts, tmp_path):
    teacher, output = treebank / "model-best", ("--output", tmp_path / "out")
    shutil.copytree(teacher, tmp_path / "moved")
    meta = json.loads((teacher / "meta.json").read_bytes())
    meta["training"]["corpus"] = str(tmp_path / "gone" / "corpus")
    (tmp_path / "moved/meta.json").write_text(json.dumps(meta))
    (tmp_path / "bad.jsonl").write_text('{"text": "Hei"}\n{"text": 1}\n')
    (tmp_path / "other.csv").write_text("id,body\n1,Hei\n")
    (tmp_path / "blank.txt").write_text("\n")
    gold = export("gold.jsonl", tiny.CORPORA["norg"])
    for arguments, message in [
        ((treebank / "grammar/model-best", texts, *output, "--base", "none"), "found no entities"),
        ((teacher, texts, "--output", treebank, "--overwrite"), "holds the teacher"),
        ((tmp_path / "moved", texts, *output), "too little to hold some out|found no entities"),
        ((gazetteer, texts, *output), "give --lang"),
        ((teacher, tmp_path / "missing.txt", *output), "missing.txt: no such file"),
        ((teacher, tmp_path / "bad.jsonl", *output), "bad.jsonl.*2.*not a string"),
        ((teacher, tmp_path / "other.csv", *output), "'id', 'body'"),
        ((teacher, tmp_path / "blank.txt", "--swaps", 0, *output), "no text for the teacher"),
        ((teacher, texts, "--train", gold, "--dev", gold, *output), "but the gold data has"),
    ]:
        with pytest.raises(InputError, match=message):
            distill(*arguments)
    assert not (tmp_path / "out" / "model-best").exists()


@pytest.fixture
def gazetteer(tmp_path):
    (tmp_path / "names.csv").write_text("name,label\nKari,PER\nOla Holm,PER\nOslo,LOC\nBodø,LOC\n", "utf-8")
    return tmp_path / "names.csv"


def from_a_list(gazetteer, output, texts=None, **options):
    pairs = [(a, b) for a in ("Kari", "Ola Holm") for b in ("Oslo", "Bodø")]
    texts = texts or [f"I dag kom {a} til {b} for {n} gang." for a, b in pairs for n in range(25)]
    overrides = {"training.max_steps": 1} | {
        f"components.{options.get('model', 'norg')}.model.words.n_rows": 64
    }
    return spacy_ner_grammar.distill(
        gazetteer, texts, output=output, lang="nb", base="none", overrides=overrides, quiet=True, **options
    )


@pytest.mark.slow
def test_the_folder_of_shared_labels_may_be_named_by_a_string(gazetteer, tmp_path):
    from_a_list(gazetteer, str(tmp_path / "out"), labels_folder=str(tmp_path / "shared"))
    assert (tmp_path / "shared" / silver.CHOSEN).exists() and not (tmp_path / "out" / silver.CHOSEN).exists()


@pytest.mark.slow
def test_labels_are_renamed_once_and_a_student_with_no_gold_says_so(gazetteer, tmp_path):
    result = from_a_list(gazetteer, tmp_path / "out", labels="PER=LOC,LOC=PER")
    for split in "train", "dev":
        docs = DocBin().from_disk(result.output / f"corpus/{split}.spacy").get_docs(spacy.blank("nb").vocab)
        assert {span.label_ for doc in docs for span in doc.ents if span.text == "Kari"} == {"LOC"}
    assert not read_provenance(result.path).is_gold


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "has_gold", "weight_decay", "gold_finish"),
    [("tcaa", True, 0.2, 0.25), ("tcaa", False, 0.02, 0.0), ("norg", True, 0.02, 0.03)],
)
def test_only_tcaa_with_gold_keeps_its_weight_decay_and_ends_on_more_gold(
    gazetteer, export, tmp_path, model, has_gold, weight_decay, gold_finish
):
    gold = export("gold.jsonl", tiny.CORPORA["norg"]) if has_gold else None
    load_teacher(gazetteer, lang="nb").to_disk(tmp_path / "ruler")
    config = (
        from_a_list(tmp_path / "ruler", tmp_path / "out", model=model, train=gold, dev=gold).load().config
    )
    assert config["training"]["optimizer"]["L2"] == weight_decay
    assert config["corpora"]["silver"]["gold_finish"] == gold_finish


@pytest.mark.parametrize(
    ("texts", "output", "message"),
    [("out/texts.jsonl", "out", "overwrite the input"), ("out", "out/student", "inside the input")],
)
def test_the_text_is_neither_overwritten_nor_added_to(gazetteer, tmp_path, texts, output, message):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/texts.jsonl").write_text('{"id": 1, "text": "Kari bor her."}')
    with pytest.raises(InputError, match=message):
        from_a_list(gazetteer, tmp_path / output, tmp_path / texts)
    assert [path.read_text() for path in (tmp_path / "out").glob("[!.]*")] == [
        '{"id": 1, "text": "Kari bor her."}'
    ]
