import json

import pytest

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.pipeline.entities import Entity
from spacy_ner_grammar.workflows.benchmark import compare, training_ratio, write_rows

A, B = Entity(((0, 1),), "A"), Entity(((2, 3),), "B")
HEAD = "Before\n\n<!-- benchmark -->\n| Corpus | F1 |\n|---|---|\n"


def test_seeds_give_a_mean_and_a_spread_and_the_difference_is_paired():
    gold, half, wrong = ([entities] * 10 for entities in ({A, B}, {A}, {A, B._replace(label="A")}))
    assert compare(gold, [gold, wrong], [half, half]) == ["75.0 ± 35.4", "66.7 ± 0.0", "+8.3 [8.3, 8.3]"]
    uneven = [{A, B}, set()] * 5
    assert compare(gold, [uneven], [uneven]) == ["66.7", "66.7", "+0.0 [0.0, 0.0]"]


def test_training_time_runs_to_the_peers_best_and_includes_our_parser(tmp_path):
    def history(name, *scores):
        (tmp_path / name).mkdir()
        rows = [{"score": score, "seconds": 10 * (i + 1)} for i, score in enumerate(scores)]
        (tmp_path / name / "history.json").write_text(json.dumps(rows))
        return tmp_path / name

    ours, stock = history("ours", 0.5, 0.7, 0.9), history("stock", 0.1, 0.2, 0.3, 0.7, 0.6)
    assert training_ratio(ours, stock) == 0.5
    assert training_ratio(stock, ours) is None
    history("ours/grammar", 0.1, 0.2)
    assert training_ratio(ours, stock) == 1


def test_a_corpus_replaces_its_own_rows_only(tmp_path):
    page = tmp_path / "results.md"
    page.write_text(f"{HEAD}| `b` | 1 |\n| `b` | 2 |\n| `b-c` | 3 |\n\n| `b` | other table |\n")
    write_rows(page, [["`b`", "9"], ["`b`", "8"]])
    write_rows(page, [["`a`", "7"]])
    assert (
        page.read_text()
        == f"{HEAD}| `a` | 7 |\n| `b` | 9 |\n| `b` | 8 |\n| `b-c` | 3 |\n\n| `b` | other table |\n"
    )
    page.write_text("No table.\n")
    with pytest.raises(InputError, match="has no table"):
        write_rows(page, [["`a`", "7"]])
