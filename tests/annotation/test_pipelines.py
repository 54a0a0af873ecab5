import pyarrow as pa
import pytest
import spacy
from annotation.helpers import read_jsonl, write_jsonl

from spacy_ner_grammar.annotation import Annotator, predictor
from spacy_ner_grammar.errors import InputError


def find(model, text, **options):
    (spans,) = Annotator(model, **options)(pa.table({"text": [text]}))["spans"].to_pylist()
    return [(text[span["start"] : span["end"]], span["score"]) for span in spans]


@pytest.fixture(scope="module")
def rulers(tmp_path_factory):
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Oslo"}])
    nlp.add_pipe("span_ruler").add_patterns([{"label": "ORG", "pattern": "Oslo Bank"}])
    folder = tmp_path_factory.mktemp("rulers")
    nlp.to_disk(folder)
    return folder


@pytest.mark.parametrize(
    ("key", "names"), [(None, ["Oslo Bank", "Oslo"]), ("ents", ["Oslo"]), ("ruler", ["Oslo Bank"])]
)
def test_rules_have_no_score_and_pass_any_minimum(rulers, caplog, key, names):
    assert find(rulers, "At Oslo Bank", spans_key=key, min_score=0.9) == [(name, None) for name in names]
    assert not caplog.text


def test_a_misspelt_group_gets_a_warning(rulers, caplog):
    assert find(rulers, "At Oslo Bank", spans_key="rulr") == []
    assert "no span group 'rulr', only ['ruler']" in caplog.text


def test_the_annotator_keeps_rows_and_columns(model):
    annotator = Annotator(model, text_field="body")
    table = annotator(pa.table({"body": [None, "", "Oslo"], "spans": [1, 2, 3]}))
    assert table.column_names == ["body", "input_spans", "spans"]
    oslo = {"start": 0, "end": 4, "label": "LOC", "score": 0.8, "text": "Oslo", "id": None, "fragments": None}
    assert table["spans"].to_pylist() == [None, [], [oslo]]
    with pytest.raises(InputError, match=r"The columns are \['text'\]"):
        annotator(pa.table({"text": ["Oslo"]}))


def test_new_words_do_not_pile_up(model, monkeypatch):
    monkeypatch.setattr(predictor, "KEPT_WORDS", 50)
    annotator = Annotator(model)
    sizes = []
    for batch in range(4):
        table = annotator(pa.table({"text": [f"Kari w{batch}x{i}" for i in range(100)]}))
        assert [spans[0]["label"] for spans in table["spans"].to_pylist()] == ["PER"] * 100
        sizes.append(len(annotator._predictor._nlp.vocab.strings))
    assert len(set(sizes)) == 1


@pytest.mark.slow
def test_a_stock_pipeline_finds_what_spacy_does_while_forgetting(annotate, pretrained, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "KEPT_WORDS", 0)
    model = pretrained("nb_core_news_md")
    texts = [f"Kari Nordmann kjøpte {i} gamle båter i Tromsø." for i in range(20)]
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": text} for text in texts])
    assert annotate(source, tmp_path / "out.jsonl", "--batch-size", 1, model=model).exit_code == 0
    found = [
        [tuple(span.values())[:3] for span in row["spans"]] for row in read_jsonl(tmp_path / "out.jsonl")
    ]
    expected = [
        [(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in spacy.load(model).pipe(texts)
    ]
    assert found == expected
    assert all(found)
