import errno
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import (
    check_outputs,
    check_pipeline_output,
    locked_folder,
    replacing,
    replacing_folder,
)
from spacy_ner_grammar.progress import progress_bar


def enter(folder):
    with locked_folder(folder):
        return "entered"


def test_a_locked_folder_keeps_others_out_until_it_is_left(tmp_path):
    with ThreadPoolExecutor(1) as other:
        with locked_folder(tmp_path):
            assert enter(tmp_path) == "entered"
            with pytest.raises(InputError, match="another run is writing"):
                other.submit(enter, tmp_path).result()
        assert other.submit(enter, tmp_path).result() == "entered"


def test_a_run_that_wrote_nothing_leaves_no_folder(tmp_path):
    enter(tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path):
    path = tmp_path / "scores.json"
    path.write_text("old")
    with pytest.raises(OSError, match=r"File too large: .*scores\.json"), replacing(path):
        raise OSError(errno.EFBIG, "File too large")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_log_gets_no_progress_bar(capsys):
    with progress_bar("Reading", " records", total=3) as bar:
        bar.update(3)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ("data/gold.jsonl", "overwrite the input"),
        (".", "overwrite the input"),
        ("data/out", "inside the input"),
    ],
)
def test_an_output_neither_replaces_an_input_nor_joins_them(tmp_path, output, complaint):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "gold.jsonl").touch()
    (tmp_path / "link").symlink_to(tmp_path / "data")
    inputs = [tmp_path / "link" / "gold.jsonl", tmp_path / "link"]
    check_outputs([tmp_path / "data2", tmp_path / "data" / "report.html"], inputs)
    with pytest.raises(InputError, match=complaint):
        check_outputs([tmp_path / output], inputs)


def test_a_folder_with_someone_elses_meta_json_is_no_pipeline(tmp_path):
    (tmp_path / "meta.json").write_text('{"owner": "Kari"}')
    with pytest.raises(InputError, match="something other than a pipeline"):
        check_pipeline_output(tmp_path, [], overwrite=True)


def test_replacing_a_pipeline_keeps_the_users_files_in_its_folder(tmp_path):
    folder, old = tmp_path / "model", spacy.blank("en")
    old.add_pipe("sentencizer", "old")
    old.to_disk(folder)
    (folder / "notes").mkdir()
    (folder / "notes" / "todo.txt").write_text("mine")
    with replacing_folder(folder) as new:
        spacy.blank("en").to_disk(new)
    assert (folder / "notes" / "todo.txt").read_text() == "mine"
    assert {path.name for path in folder.iterdir()} == {
        "config.cfg",
        "meta.json",
        "tokenizer",
        "vocab",
        "notes",
    }
