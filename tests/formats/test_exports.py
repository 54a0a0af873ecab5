"""Annotation tools' exports: one document for each task, and nothing as gold that nobody annotated."""

import csv
import io
import json
import zipfile

import pytest
from formats.gold_view import entities, jsonl, notes

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs, streams

TEXT = "Kari bor i Bodø"
KARI, BODO = [0, 4, "PER"], [11, 15, "LOC"]
BOTH = [("Kari", "PER"), ("Bodø", "LOC")]


def messages(report):
    return [message for _, message in notes(report)]


def region(start, end, label):
    return {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}


def span(start, end, label):
    return {"start": start, "end": end, "label": label}


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def table(rows, separator):
    """As Label Studio writes it: the columns sorted, lists as JSON, and blanks for what is missing."""
    file = io.StringIO()
    writer = csv.DictWriter(file, sorted({key for row in rows for key in row}), delimiter=separator)
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()} for row in rows)
    return file.getvalue()


EXPORTS = {
    "a.json": json.dumps,
    "a.csv": lambda rows: table(rows, ","),
    "a.tsv": lambda rows: table(rows, "\t"),
}


def row(task, number, day=1, data=None, **results):
    updated = number and f"2026-03-{day:02}T10:00:00Z"
    return {
        **(data or {"text": TEXT}),
        "id": task,
        **results,
        "annotator": number,
        "annotation_id": number,
        "updated_at": updated,
    }


@pytest.mark.parametrize("name", EXPORTS)
def test_label_studios_short_exports_keep_the_latest_of_the_annotated(read, name):
    rows = [
        row(1, 10, day=9, names=[region(*KARI), region(*BODO), {**region(5, 8, ""), "labels": []}]),
        row(1, 11, day=2, names=[region(*KARI)]),
        row(2, None, data={"text": "Ola sover"}),
        row(3, 12, data={"text": "Det regner"}),
    ]
    docs, report = read(name, EXPORTS[name](rows))
    assert [(doc.text, entities(doc)) for doc in docs] == [(TEXT, BOTH), ("Det regner", [])]
    assert [(repair.message, repair.record) for repair in report.repairs] == [
        ("dropped a region that has no label", "1"),
        ("left out a task with no annotation", "2"),
        ("set aside an annotation that differs from the latest or the approved one", "1"),
    ]


@pytest.mark.parametrize("name", EXPORTS)
def test_imported_spans_are_not_gold_even_where_the_annotator_deleted_them_all(read, name):
    data = {"body": TEXT, "source": "web", "entities": [span(5, 8, "ORG")]}
    taxonomy = [{"start": 0, "end": 4, "text": "Kari", "taxonomy": [["PER", "Woman"]]}]
    docs, report = read(name, EXPORTS[name]([row(1, 10, data=data, kinds=taxonomy), row(2, 11, data=data)]))
    assert [(doc.text, entities(doc)) for doc in docs] == [(TEXT, [("Kari", "PER/Woman")]), (TEXT, [])]
    assert "left out the spans under 'entities'" in str(report)


def test_imported_regions_are_told_from_corrections_by_their_place(read):
    data = {"text": TEXT, "guess": [region(5, 8, "ORG")]}
    docs, _ = read("a.json", json.dumps([row(1, 10, data=data, label=[region(*KARI)])]))
    assert entities(*docs) == [("Kari", "PER")]


def task(number, *annotations, **more):
    return {"id": number, "data": {"text": TEXT}, "annotations": list(annotations), **more}


def result(*spans, **more):
    return {"result": [{"type": "labels", "value": region(*item)} for item in spans], **more}


def test_ground_truth_wins_over_a_later_annotation_and_other_results_are_counted(read):
    truth = result(KARI, BODO, ground_truth=True, updated_at="2026-03-01T10:00:00Z")
    truth["result"].append({"type": "choices", "value": {"choices": ["news"]}})
    docs, report = read(
        "a.json", json.dumps([task(1, truth, result(KARI, updated_at="2026-04-01T10:00:00Z"))])
    )
    assert entities(*docs) == BOTH
    assert messages(report)[0] == "left out a result of the type choices"


def test_the_tasks_of_a_one_line_export_are_placed_by_their_ids(read):
    skipped = [task(number, {"was_cancelled": True}) for number in range(11, 18)]
    _, report = read("a.json", json.dumps([task(1, result(KARI)), *skipped]))
    assert "a.json:1: left out a skipped task (id 11)" in str(report)
    assert "and 2 more, at ids 16, 17" in str(report)
    with pytest.raises(InputError, match=r"does not fit.*\(id 7\)"):
        read("a.json", json.dumps([task(1, result(KARI)), task(7, result([0, 99, "PER"]))]))


def test_predictions_are_read_only_on_request(read):
    content = json.dumps([task(1, predictions=[result(KARI)])])
    with pytest.raises(InputError, match="--spans-key predictions"):
        read("a.json", content)
    assert entities(*read("a.json", content, spans_key="predictions")[0]) == [("Kari", "PER")]


def member(*labels):
    return jsonl(*({"id": i, "text": TEXT, "label": spans, "Comments": []} for i, spans in enumerate(labels)))


def test_doccanos_members_give_one_document_a_text(read):
    files = {
        "admin.jsonl": member([], []),
        "kari.jsonl": member([KARI, BODO], []),
        "ola.jsonl": member([KARI], []),
    }
    docs, report = read("export.zip", zipped(files))
    assert [entities(doc) for doc in docs] == [BOTH, []]
    assert report.origins[0].path.parts[-2:] == ("export.zip", "kari.jsonl")
    assert "ola.jsonl:1: set aside an annotation that differs" in str(report)
    with pytest.raises(InputError, match=r"export\.zip.ola\.jsonl:1: needs a repair"):
        read("export.zip", zipped(files), strict=True)


def test_doccanos_metadata_is_not_gold(read):
    content = jsonl({"id": 1, "text": TEXT, "entities": [span(5, 8, "ORG")], "label": [KARI], "Comments": []})
    assert entities(*read("a.jsonl", content)[0]) == [("Kari", "PER")]
    assert entities(*read("a.jsonl", content, spans_key="entities")[0]) == [("bor", "ORG")]


@pytest.mark.parametrize("keys", [("spans", "entities"), ("first", "second")])
@pytest.mark.parametrize("text", [{"text": TEXT}, {"tokens": list(TEXT.replace(" ", "_"))}])
def test_two_lists_of_spans_need_a_choice(read, text, keys):
    content = jsonl({**text, keys[0]: [span(*KARI)], keys[1]: [span(*BODO)]})
    with pytest.raises(InputError, match=f"a.jsonl:1: .*'{keys[0]}' or '{keys[1]}'.*--spans-key"):
        read("a.jsonl", content)
    assert [label for _, label in entities(*read("a.jsonl", content, spans_key=keys[1])[0])] == ["LOC"]


@pytest.mark.parametrize("other", [{"label": []}, {"label": [KARI]}, {"model_predictions": [span(*BODO)]}])
def test_an_empty_list_a_copy_or_a_prediction_is_no_rival(read, other):
    assert entities(*read("a.jsonl", jsonl({"text": TEXT, "spans": [span(*KARI)], **other}))[0]) == BOTH[:1]


def answer(*spans, **more):
    return {
        "text": TEXT,
        "_input_hash": 5,
        "spans": [span(*item) for item in spans],
        "answer": "accept",
        **more,
    }


def test_a_later_prodigy_pass_adds_to_and_corrects_an_earlier_one(read):
    passes = [answer([0, 4, "ORG"], [9, 15, "LOC"], [5, 8, "ACT"]), answer(KARI), answer(BODO), answer()]
    (doc,), report = read("a.jsonl", jsonl(*passes, answer([9, 10, "X"], answer="reject")))
    assert entities(doc) == [("Kari", "PER"), ("bor", "ACT"), ("Bodø", "LOC")]
    assert messages(report).count("set aside an entity that a later pass marks otherwise") == 2


def test_yes_or_no_answers_leave_the_rest_of_the_text_unknown(read):
    (doc,), _ = read("a.jsonl", jsonl(answer(KARI, _view_id="ner"), answer(BODO, _view_id="ner")))
    assert [token.ent_iob_ for token in doc] == ["B", "", "", "B"]


@pytest.mark.parametrize(
    "records",
    [
        [{"text": TEXT, "spans": [KARI]}, {"text": "Ola"}, {"text": "Hei", "spans": []}],
        [
            {"text": TEXT, "spans": [KARI]},
            {"text": "Ola", "spans": None},
            {"text": "Hei", "answer": "accept"},
        ],
        [{"text": TEXT, "mine": [span(*KARI)]}, {"text": "Ola"}, {"text": "Hei", "mine": []}],
        [{"tokens": ["Kari"], "tags": ["B-PER"]}, {"tokens": ["Ola"]}, {"tokens": ["Hei"], "tags": ["O"]}],
    ],
)
def test_a_record_with_no_list_of_entities_is_not_gold(read, records):
    docs, report = read("a.jsonl", jsonl(*records))
    assert [doc[0].text for doc in docs] == ["Kari", "Hei"]
    assert [line for line, _ in notes(report)] == [2]


def test_a_blank_cell_is_not_gold_where_others_have_empty_lists(read):
    docs, _ = read(
        "a.csv", table([{"text": TEXT, "label": [KARI]}, {"text": "Ola"}, {"text": "Hei", "label": []}], ",")
    )
    assert [doc.text for doc in docs] == [TEXT, "Hei"]


def test_one_text_with_other_entities_is_reported_in_any_format(blank, tmp_path):
    (tmp_path / "a.conll").write_text("Kari B-PER\nsover O\n\nKari B-PER\nsover O\n")
    (tmp_path / "b.jsonl").write_text(jsonl({"text": "Kari sover", "spans": []}))
    docs, report = read_docs(tmp_path, blank("xx"))
    assert len(docs) == 3
    (repair,) = report.repairs
    assert str(repair).endswith(
        "b.jsonl:1: kept a text that also occurs with other entities: 'Kari sover', first in a.conll:1"
    )


def test_a_zip_may_hold_brat_pairs_and_says_when_it_holds_several_splits(read):
    files = {
        f"{split}/a.{end}": text
        for split in ("train", "test")
        for end, text in [("txt", TEXT), ("ann", "T1\tPER 0 4\tKari")]
    }
    docs, report = read("a.zip", zipped(files))
    assert entities(*docs) == [("Kari", "PER")] * 2
    assert messages(report) == ["read several splits as one corpus"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"[Content_Types].xml": ""}, "spreadsheet"),
        ({"inner.zip": zipped({"a.conll": "Kari B-PER"})}, "inside an archive"),
        ({"a.conll": "Kari B-PER\n" * 100_000}, "limit of 1 MB"),
    ],
)
def test_archives_that_are_refused(read, monkeypatch, files, cause):
    monkeypatch.setattr(streams, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match=cause):
        read("a.zip", zipped(files))


def test_rows_of_one_task_meet_though_a_data_frame_saved_its_id_with_a_point(read):
    rows = [row(1.0, 10, label=[region(*KARI)]), row(1, 11, day=2, label=[region(*BODO)])]
    assert entities(*read("a.json", json.dumps(rows))[0]) == [("Bodø", "LOC")]


def test_an_export_that_lost_its_column_of_regions_gets_a_warning(read):
    _, report = read("a.csv", table([row(1, 10)], ",").replace("annotation_id", "Annotation ID"))
    assert messages(report) == ["found no entity in any document"]


def test_a_teachers_candidates_are_not_gold(read):
    with pytest.raises(InputError, match="found no entities"):
        read("a.jsonl", jsonl({"text": TEXT, "candidates": [{**span(*KARI), "score": 0.03}]}))
