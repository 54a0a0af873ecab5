import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from scripts.benchmark import CellRecord, RunRecord, benchmark_rows, pack_counts, write_table
from scripts.runs import count
from scripts.writing import f1_text, gain_text, mean_and_deviation, write_rows
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.entities import Entity
from spacy_ner_grammar.runtime.scoring import Counts

A, B = Entity(((0, 1),), "A"), Entity(((2, 3),), "B")
ROOT = Path(__file__).parents[2]
HEAD = "Before\n\n<!-- benchmark -->\n| Corpus | F1 |\n|---|---|\n"


def test_seeds_give_a_mean_and_a_spread_and_the_difference_is_paired():
    gold = [{A, B}] * 10
    answers = gold, [{A}] * 10, [{A, B._replace(label="A")}] * 10, [{A, B}, set()] * 5
    right, half, wrong, uneven = (count(found, gold) for found in answers)
    assert f1_text(*mean_and_deviation([right, wrong]), 2) == "75.0 ± 35.4 (2)"
    assert gain_text([right, wrong], [half] * 3) == "+8.3 [8.3, 8.3]"
    assert f1_text(*mean_and_deviation([uneven]), 1) == "66.7"
    assert gain_text([uneven], [uneven]) == "+0.0 [0.0, 0.0]"


def record(config, seed=0, correct=1, settings="a", day=1):
    counts = [Counts(correct, predicted=correct, gold=2)] * 10
    return RunRecord(
        "dane", config, seed, f"c{day}", settings, f"2026-01-0{day}", gpu=False, cpu_seconds=10,
        parser_seconds=0, peak_mb=1, dev_curve=[], f1={}, counts={"raw text": pack_counts(counts)},
    )  # fmt: skip


def row(folder, *records):
    (folder / "dane").mkdir(exist_ok=True)
    for each in records:
        (folder / "dane" / f"{each.config}{each.settings}{each.seed}.json").write_text(
            json.dumps(asdict(each))
        )
    return benchmark_rows(folder)[0]


def test_a_cell_has_the_seeds_of_the_newest_settings(tmp_path):
    assert row(tmp_path, *(record("default", seed) for seed in range(3)))[3] == "66.7 ± 0.0 (3)"
    new = [record("default", seed, correct=2, settings="b", day=2) for seed in range(2)]
    assert row(tmp_path, new[0]) == ["`dane`", "raw text", "", "100.0", "", ""]
    assert row(tmp_path, *new)[3] == "100.0 ± 0.0 (2)"


def test_a_kept_cell_stands_until_its_model_has_a_run(tmp_path):
    kept = CellRecord("dane", "stock", "raw text", "c0", 3, 90.0, 0.5)
    (tmp_path / "baselines.jsonl").write_text(json.dumps(asdict(kept)))
    assert row(tmp_path, record("transformer"))[2:] == ["90.0 ± 0.5 (3)", "", "", "66.7"]
    assert row(tmp_path, record("stock"))[2] == "66.7"


def test_the_table_in_the_docs_is_what_the_records_give(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/results.md", tmp_path))
    write_table(ROOT / "benchmarks/records", page)
    assert page.read_text("utf-8") == (ROOT / "docs/results.md").read_text("utf-8")


def test_only_the_rows_of_the_named_table_are_replaced(tmp_path):
    page, rest = tmp_path / "results.md", "\n| `b` | other table |\n"
    page.write_text(f"{HEAD}| z | 1 | 2 |\n| y | 3 | 4 |\n{rest}")
    write_rows(page, "benchmark", [["x", "", ""], ["z", "", "5"]])
    assert page.read_text() == f"{HEAD}| x |  |  |\n| z |  | 5 |\n{rest}"
    with pytest.raises(InputError, match="has no table"):
        write_rows(page, "other", [["`a`", "7"]])
