import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from scripts.benchmark import CellRecord, RunRecord, benchmark_rows, pack_counts, time_text, write_table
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


def record(config, seed=0, correct=1, settings="a", day=1, scores=(0.5,), **fields):
    counts = [Counts(correct, predicted=correct, gold=2)] * 10
    curve = [[10 * (i + 1), score] for i, score in enumerate(scores)]
    fields = {"gpu": False, "parser_seconds": 0} | fields
    return RunRecord(
        "dane", config, seed, f"c{day}", settings, f"2026-01-0{day}", cpu_seconds=10, peak_mb=1,
        dev_curve=curve, f1={}, counts={"raw text": pack_counts(counts)}, **fields,
    )  # fmt: skip


def row(folder, *records):
    (folder / "dane").mkdir(exist_ok=True)
    for each in records:
        (folder / "dane" / f"{each.config}{each.settings}{each.seed}.json").write_text(
            json.dumps(asdict(each))
        )
    return benchmark_rows(folder)[0]


def test_training_time_runs_to_the_baselines_best_includes_our_parser_and_leaves_out_gpus():
    ours, stock = record("default", scores=[0.5, 0.7, 0.9]), record("stock", scores=[0, 0, 0, 0.7, 0.6])
    assert time_text([ours], [stock]) == "0.50×"
    assert time_text([replace(ours, parser_seconds=20)], [stock]) == "1.00×"
    assert (
        time_text([ours, record("default", 1)], [stock, replace(stock, seed=1)])
        == "0.50×; not reached in 1 of 2"
    )
    assert time_text([replace(ours, gpu=True)], [stock]) == ""


def test_one_new_seed_never_hides_a_cell_of_three(tmp_path):
    old = "66.7 ± 0.0 (3)<br><sub>c1</sub>"
    assert row(tmp_path, *(record("default", seed) for seed in range(3)))[3] == old
    new = [record("default", seed, correct=2, settings="b", day=2) for seed in range(3)]
    assert row(tmp_path, new[0])[3] == f"100.0<br><sub>c2</sub><br>{old}"
    assert row(tmp_path, *new)[3] == "100.0 ± 0.0 (3)<br><sub>c2</sub>"


def test_a_gain_has_an_interval_only_where_the_baseline_has_counts(tmp_path):
    summary = CellRecord("dane", "stock", "raw text", "c0", 1, 90.0)
    (tmp_path / "c0.jsonl").write_text(json.dumps(asdict(summary)))
    assert row(tmp_path, record("frozen", correct=2))[5] == "100.0<br>+10.0<br><sub>c1</sub>"
    assert row(tmp_path, record("stock"))[5] == "100.0<br>+33.3 [33.3, 33.3]<br><sub>c1</sub>"


def test_the_table_in_the_docs_is_what_the_records_give(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/results.md", tmp_path))
    write_table(ROOT / "benchmarks/records", page)
    assert page.read_text("utf-8") == (ROOT / "docs/results.md").read_text("utf-8")


def test_a_papers_empty_cell_keeps_what_it_had(tmp_path):
    page, rest = tmp_path / "results.md", "\n| `b` | other table |\n"
    page.write_text(f"{HEAD}| z | 1 | 2 |\n| y | 3 | 4 |\n{rest}")
    write_rows(page, "benchmark", [["x", "", ""], ["z", "", "5"]], keep_cells=True)
    assert page.read_text() == f"{HEAD}| x |  |  |\n| z | 1 | 5 |\n{rest}"
    with pytest.raises(InputError, match="has no table"):
        write_rows(page, "other", [["`a`", "7"]])
