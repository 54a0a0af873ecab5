import gzip

import pytest
import spacy
from annotation.helpers import SMALL_SHARDS, archive, read_jsonl, rejects_of, write_jsonl, written

from spacy_ner_grammar.annotation import api, local, summary
from spacy_ner_grammar.errors import InputError


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", archive(3))


def test_bad_records_go_to_the_rejects_and_set_the_status(annotate, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "_LOG_SECONDS", 0)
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
    with pytest.raises(InputError, match="fields found are 'id', 'text'"):
        annotate(source, tmp_path / "out.jsonl", "--text-field", "body", model="no/such/model")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "stdin", [b"Oslo\n", b'{"text": "Oslo"}', b"id;text\n1;Oslo", gzip.compress(b"Oslo", mtime=0)]
)
def test_standard_input(annotate, tmp_path, stdin):
    annotate("-", tmp_path / "out.jsonl", stdin=stdin)
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    assert row["spans"] == [{"start": 0, "end": 4, "label": "LOC", "score": 0.8}]


def test_a_folder_does_not_read_its_own_output(annotate, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear Kari")
    for _ in range(2):
        annotate(tmp_path, tmp_path / "out.jsonl", "--overwrite")
        assert [row["file"] for row in read_jsonl(tmp_path / "out.jsonl")] == ["letter.txt"]


@pytest.mark.parametrize("start_method", {local.START_METHOD: None, "spawn": None})
@pytest.mark.slow
def test_two_processes_write_what_one_does(annotate, tmp_path, monkeypatch, start_method):
    monkeypatch.setattr(local, "START_METHOD", start_method)
    source = write_jsonl(tmp_path / "in.jsonl", archive(100))
    for n in (1, 2):
        annotate(source, tmp_path / f"{n}.jsonl", *SMALL_SHARDS, "--n-process", n)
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
        (("in.jsonl", "in.jsonl"), "would replace the input"),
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
    def stop(job):
        raise InputError(f"{job.model} {job.source} {job.output} at {job.address}")

    monkeypatch.setattr(api, "run_job", stop)
    arguments = ["model", "in.txt", "out.jsonl"]
    arguments[place:place] = ["--ray", "head:6379"]
    with pytest.raises(InputError, match=r"^model in\.txt out\.jsonl at head:6379$"):
        annotate(*arguments[1:], model=arguments[0])


def test_a_second_input_is_not_taken_for_an_address(annotate):
    result = annotate("a.txt", "b.jsonl", "out.jsonl")
    assert result.exit_code == 2
    assert "unexpected argument" in result.stderr
