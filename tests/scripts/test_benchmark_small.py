import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import spacy
import srsly

from scripts import __main__ as commands
from scripts import benchmark_small, small_corpora
from scripts.benchmark_small import SmallRecord, unrecorded_runs, write_small_table
from spacy_ner_grammar import evaluate, train
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

ROOT = Path(__file__).parents[2]
RECORDS = Path("records")


@pytest.fixture
def page(tmp_path):
    return Path(shutil.copy(ROOT / "docs/results.md", tmp_path))


@pytest.fixture
def small(sample, monkeypatch):
    """The sample, in the place of `food` and `tweets`. Only `food` has unlabelled text."""
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", "local")
    Path("local/small/food").mkdir(parents=True)
    for split, source in ("train", "dev"), ("test", "test"):
        docs, _ = read_docs(sample / f"{source}.conllu", spacy.blank("en"), sentences=True)
        records = ({"text": doc.text, "spans": doc.to_json()["ents"]} for doc in docs)
        srsly.write_jsonl(f"local/small/food/{split}.jsonl", records)
    shutil.copytree("local/small/food", "local/small/tweets")
    Path("local/small/food/unlabelled.jsonl.gz").touch()


def test_each_route_adds_only_its_own_option(small):
    runs = unrecorded_runs("food", "all", [1], RECORDS)
    texts = Path("local/small/food/unlabelled.jsonl.gz")
    assert [run.options() for run in runs] == [
        {"config": "stock"},
        {},
        {"optimize": "accuracy"},
        {"texts": texts},
    ]
    assert [run.route for run in unrecorded_runs("tweets", "all", [1], RECORDS)] == [
        "baseline",
        "default",
        "accuracy",
    ]
    with pytest.raises(InputError, match="tweets: the route `texts` needs a file unlabelled"):
        unrecorded_runs("tweets", "texts", [1], RECORDS)


def test_a_missing_corpus_is_named_before_any_training(small, page, monkeypatch):
    with pytest.raises(InputError, match=r"no download.*now local.*small/fashion/train\.jsonl"):
        commands.benchmark_small("default", "all", page=page)
    monkeypatch.delenv("NER_GRAMMAR_CORPORA")
    with pytest.raises(InputError, match=r"no download.*now unset"):
        commands.benchmark_small("food", "default", page=page)
    assert not Path("training").exists()


@pytest.mark.slow
def test_a_run_is_measured_once_and_its_record_fills_one_cell(small, page, table, monkeypatch):
    baseline = spacy.blank("en")
    baseline.add_pipe("entity_ruler", name="ner").add_patterns([{"label": "LOC", "pattern": "Oslo"}])
    baseline.to_disk("en_core_web_md")
    calls = []

    def train_briefly(data, **options):
        calls.append({"data": data, **options})
        overrides = options.pop("overrides") | {"training.max_steps": 30}
        train(data, base="none", grammar="none", overrides=overrides, **options)

    monkeypatch.setattr(benchmark_small, "train", train_briefly)
    for _ in range(2):
        commands.benchmark_small("food", "default", seed=2, page=page, records=RECORDS)
    (call,) = calls
    assert (call["data"].name, call["overrides"], "dev" in call) == ("train.jsonl", {"system.seed": 2}, False)
    record = SmallRecord(**json.loads((RECORDS / "small/food/default-seed2.json").read_bytes()))
    scores = evaluate(call["output"] / "model-best", "local/small/food/test.jsonl")
    wanted = [100 * scores.precision, 100 * scores.recall, 100 * scores.f1]
    assert [record.precision, record.recall, record.f1] == pytest.approx(wanted, abs=0.01)
    assert 0 < record.f1_interval[0] <= record.f1 <= record.f1_interval[1]
    assert record.cpu_seconds and record.words_a_second and record.baseline_words_a_second
    cells = [cell for row in table(page, "benchmark-small") for cell in list(row.values())[1:] if cell]
    assert [cell.split("<br>")[0] for cell in cells] == [f"{record.f1:.1f} (1)"]


def test_a_cell_is_the_mean_of_its_seeds(page, table):
    first = SmallRecord("food", "texts", 0, "c", "cpu", 80.0, [70, 90], 80, 80, 120, 1, 900, 100)
    second = replace(
        first, seed=1, f1=83.0, cpu_seconds=None, words_a_second=2200, baseline_words_a_second=200
    )
    (RECORDS / "small/food").mkdir(parents=True)
    for record in first, second:
        (RECORDS / f"small/food/texts-seed{record.seed}.json").write_text(json.dumps(asdict(record)))
    write_small_table(RECORDS, page)
    row = table(page, "benchmark-small")[-1]
    assert {title: cell for title, cell in row.items() if cell} == {
        "Route": "`--texts`",
        "`food`": "81.5 (2)<br><sub>10.0×, 2.0 min</sub>",
    }


def test_the_table_in_the_docs_is_what_the_records_give(page):
    write_small_table(ROOT / "benchmarks/records", page)
    assert page.read_text("utf-8") == (ROOT / "docs/results.md").read_text("utf-8")


def test_the_danish_corpus_is_a_sample_whose_other_sentences_lose_their_labels(sample, monkeypatch):
    files = {"dane/train.conllu": sample / "dev.conllu"}
    monkeypatch.setattr(small_corpora, "get_asset", lambda name: files.get(name, sample / "test.conllu"))
    monkeypatch.setattr(small_corpora, "_N_SAMPLED_SENTENCES", 5)
    (run,) = unrecorded_runs("dane-500", "texts", [0], RECORDS)
    gold, others = (list(srsly.read_jsonl(path)) for path in (run.folder / "train.jsonl", run.unlabelled))
    docs, _ = read_docs(sample / "dev.conllu", spacy.blank("da"), sentences=True)
    assert (run.lang, len(gold)) == ("da", 5) and any(row["spans"] for row in gold)
    assert sorted(row["text"] for row in gold + others) == sorted(doc.text for doc in docs)
    assert {key for row in others for key in row} == {"text"}


def test_the_sample_of_genia_keeps_nested_entities(sample, monkeypatch):
    nested = ROOT / "assets/sample/nested/train.jsonl"
    monkeypatch.setattr(small_corpora, "get_asset", lambda _: nested)
    (run,) = unrecorded_runs("genia-500", "default", [0], RECORDS)
    before, after = (read_docs(path, spacy.blank("en"))[1] for path in (nested, run.folder / "test.jsonl"))
    assert run.lang == "en" and after.labels == before.labels and after.nested == before.nested > 0
