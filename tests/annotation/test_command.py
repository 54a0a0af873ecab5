import gzip
import json
import subprocess
import sys

import pytest
import spacy
from annotation.helpers import SMALL_SHARDS, archive, read_jsonl, rejects_of, write_jsonl, written

from spacy_ner_grammar.annotation import api, workers
from spacy_ner_grammar.errors import InputError


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", archive(3))


def test_bad_records_go_to_the_rejects_and_set_the_status(annotate, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "_LOG_SECONDS", 0)
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    source.write_bytes(b'{"text": "Oslo"}\n{"te\n{"text": "FAIL"}\n{"text": "\xf8"}\n{"text": ""}\n')
    result = annotate(source, output)
    assert result.exit_code == 3
    assert "Annotated 2 records" in result.stdout
    assert f"Rejected 3 records: see {rejects_of(output)}" in result.stdout
    assert "5 of 5 records, 0 min left" in result.stderr
    assert [row["text"] for row in read_jsonl(output)] == ["Oslo", ""]
    rejects = read_jsonl(rejects_of(output))
    assert [(reject["file"], reject["line"]) for reject in rejects] == [("in.jsonl", n) for n in (2, 3, 4)]
    assert rejects[0]["record"] == '{"te'
    assert "the component gave up" in rejects[1]["reason"]


def test_a_missing_text_field_stops_the_job_before_the_model_loads(annotate, source, tmp_path):
    broken = tmp_path / "broken"
    broken.mkdir()
    for name in "config.cfg", "meta.json":
        (broken / name).write_text("damaged")
    with pytest.raises(InputError, match="fields found are 'id', 'text'"):
        annotate(source, tmp_path / "out.jsonl", "--text-field", "body", model=broken)
    assert sorted(tmp_path.iterdir()) == [broken, source]


@pytest.mark.parametrize(
    "stdin", [b"Oslo\n", b'{"text": "Oslo"}', b"id;text\n1;Oslo", gzip.compress(b"Oslo", mtime=0)]
)
def test_standard_input(annotate, tmp_path, stdin):
    annotate("-", tmp_path / "out.jsonl", stdin=stdin)
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    assert row["spans"] == [{"start": 0, "end": 4, "label": "LOC", "score": 0.8, "text": "Oslo"}]


def test_a_folder_does_not_read_its_own_output(annotate, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear Kari")
    for _ in range(2):
        annotate(tmp_path, tmp_path / "out.jsonl", "--overwrite")
        assert [row["file"] for row in read_jsonl(tmp_path / "out.jsonl")] == ["letter.txt"]


@pytest.mark.parametrize("start_method", {workers.START_METHOD: None, "spawn": None})
@pytest.mark.slow
def test_two_processes_write_what_one_does(annotate, model, tmp_path, monkeypatch, start_method):
    monkeypatch.setattr(workers, "START_METHOD", start_method)
    source = write_jsonl(tmp_path / "in.jsonl", archive(100))
    names = write_jsonl(tmp_path / "names.jsonl", [{"pattern": "times", "label": "WORD"}])
    for n in (1, 2):
        annotate(source, tmp_path / f"{n}.jsonl", *SMALL_SHARDS, "--n-process", n, model=f"{model}+{names}")
    spans = read_jsonl(tmp_path / "2.jsonl")[0]["spans"]
    assert [span["text"] for span in spans] == ["Kari", "times", "Oslo"]
    assert written(tmp_path / "2.jsonl") == written(tmp_path / "1.jsonl")
    assert [row["id"] for row in read_jsonl(tmp_path / "2.jsonl")] == [i for i in range(100) if i % 10 != 9]


def test_an_output_is_replaced_only_when_asked(annotate, source, tmp_path):
    output = tmp_path / "out.jsonl"
    output.write_text("precious")
    rejects_of(output).write_text("stale")
    for options in ([], ["--resume"]):
        with pytest.raises(InputError, match="already exists"):
            annotate(source, output, *options)
    assert output.read_text() == "precious"
    assert annotate(source, output, "--overwrite").exit_code == 0
    assert len(read_jsonl(output)) == 3
    assert sorted(tmp_path.iterdir()) == [source, output]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("in.jsonl", "in.jsonl"), "would overwrite the input"),
        (("in.jsonl", "out.xlsx"), "extension sets its format"),
        (("in.jsonl", "out.parquet.gz"), "extension sets its format"),
        (("missing.jsonl", "out.jsonl"), "no such file"),
    ],
)
def test_wrong_paths_are_refused(annotate, source, names, message):
    with pytest.raises(InputError, match=message):
        annotate(*map(source.with_name, names), "--overwrite")


def test_a_pipeline_that_cannot_load_stops_the_job(annotate, source, tmp_path):
    nlp = spacy.blank("xx")
    nlp.add_pipe("sentencizer")
    nlp.to_disk(tmp_path / "model")
    config = tmp_path / "model" / "config.cfg"
    config.write_text(config.read_text().replace('factory = "sentencizer"', 'factory = "unheard_of"'))
    with pytest.raises(InputError, match="--code"):
        annotate(source, tmp_path / "out.jsonl", model=tmp_path / "model")


@pytest.mark.parametrize("place", range(4))
def test_the_ray_address_may_stand_anywhere(annotate, monkeypatch, place):
    def stop(model, source, output, ray, **options):
        raise InputError(f"{model} {source} {output} at {ray}")

    monkeypatch.setattr(api, "annotate", stop)
    arguments = ["model", "in.txt", "out.jsonl"]
    arguments[place:place] = ["--ray", "head:6379"]
    with pytest.raises(InputError, match=r"^model in\.txt out\.jsonl at head:6379$"):
        annotate(*arguments[1:], model=arguments[0])


def test_a_second_input_is_not_taken_for_an_address(annotate):
    result = annotate("a.txt", "b.jsonl", "out.jsonl")
    assert result.exit_code == 2
    assert "unexpected argument" in result.stderr


@pytest.mark.parametrize("spans", [{}, {"spans": [{"start": 0, "end": 4, "label": "LOC"}]}])
def test_a_file_of_the_folder_that_is_read_is_not_replaced(annotate, tmp_path, spans):
    own = write_jsonl(tmp_path / "own.jsonl", [{"text": "Oslo", **spans}])
    (tmp_path / "letter.txt").write_text("Dear Kari")
    with pytest.raises(InputError, match="would overwrite the input"):
        annotate(tmp_path, own, "--overwrite")
    assert read_jsonl(own) == [{"text": "Oslo", **spans}]


def test_neither_the_model_nor_an_input_named_like_the_rejects_is_replaced(annotate, model, source, tmp_path):
    names = write_jsonl(tmp_path / "names.jsonl", [{"pattern": "Oslo", "label": "LOC"}])
    retried = write_jsonl(tmp_path / "out.jsonl.rejects.jsonl", archive(1))
    for teacher, texts, output in (
        (f"{model}+{names}", source, names),
        (model, source, model / "meta.json"),
        (model, retried, tmp_path / "out.jsonl"),
    ):
        with pytest.raises(InputError, match="the input"):
            annotate(texts, output, "--overwrite", model=teacher)


def test_standard_output_has_only_the_records(annotate):
    result = annotate("-", "-", stdin='{"text": "😀 Oslo"}\n{"text": null}\n')
    oslo = {"start": 2, "end": 6, "label": "LOC", "score": 0.8, "text": "Oslo"}
    assert json.loads(result.stdout) == {"text": "😀 Oslo", "spans": [oslo]}
    assert result.exit_code == 3
    assert '"line": 2' in result.stderr and "Wrote 1 entity to <stdout>" in result.stderr


@pytest.mark.parametrize("arguments", [(), ("in.txt",), ("in.csv", "out.jsonl", "--text", "body")])
def test_the_text_comes_from_one_place(annotate, arguments):
    assert annotate(*arguments).exit_code == 2


MISTAKES = """
import sys
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.errors import InputError

for line in sys.argv[1:]:
    try:
        app(line.split(), standalone_mode=False)
    except InputError:
        assert not {"spacy", "torch"} & set(sys.modules), line
    else:
        sys.exit(f"accepted: {line}")
"""


def test_mistakes_are_reported_before_spacy_is_imported(model, source, tmp_path):
    (tmp_path / "model").symlink_to(model)
    write_jsonl(tmp_path / "bad.jsonl", [{"no": "names"}])
    endings = ["model gone.txt a.jsonl", "model in.jsonl a.xlsx", "model in.jsonl in.jsonl"]
    endings += [f"model in.jsonl a.jsonl {option}" for option in ("--text-field body", "--labels A=B=C")]
    endings += [
        f"{name} in.jsonl a.jsonl" for name in ("./modle", "modle", "model+names.csv", "model+bad.jsonl")
    ]
    lines = [f"{command} {ending}" for command in ("annotate", "select") for ending in endings]
    lines += ["annotate ./modle --text Oslo", "select model in.jsonl a.jsonl --skip gone.jsonl"]
    done = subprocess.run([sys.executable, "-c", MISTAKES, *lines], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
