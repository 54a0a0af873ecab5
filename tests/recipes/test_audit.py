import json
from types import SimpleNamespace

import pytest
import spacy
from evaluation.scripted import gold, ruler
from typer.testing import CliRunner

from spacy_ner_grammar import audit
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.recipes import audit as auditing


def run(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False).output


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def trainings(monkeypatch):
    """The calls of `train`, whose model then finds only Ada."""
    calls = []

    def train(data, dev, **options):
        calls.append(
            SimpleNamespace(data=[doc.text for doc in data], dev=[doc.text for doc in dev], **options)
        )
        return SimpleNamespace(load=lambda: ruler({"Ada": "PER"}))

    monkeypatch.setattr(auditing, "train", train)
    return calls


def test_each_sentence_is_held_out_once_with_its_copies(trainings):
    docs = [gold(f"Ada {i % 7}", ("PER", 0, 1)) for i in range(14)]
    docs.append(gold("Bo left Ada stayed", ("PER", 0, 1), sent_starts=[True, False, True, False]))
    result = audit(docs, lang="en", quiet=True)
    texts = [doc.text for doc in docs[:-1]] + ["Bo left", "Ada stayed"]
    assert len(trainings) == 3
    assert sorted(text for call in trainings for text in call.dev) == sorted(texts)
    for call in trainings:
        assert set(call.data).isdisjoint(call.dev) and len(call.data + call.dev) == 16
    assert [(each.sentence, each.kind) for each in result.suspects] == [
        (16, "unmarked"),
        (15, "not_an_entity"),
    ]


@pytest.mark.parametrize("model", [None, "tcaa"])
def test_train_gets_the_choice_of_model_and_never_refits_on_the_fold(trainings, model):
    audit([gold(f"Ada {i}", ("ORG", 0, 2)) for i in range(3)], lang="en", model=model, quiet=True)
    assert {(call.model, call.refit) for call in trainings} == {(model, False)}


def test_the_command_gives_file_and_line(tmp_path):
    data = tmp_path / "data.conll"
    data.write_text("-DOCSTART- O\n\n" + "i O\nOslo B-LOC\n\n" * 3 + "til O\nOslo B-ORG\n")
    output, page = tmp_path / "out.jsonl", tmp_path / "out.html"
    printed = run(data, "--lang", "nb", "--folds", 0, "--output", output, "--html", page)
    [suspect] = read(output)
    assert (suspect["file"], suspect["line"], suspect["text"]) == (str(data), 13, "til Oslo")
    assert suspect["annotated"] == {"start": 4, "end": 8, "label": "ORG", "text": "Oslo"}
    assert f"{data}:13: 'Oslo' ORG -> 'Oslo' LOC" in printed
    run(data, "--lang", "nb", "--folds", 0, "--output", tmp_path / "only.html")
    assert (tmp_path / "only.html").read_bytes() == page.read_bytes()
    run(data, "--lang", "nb", "--folds", 0, "--output", output, "--labels", "ORG=LOC")
    assert read(output) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--folds 1", "must be at least 2"),
        ("--folds 3", "3 folds need as many different sentences with entities, and the data has 1"),
        ("--html data.conll", "would overwrite"),
        ("--config data.cfg --html data.cfg", "would overwrite"),
        ("--tasks out.jsonl", "would overwrite"),
        ("--tasks tasks.json --tool doccano", "a .jsonl file for Prodigy or doccano"),
        ("--tool doccano", "--tasks, which is missing"),
        ("--lang nowhere", "--lang nowhere"),
        ("--fold 2", "neither an option nor"),
    ],
)
def test_bad_input_gives_a_message_and_no_file(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.conll").write_text("i O\nOslo B-LOC\n\n" * 3)
    (tmp_path / "data.cfg").touch()
    with pytest.raises(InputError, match=message):
        run("data.conll", "--lang", "nb", "--output", "out.jsonl", *options.split())
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("name", ["data.conll", "suspects.jsonl"])
def test_nothing_is_written_that_the_next_audit_would_read(tmp_path, name):
    (tmp_path / "data.conll").write_text("i O\nOslo B-LOC\n")
    with pytest.raises(InputError, match="inside the input"):
        run(tmp_path, "--lang", "nb", "--folds", 0, "--output", tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["i O\nOslo B-LOC\n"]


def entities(docs):
    return {doc.text: [(span.text, span.label_) for span in doc.ents] for doc in docs}


@pytest.mark.parametrize(("name", "tool"), [("t.json", None), ("t.jsonl", None), ("t.jsonl", "doccano")])
def test_corrected_tasks_replace_their_documents(tmp_path, name, tool):
    data, tasks, nlp = tmp_path / "data.conll", tmp_path / name, spacy.blank("nb")
    sound = "-DOCSTART- O\n\ni O\nOslo B-LOC\n\nfra O\nOslo B-LOC\n\n"
    data.write_text(f"{sound}-DOCSTART- O\n\n😀 O\nAda B-PER\n\ntil O\nOslo B-ORG\n", encoding="utf-8")
    options = ["--tool", tool] if tool else []
    run(data, "--lang", "nb", "--folds", 0, "--labels", "LOC,ORG", "--tasks", tasks, *options)
    written = tasks.read_text(encoding="utf-8")
    assert "'Oslo' ORG -> 'Oslo' LOC" in written and "fra" not in written

    # The annotator changes the label. Label Studio exports the result under another key.
    corrected = written.replace('"ORG"', '"LOC"').replace('"predictions"', '"annotations"')
    tasks.write_text(corrected, encoding="utf-8")
    docs = read_docs([data, tasks], nlp)[0]
    assert len(docs) == 2
    assert entities(docs) == {
        "i Oslo fra Oslo": [("Oslo", "LOC")] * 2,
        "😀 Ada til Oslo": [("Ada", "PER"), ("Oslo", "LOC")],
    }
    assert audit([data, tasks], lang="nb", folds=0).suspects == []


def test_tasks_that_would_lose_something_are_refused_before_training(tmp_path, trainings):
    data = tmp_path / "data" / "gold.jsonl"
    data.parent.mkdir()
    data.write_text('{"text": "Oslo", "label": [[0, 4, "LOC"]]}\n')
    (tmp_path / "edited.jsonl").touch()
    for given, tasks, message in [
        (data, data, "would overwrite the input"),
        ([data.parent], data.with_name("tasks.jsonl"), "inside the input"),
        (data, tmp_path / "edited.jsonl", "may hold corrections"),
        ([gold("B and T cells", ("CELL", 0, 1, 3, 4))], tmp_path / "new.jsonl", "discontinuous"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(given, lang="en", tasks=tasks)
    assert trainings == []


def test_suspects_as_a_data_frame():
    pytest.importorskip("pandas")
    docs = [gold("Oslo", ("LOC", 0, 1))] * 2 + [gold("to Oslo")]
    frame = audit(docs, lang="en", folds=0).to_pandas()
    columns = ["sentence", "kind", "suggested_text", "suggested_label", "suggested_start"]
    assert frame[columns].to_numpy().tolist() == [[3, "unmarked", "Oslo", "LOC", 3]]
    assert list(audit(docs[:2], lang="en", folds=0).to_pandas()) == list(frame)


@pytest.mark.slow
def test_trained_models_find_a_name_that_occurs_once(tmp_path):
    names = [
        f"{first}{last}" for first in ("Ka", "Bo", "Li", "Su", "Ne", "Ti") for last in ("ri", "la", "na")
    ]
    rows = [f"{name} B-PER\nbor O\nher O\n\n" for name in names] + ["Mona O\nbor O\nher O\n"]
    (tmp_path / "data.conll").write_text("".join(rows))
    options = "--lang nb --folds 2 --base none --grammar none --training.max_steps 30"
    run(tmp_path / "data.conll", "--output", tmp_path / "out.jsonl", *options.split())
    first = read(tmp_path / "out.jsonl")[0]
    assert (first["kind"], first["suggested"]["text"], first["line"]) == ("unmarked", "Mona", 73)
    assert first["model_score"] > 0.5
