"""Dev decides the weight of silver labels."""

from itertools import product

import pytest
import srsly

from spacy_ner_grammar import distill, evaluate, train
from spacy_ner_grammar.training import run

SIZES = {"input_width": 16, "hidden_width": 24, "averaging": 0.0, "words.n_rows": 256, "words.pieces": None}
QUICK = {f"components.norg.model.{key}": value for key, value in SIZES.items()}
QUICK |= {"training.max_steps": 20, "training.eval_frequency": 20, "training.optimizer.learn_rate.rate": 0.03}
PEOPLE = ["Ola", "Eva", "Per", "Liv"]
OPTIONS = {"lang": "nb", "base": "none"}


def gold(people, verb):
    return [
        (f"{name} {verb} i {n} år .", {"entities": [(0, 3, "PER")]}) for name, n in product(people, range(6))
    ]


@pytest.mark.slow
def test_silver_that_harms_gives_way_to_the_gold_alone(tmp_path, capsys, monkeypatch):
    wrong = [
        {"text": text, "spans": [{"start": 4, "end": 7, "label": "PER"}]} for text, _ in gold(PEOPLE, "bor")
    ]
    srsly.write_jsonl(tmp_path / "silver.jsonl", wrong * 20)
    data, dev = gold(PEOPLE, "var"), gold(PEOPLE, "bor")
    overrides = QUICK | {"corpora.silver.gold_finish": 0.0}
    options = OPTIONS | {
        "output": tmp_path / "out",
        "silver": tmp_path / "silver.jsonl",
        "overrides": overrides,
    }
    result = train(data, dev, **options)
    printed = capsys.readouterr().out
    assert "with less of the silver," in printed and "is the model on the gold alone" in printed
    assert result.score == evaluate(result.path, dev).figures["overall"]["f1"] == 1

    monkeypatch.setattr(run, "train_loop", pytest.fail)
    assert train(data, dev, resume=True, **options).score == 1


@pytest.mark.slow
def test_a_list_that_helps_is_kept_at_a_light_weight(tmp_path, capsys):
    srsly.write_jsonl(tmp_path / "names.jsonl", [{"label": "PER", "pattern": name} for name in PEOPLE])
    texts = [f"Nå kom {name} hit for {n} gang ." for name, n in product(PEOPLE, range(20))]
    dev = [(f"Så kom {name} {n} .", {"entities": [(7, 10, "PER")]}) for name, n in product(PEOPLE, range(6))]
    options = OPTIONS | {"train": gold(PEOPLE[:1], "var"), "dev": dev, "overrides": QUICK}
    result = distill(tmp_path / "names.jsonl", texts, output=tmp_path / "out", **options)
    assert "is the model with the silver labels" in capsys.readouterr().out
    assert result.load().config["corpora"]["silver"]["gold_finish"] == 0.4
    assert result.score > evaluate(tmp_path / "out/gold-alone/model-best", dev).figures["overall"]["f1"]
