import pytest
from formats.gold_view import jsonl

from spacy_ner_grammar.formats.name_lists import read_names, read_patterns

FILES = {
    "a.csv": "Name,Label,ID\nOslo,LOC,585\nKari,PER,\n",
    "a.jsonl": jsonl(
        {"pattern": [{"ORTH": "Oslo"}], "label": "LOC", "kb_id": 585}, {"name": "Kari", "label": "PER"}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_name_keeps_its_id(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    assert [(each.text, each.id) for each in read_names(tmp_path / name)] == [("Oslo", "585"), ("Kari", "")]
    assert [pattern.get("id") for pattern in read_patterns(tmp_path / name)] == ["585", None]
