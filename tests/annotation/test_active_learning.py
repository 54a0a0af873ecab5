import heapq
import json
import shutil

import numpy as np
import pytest
import spacy
from annotation.helpers import read_jsonl, write_jsonl
from typer.testing import CliRunner

import spacy_ner_grammar
from spacy_ner_grammar.annotation.active_learning.diversity import (
    DECAY,
    MOST_DECAYS,
    Offer,
    Repeats,
    best_first,
)
from spacy_ner_grammar.annotation.active_learning.pool import open_pool
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.formats.passages import split_words


def test_the_lazy_order_is_the_plain_greedy_one():
    rng = np.random.default_rng(0)
    offers = [Offer(rng.choice(12, 3, replace=False), rng.random(3)) for _ in range(60)]
    n_met, left, wanted = np.zeros(12), list(range(60)), []
    while left:
        novelty = DECAY ** np.minimum(n_met, MOST_DECAYS)
        wanted.append(max(left, key=lambda i: offers[i].worth @ novelty[offers[i].features]))
        left.remove(wanted[-1])
        n_met[offers[wanted[-1]].features] += 1
    assert list(best_first(offers, np.ones(12))) == wanted
    mixed = list(best_first(offers, np.ones(12), random_every=2))
    assert sorted(mixed) == list(range(60)) and mixed[1] == min({0, 1} - {mixed[0]})


def test_ordering_form_letters_takes_linear_work(monkeypatch):
    pops, pop, rng = [], heapq.heappop, np.random.default_rng(0)
    monkeypatch.setattr(heapq, "heappop", lambda heap: pops.append(1) or pop(heap))
    letters = [Offer(rng.integers(10, size=3) + np.array([0, 10, 20]), np.ones(3)) for _ in range(4000)]
    assert sorted(best_first(letters, np.ones(30))) == list(range(4000))
    assert 4000 <= len(pops) <= 4000 * (1 + 3 * MOST_DECAYS)


def test_dev_text_is_kept_out_even_in_part():
    dev = ["Vi dro til byen og kjøpte mat og drikke der.", "今天早上我们去了北京看望老朋友和他的家人"]
    repeats = Repeats(["Hei på deg."], dev)
    new = ["Vi dro til byen og kjøpte sko.", "今天早上我们去了北京开会"]
    old = [
        "HEI, på deg",
        "Så: vi dro til byen, og kjøpte mat og sko",
        "他说今天早上我们去了北京看望老朋友",
        new[0],
    ]
    assert [text for text in new + old if repeats.admit(split_words(text))] == new


def test_new_names_come_before_known_ones_and_before_none(tmp_path):
    names = ["Oslo", "Bodø", "Kari", "Ola", "Eva", "Per"]
    texts = [f"vi så {name} i går kveld {i}" for name in [*names, "ingen"] for i in range(20)]
    with open_pool(texts + texts, Repeats(), tmp_path) as pool:
        held_out, shuffled = list(pool.held_out()), list(pool.at_random())
        ordered = list(pool.by_names(known=["Oslo", "Til Oslo", "Bodø", "Til Bodø"]))
        assert pool.n_dropped == 140 and len(held_out) == 14
    assert sorted(passage.text for passage in ordered + held_out) == sorted(texts)
    assert sorted(shuffled) == sorted(ordered) != shuffled
    assert {passage.text.split()[2] for passage in ordered[:4]} == {"Kari", "Ola", "Eva", "Per"}
    assert any("ingen" in passage.text for passage in ordered[:60])
    not_random = ["ingen" in passage.text for i, passage in enumerate(ordered, 1) if i % 5]
    assert not_random == sorted(not_random)


def test_a_students_uncertainty_draws_the_teacher(model, tmp_path):
    texts = [f"vi så {name} i går {i}" for name in ("Kari", "Ola", "Eva") for i in range(10)]
    with open_pool(texts, Repeats(), tmp_path) as pool:
        ordered = pool.by_names(student=spacy.load(model))
        assert [next(ordered).text.split()[2] for _ in range(3)] == ["Ola", "Kari", "Ola"]


TEXTS = ["ingen er her", "Kari er her", "Ola er her", "Ola er der", "ola er her!", "Oslo er her"]


def test_select_takes_the_uncertain_first_and_varies_them(model):
    selection = spacy_ner_grammar.select(model, TEXTS, n=4)
    assert [passage.text for passage in selection.passages] == [TEXTS[i] for i in (2, 5, 3, 1)]
    first = selection.passages[0]
    assert (first.line, first.uncertainty) == (3, pytest.approx(0.4 * 0.6 / 3))
    assert first.doubt == first.uncertainty
    assert first.spans == [{"start": 0, "end": 3, "label": "PER", "score": 0.4, "text": "Ola"}]
    assert (selection.n_read, selection.n_skipped) == (5, 1)


@pytest.mark.parametrize(
    ("name", "tool"), [("out.json", ()), ("out.jsonl", ()), ("out.jsonl", ("--tool", "doccano"))]
)
def test_select_writes_for_each_tool_and_skips_what_is_labelled(model, tmp_path, name, tool):
    source = write_jsonl(tmp_path / "in.jsonl", [{"id": i, "text": text} for i, text in enumerate(TEXTS)])
    done = write_jsonl(
        tmp_path / "done.jsonl", [{"text": "Ola er her. Ola er der.", "label": [[0, 3, "PER"]]}]
    )
    arguments = list(map(str, ["select", model, source, tmp_path / name, "--n", 1, "--skip", done, *tool]))
    assert "Chose 1 of 3" in CliRunner().invoke(app, arguments, catch_exceptions=False).output
    if name == "out.json":
        (task,) = json.loads((tmp_path / name).read_bytes())
        assert task["data"] == {"id": 5, "text": "Oslo er her"}
        assert task["predictions"][0]["result"][0]["value"]["labels"] == ["LOC"]
    else:
        (doc,), _ = read_docs(tmp_path / name, spacy.blank("xx"))
        assert [(span.text, span.label_) for span in doc.ents] == [("Oslo", "LOC")]
        assert ("label" in read_jsonl(tmp_path / name)[0]) == bool(tool)
    with pytest.raises(InputError, match="already exists"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_select_cuts_a_long_text_and_says_where(model, tmp_path):
    text = "Det var ingen der da. " * 20 + "Men Ola var der, og han ble der helt til det ble kveld."
    spacy_ner_grammar.select(model, [text], tmp_path / "out.jsonl", n=1)
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    assert row["text"] == text[row["offset"] :] == "Men Ola var der, og han ble der helt til det ble kveld."


FILLER = "er her i dag , og det er ganske fint vær ute"


def test_select_counts_the_cost_of_a_task(model):
    # For each word the short text is more uncertain, but the long one has twice the uncertainty.
    short, long = "Ola er her i dag", f"Ola og Oslo og Kari {FILLER}"
    assert [passage.text for passage in spacy_ner_grammar.select(model, [short, long]).passages] == [
        long,
        short,
    ]


def test_select_takes_scraps_last_unless_all_texts_are_short(model):
    scraps = ["Ola", "Ola https://example.org/a/long/path/of/many/short/words"]
    posts = [f"Kari {FILLER} {i}" for i in range(3)]
    chosen = [passage.text for passage in spacy_ner_grammar.select(model, scraps + posts).passages]
    assert chosen == posts + scraps
    assert spacy_ner_grammar.select(model, ["Kari her", "Ola", "Oslo nå"], n=1).passages[0].text == "Ola"


@pytest.mark.slow
def test_select_skips_the_training_text_wherever_the_model_lies(treebank, tmp_path):
    # As an export does, the copy has the record of its training, but no corpus beside it.
    copy = shutil.copytree(treebank / "model-best", tmp_path / "copy")
    docs, _ = read_docs(treebank / "corpus" / "train.spacy", spacy.blank("nb"), sentences=True)
    texts = [docs[0].text, docs[1].text, "Dette er helt nytt."]
    selection = spacy_ner_grammar.select(copy, texts)
    assert [passage.text for passage in selection.passages] == texts[2:]
    assert "--skip" not in str(selection)

    meta = json.loads((copy / "meta.json").read_bytes())
    meta["training"]["corpus"] = str(tmp_path / "gone")
    (copy / "meta.json").write_text(json.dumps(meta))
    assert "Give your annotations to --skip" in str(spacy_ner_grammar.select(copy, texts))


@pytest.mark.parametrize("output", ["texts/in.jsonl", "texts/new.jsonl", "names.jsonl", "done.jsonl"])
def test_select_writes_to_none_of_its_inputs(tmp_path, output):
    (tmp_path / "texts").mkdir()
    write_jsonl(tmp_path / "texts" / "in.jsonl", [{"text": "Oslo"}])
    names = write_jsonl(tmp_path / "names.jsonl", [{"pattern": "Oslo", "label": "LOC"}])
    done = write_jsonl(tmp_path / "done.jsonl", [{"text": "Hei", "spans": []}])
    with pytest.raises(InputError, match="the input"):
        spacy_ner_grammar.select(names, tmp_path / "texts", tmp_path / output, skip=done, overwrite=True)


def test_select_writes_what_doccano_and_prodigy_import(model, tmp_path):
    records = [{"id": 1, "text": "😀 Ola er her"}, {"text": "Kari er der nå"}]
    for tool in "doccano", "prodigy":
        spacy_ner_grammar.select(model, records, tmp_path / f"{tool}.jsonl", tool=tool)
    first, second = read_jsonl(tmp_path / "doccano.jsonl")
    assert first["label"] == [[3, 6, "PER"]] and first.keys() == second.keys()
    task = read_jsonl(tmp_path / "prodigy.jsonl")[0]
    assert task["tokens"][task["spans"][0]["token_start"]]["text"] == "Ola"
