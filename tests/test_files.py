import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import locked_folder, replacing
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
