import json

import pytest

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.entities import Entity
from spacy_ner_grammar.workflows.benchmark import time_cell, training_ratio
from spacy_ner_grammar.workflows.runs import Run
from spacy_ner_grammar.workflows.tables import difference_cell, f1_cell, write_rows

A, B = Entity(((0, 1),), "A"), Entity(((2, 3),), "B")
HEAD = "Before\n\n<!-- benchmark -->\n| Corpus | F1 |\n|---|---|\n"


def history(folder, *scores, gpu=False):
    folder.mkdir(parents=True)
    rows = [{"score": score, "seconds": 10 * (i + 1), "gpu": gpu} for i, score in enumerate(scores)]
    (folder / "history.json").write_text(json.dumps(rows))
    return folder


def test_seeds_give_a_mean_and_a_spread_and_the_difference_is_paired():
    gold, half, wrong = ([entities] * 10 for entities in ({A, B}, {A}, {A, B._replace(label="A")}))
    assert f1_cell(gold, [gold, wrong]) == "75.0 ± 35.4 (2)"
    assert difference_cell(gold, [gold, wrong], [half] * 3) == "+8.3 [8.3, 8.3]"
    uneven = [{A, B}, set()] * 5
    assert (f1_cell(gold, [uneven]), difference_cell(gold, [uneven], [uneven])) == ("66.7", "+0.0 [0.0, 0.0]")


def test_training_time_runs_to_the_peers_best_and_includes_our_parser(tmp_path):
    ours, stock = history(tmp_path / "ours", 0.5, 0.7, 0.9), history(tmp_path / "stock", 0, 0, 0, 0.7, 0.6)
    assert training_ratio(ours, stock, tmp_path) == 0.5
    assert time_cell([(stock, ours), (ours, stock)], tmp_path) == "0.50×; not reached in 1 of 2"
    assert training_ratio(ours, stock, history(tmp_path / "parser", 0.1, 0.2)) == 1


def test_training_time_leaves_out_runs_on_a_gpu(tmp_path):
    ours, stock = history(tmp_path / "ours", 0.5, 0.7), history(tmp_path / "stock", 0, 0, 0, 0.7)
    on_gpu = history(tmp_path / "gpu", 0.9, gpu=True)
    assert time_cell([(ours, stock), (on_gpu, stock), (ours, on_gpu)], tmp_path) == "0.50×"
    assert time_cell([(on_gpu, stock)], tmp_path) == ""


def test_only_a_runs_own_finished_seeds_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "genia", "genia-seed10", "genia-seed2", "genia-stock-seed3", "genia-discontinuous":
        history(tmp_path / "training" / f"tcaa-{name}", 0.5)
    (tmp_path / "training" / "tcaa-genia-seed1").mkdir()
    assert [run.seed for run in Run("tcaa", seed=5).finished_seeds()] == [0, 2, 10]


def test_a_corpus_trains_one_parser_for_all_its_configs_and_seeds():
    runs = Run("norg", "norne-nno"), Run("norg", "norne-nno", "frozen", "treebank", 2)
    assert {run.job(-1).parser.as_posix() for run in runs} == {"training/norg-norne-nno/grammar"}


def test_a_corpus_replaces_only_the_cells_that_it_fills(tmp_path):
    page, rest = tmp_path / "results.md", "\n| `b` | other table |\n"
    page.write_text(f"{HEAD}| `b` | x | 1 | 2 |\n| `b-c` | x | 3 |  |\n{rest}")
    for rows in [["`b`", "x", "9", ""], ["`b`", "y", "8", ""]], [["`a`", "x", "7", "6"]]:
        write_rows(page, "benchmark", rows, n_keys=2, keep_others=True)
    body = "| `a` | x | 7 | 6 |\n| `b` | x | 9 | 2 |\n| `b` | y | 8 |  |\n| `b-c` | x | 3 |  |\n"
    assert page.read_text() == HEAD + body + rest
    write_rows(page, "benchmark", [["z", "1", "2"], ["y", "3", "4"]])
    write_rows(page, "benchmark", [["x", "", ""], ["z", "", "5"]])
    assert page.read_text() == f"{HEAD}| x |  |  |\n| z | 1 | 5 |\n{rest}"
    with pytest.raises(InputError, match="has no table"):
        write_rows(page, "other", [["`a`", "7"]])
