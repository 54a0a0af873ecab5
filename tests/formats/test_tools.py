"""Exports beyond the usual layouts: nothing that a model suggested, or that nobody submitted, is gold."""

import json

import pytest
from formats.gold_view import entities, jsonl, notes

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

TEXT = "Kari bor i Bodø"
KARI, BODO = {"start": 0, "end": 4, "label": "PER"}, {"start": 11, "end": 15, "label": "LOC"}
BOTH = [("Kari", "PER"), ("Bodø", "LOC")]
NAMED_ENTITY = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"


def flat(number, answers, statuses):
    record = {"id": number, "status": "pending", "text": TEXT, "names.suggestion": [BODO]}
    return {**record, "names.responses": answers, "names.responses.status": statuses}


def nested(status="completed", **questions):
    responses = {name: [{"value": value, "user_id": "u"}] for name, value in questions.items()}
    suggestions = {"names": {"value": [BODO]}}
    return {"fields": {"body": TEXT}, "status": status, "responses": responses, "suggestions": suggestions}


def test_argilla_keeps_the_fullest_submitted_answer(read):
    records = [
        flat(1, [[KARI], [KARI, BODO], [BODO]], ["submitted"] * 3),
        flat(2, [[KARI], None], ["draft", "discarded"]),
        flat(3, None, None),
    ]
    (doc,), report = read("a.jsonl", jsonl(*records))
    assert entities(doc) == BOTH
    assert [line for line, message in notes(report) if message.startswith("left out")] == [2, 2, 3]


@pytest.mark.parametrize("record", [flat(1, None, None), nested("pending"), nested("pending", names=[KARI])])
def test_argillas_suggestions_are_read_only_on_request(read, record):
    with pytest.raises(InputError, match="holds no annotated documents"):
        read("a.jsonl", jsonl(record))
    assert entities(*read("a.jsonl", jsonl(record), spans_key="names.suggestion")[0]) == BOTH[1:]


def test_two_span_questions_need_a_choice(read):
    content = jsonl(nested(names=[KARI], places=[BODO], tone="calm"))
    with pytest.raises(InputError, match="'names' or 'places'"):
        read("a.jsonl", content)
    assert entities(*read("a.jsonl", content, spans_key="places")[0]) == BOTH[1:]


def test_sagemakers_automatic_labels_are_not_gold(read):
    def job(name, span, human):
        entity = {"startOffset": span["start"], "endOffset": span["end"], "label": span["label"]}
        return {name: {"annotations": {"entities": [entity]}}, f"{name}-metadata": {"human-annotated": human}}

    content = jsonl({"source": TEXT, **job("auto", BODO, "no"), **job("checked", KARI, "yes")})
    assert entities(*read("a.manifest", content)[0]) == BOTH[:1]
    with pytest.raises(InputError, match="'auto' or 'checked'"):
        read("a.manifest", content.replace('"no"', '"yes"'))


def test_comprehend_may_have_a_file_for_each_text(read):
    table = "File, Begin Offset, End Offset, Type\na.txt, 16, 20, PER\n"
    (doc,), _ = read("a.csv", table, beside={"a.txt": f"{TEXT}\n{TEXT}"})
    assert (doc.ents[0].start_char, entities(doc)) == (16, BOTH[:1])
    with pytest.raises(InputError, match=r"a\.csv:2: the text file 'a\.txt' must lie beside"):
        read("a.csv", table)


@pytest.mark.parametrize(
    ("text", "start", "end", "repair"),
    [(TEXT, 11, 14, "read ends as inclusive"), ("A\u030ase bor i Bodø", 10, 14, "a letter and its accent")],
)
def test_a_quotation_settles_how_offsets_count(read, text, start, end, repair):
    span = {"start": start, "end": end, "label": "LOC", "text": "Bodø"}
    docs, report = read("a.jsonl", jsonl({"text": text, "spans": [span]}))
    assert entities(*docs) == BOTH[1:]
    assert repair in str(report)


def bioc(*annotations):
    """Two sentences, with offsets that count from the sentence, as some versions of INCEpTION write them."""
    marked = "".join(
        f'<annotation><infon key="type">{layer}</infon><infon key="value">{value}</infon>'
        '<location offset="0" length="4"/><text>Kari</text></annotation>'
        for layer, value in annotations
    )
    first, second = "<offset>0</offset><text>Hei.</text>", f"<offset>5</offset><text>{TEXT}</text>{marked}"
    passage = (
        f"<passage><offset>0</offset><sentence>{first}</sentence><sentence>{second}</sentence></passage>"
    )
    return f"<collection><document>{passage}</document></collection>"


def webanno(label):
    layer = f"#T_SP={NAMED_ENTITY}|value\n" if label else ""
    return f"#FORMAT=WebAnno TSV 3.3\n{layer}\n#Text=Kari\n1-1\t0-4\tKari\t{label}\n"


def test_inceptions_other_layers_in_bioc_are_not_entities(read):
    lemma = "de.tudarmstadt.ukp.dkpro.core.api.segmentation.type.Lemma"
    assert entities(*read("a.xml", bioc((lemma, "kari"), (NAMED_ENTITY, "PER")))[0]) == BOTH[:1]


@pytest.mark.parametrize(
    ("suffix", "annotated", "empty"),
    [(".tsv", webanno("PER"), webanno("")), (".xml", bioc((NAMED_ENTITY, "PER")), bioc())],
    ids=["webanno", "bioc"],
)
def test_a_document_that_the_curator_left_empty_stays_empty(blank, tmp_path, suffix, annotated, empty):
    for name, content in ("annotation/a.txt/kari", annotated), ("curation/a.txt/CURATION_USER", empty):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / f"{name}{suffix}").write_text(content, encoding="utf-8")
    assert [entities(doc) for doc in read_docs(tmp_path, blank("xx"))[0]] == [[]]


def test_a_damaged_entity_in_pubtator_is_not_taken_for_a_note(read):
    with pytest.raises(InputError, match=r"a\.txt:2: expected"):
        read("a.txt", "1|t|Kari\n1\t0\tKari\tPER\n")


def cell(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (cell([KARI, BODO]), {}),
        (cell([KARI, BODO]), {"text_field": "Case note", "spans_key": "Who"}),
        (cell([[0, 4, "PER"], [11, 15, "LOC"]]), {}),
        ("B-PER O O B-LOC", {"text_field": "Case note", "spans_key": "Who"}),
    ],
)
def test_a_table_may_name_its_columns_anything(read, value, options):
    assert entities(*read("a.csv", f"Case note,Who\n{TEXT},{value}\n", **options)[0]) == BOTH


@pytest.mark.parametrize(
    ("header", "cause"),
    [("note,who\n", "a.csv:2: .*under 'who' is not a span"), ("", "a.csv:1: .*header row")],
)
def test_a_table_of_spans_that_cannot_be_read_says_so(read, header, cause):
    with pytest.raises(InputError, match=cause):
        read("a.csv", f"{header}{TEXT},{cell([{'from': 0, 'to': 4, 'kind': 'PER'}] * 50)}\n")
