import shutil
from pathlib import Path

import pytest
import srsly
import typer

from benchmarks.plot import write_tables
from benchmarks.speed import N_TURNS, Texts

ROOT = Path(__file__).parents[2]


def test_the_tables_in_the_docs_are_what_the_records_give(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/results.md", tmp_path))
    write_tables(page, ROOT)
    assert page.read_text("utf-8") == (ROOT / "docs/results.md").read_text("utf-8")


def test_no_text_is_timed_twice(tmp_path):
    rows = ({"text": f"Post {number}. It ends."} for number in range(2 * N_TURNS))
    srsly.write_jsonl(tmp_path / "posts.jsonl", rows)
    texts = Texts(tmp_path / "posts.jsonl", "en")
    assert texts.take(N_TURNS, sentences=False)[:2] == [["Post 7. It ends."], ["Post 6. It ends."]]
    assert texts.take(N_TURNS, sentences=True)[0] == ["Post 3.", "It ends."]
    with pytest.raises(typer.BadParameter, match="too small"):
        texts.take(N_TURNS, sentences=False)
