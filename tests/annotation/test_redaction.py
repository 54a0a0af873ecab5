import gzip

import pyarrow.parquet as pq
import pytest
import spacy
from annotation.helpers import read_jsonl, rejects_of, write_jsonl
from spacy.tokens import DocBin

import spacy_ner_grammar
from spacy_ner_grammar.errors import InputError


def test_each_entity_and_fragment_becomes_its_label(model):
    ((text, spans),) = spacy_ner_grammar.annotate(
        model, ["😀 Kari hurt her left and right arm"], spans_key="sc", redact=True
    )
    assert text == "😀 [PER] hurt her [BODY] and right [BODY]"
    assert [text[span["start"] : span["end"]] for span in spans] == ["[PER]", "[BODY]", "[BODY]"]


def test_nested_and_crossing_entities_leave_no_word():
    nlp = spacy.blank("xx")
    names = {"Bank of Oslo": "ORG", "Oslo": "LOC", "of": "X", "Oslo Fjord": "LOC"}
    nlp.add_pipe("span_ruler").add_patterns(
        [{"pattern": name, "label": label} for name, label in names.items()]
    )
    found = spacy_ner_grammar.annotate(nlp, ["The Bank of Oslo.", "Bank of Oslo Fjord now", ""], redact=True)
    assert [text for text, _ in found] == ["The [ORG].", "[ORG] now", ""]


def test_a_name_that_was_found_once_is_hidden_everywhere_in_its_text(model):
    # This model's tokenizer cuts only at spaces, so it misses the second Kari.
    ((text, _),) = spacy_ner_grammar.annotate(model, ["Kari met Karin, not Kari."], redact=True)
    assert text == "[PER] met Karin, not [PER]."


def test_candidates_lower_the_threshold(model, tmp_path):
    names = write_jsonl(tmp_path / "names.jsonl", [{"pattern": "Bodø", "label": "LOC"}])

    def redacted(**options):
        return spacy_ner_grammar.annotate([model, names], ["Kari og Ola"], redact=True, **options)[0].text

    assert redacted() == redacted(candidates=True, min_score=0.5) == "[PER] og Ola"
    assert redacted(candidates=True, min_score=0.3) == "[PER] og [PER]"


def everything_in(path):
    if path.suffix == ".spacy":
        docs = DocBin().from_disk(path)
        return repr([docs.strings, [doc.user_data for doc in docs.get_docs(spacy.blank("xx").vocab)]])
    if path.suffix == ".parquet":
        return repr(pq.read_table(path).to_pylist())
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


@pytest.mark.parametrize("extension", ["jsonl", "jsonl.gz", "csv", "json", "parquet", "spacy", "html", "txt"])
def test_no_output_holds_a_name(annotate, tmp_path, extension):
    (tmp_path / "letters").mkdir()
    records = [
        {"id": "kari-1", "text": "Kari left", "title": "On KARI", "spans": [{"text": "Kari"}]},
        {"text": None, "note": "Kari"},
        {"text": "FAIL Kari"},
    ]
    write_jsonl(tmp_path / "letters" / "all.jsonl", records)
    (tmp_path / "letters" / "kari.txt").write_text("Dear Kari")
    output = tmp_path / f"out.{extension}"
    assert annotate(tmp_path / "letters", output, "--redact").exit_code == 3
    assert "PER" in everything_in(output)
    assert "kari" not in (everything_in(output) + everything_in(rejects_of(output))).lower()


def test_an_id_is_kept_and_other_fields_are_not(annotate, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"id": 7, "body": "Oslo", "author": "Eva"}])
    annotate(source, tmp_path / "out.jsonl", "--redact", "--text-field", "body")
    span = {"start": 0, "end": 5, "label": "LOC", "score": 0.8, "text": "[LOC]"}
    assert read_jsonl(tmp_path / "out.jsonl") == [{"id": 7, "body": "[LOC]", "spans": [span]}]


def test_a_misspelt_group_or_label_is_an_error(model, tmp_path):
    with pytest.raises(InputError, match="names would go unredacted"):
        spacy_ner_grammar.annotate(model, ["Kari"], redact=True, spans_key="cs")
    names = write_jsonl(tmp_path / "names.jsonl", [{"pattern": "Kari", "label": "PER"}])
    with pytest.raises(InputError, match="PERSON, which the model does not know"):
        spacy_ner_grammar.annotate(names, ["Kari"], redact=True, labels="PERSON")
