import json
import random
from itertools import islice

import pytest
import spacy
import tiny
from spacy.tokens import DocBin
from spacy.util import minibatch

import spacy_ner_grammar
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import write_docs
from spacy_ner_grammar.pipeline.targets import SOFT_KEY
from spacy_ner_grammar.runtime.entities import Entity, read_entities, write_entities
from spacy_ner_grammar.training.augmentation import NamePool, swap_names
from spacy_ner_grammar.training.corpus import create_reader
from spacy_ner_grammar.training.silver_corpus import Excerpt, SilverCorpus, create_silver_reader
from spacy_ner_grammar.training.silver_labels import Labelled, gather_silver, read_silver, soft_example

TIDY = dict.fromkeys(["swap_share", "lower_case", "capitals", "decomposed", "rewrapped", "lists"], 0.0)


def labelled(text, *found):
    starts = [text.index(name) for name, _, _ in found]
    return Labelled(
        text, {Entity(((at, at + len(n)),), x): p for at, (n, x, p) in zip(starts, found, strict=True)}
    )


def named(text, candidates):
    return sorted((text[entity.start : entity.end], entity.label, p) for entity, p in candidates.items())


def passage(i):
    found = (f"Per{i}", "PER", 0.95), (f"By{i}", "LOC", 0.6), (f"By{i}", "PER", 0.3)
    return labelled(f"Nå kom Per{i} hit. Han bor i By{i} nå.", *found)


@pytest.fixture
def nlp():
    nlp = tiny.untrained("norg")
    nlp.config["training"]["max_steps"] = 200
    return nlp


@pytest.fixture
def batches(nlp, tmp_path):
    write_docs([tiny.gold_doc(nlp, *row) for row in tiny.CORPORA["norg"]], tmp_path / "gold.spacy")
    path = gather_silver(map(passage, range(100)), tmp_path, set)

    def batches(n, skip=0, upstream=(), nlp=nlp, **settings):
        corpus = create_silver_reader(
            path, create_reader(tmp_path / "gold.spacy", upstream=upstream), **settings
        )
        stream = corpus.batches(nlp, lambda items: minibatch(items, 8), skip)
        return [batch for _, batch in islice(stream, n)]

    return batches


def is_silver(example):
    return SOFT_KEY in example.reference.spans


def test_gold_keeps_its_share_and_has_the_last_steps_to_itself(batches):
    found = batches(200, gold_share=0.4, gold_finish=0.1, **TIDY)
    mixed = [example for batch in found[:180] for example in batch]
    gold_words = sum(len(example) for example in mixed if not is_silver(example))
    assert gold_words / sum(map(len, mixed)) == pytest.approx(0.4, abs=0.02)
    assert not any(is_silver(example) for batch in found[181:] for example in batch)
    silver = [example.reference for example in mixed if is_silver(example)]
    assert {doc.text.count(".") for doc in silver} == {1, 2}
    seen = {item for doc in silver for item in named(doc.text, read_entities(doc, SOFT_KEY))}
    assert seen == {item for i in range(100) for item in named(*passage(i))}


def test_skipped_steps_read_nothing_and_the_rest_are_the_same(batches, monkeypatch):
    whole = [[example.text for example in batch] for batch in batches(30)]
    reads, read = [], Excerpt.read
    monkeypatch.setattr(Excerpt, "read", lambda *arguments: reads.append(1) or read(*arguments))
    resumed = [[example.text for example in batch] for batch in batches(30, skip=28)]
    assert resumed == [[]] * 28 + whole[28:] and 0 < len(reads) <= 16


def test_untidy_silver_is_labelled_from_the_clean_text(batches):
    silver = [
        eg.reference for batch in batches(5, **TIDY | {"capitals": 1.0}) for eg in batch if is_silver(eg)
    ]
    assert silver and all(doc.text.isupper() for doc in silver)
    assert {span.text.rstrip("0123456789") for doc in silver for span in doc.spans[SOFT_KEY]} == {"PER", "BY"}


def test_upstream_components_run_on_silver_and_stock_ner_gets_plain_gold(batches):
    nlp = spacy.blank("nb")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("ner")
    examples = [eg for batch in batches(5, upstream=["sentencizer"], nlp=nlp, **TIDY) for eg in batch]
    assert all(eg.predicted.has_annotation("SENT_START", require_complete=True) for eg in examples)
    towns = [span for eg in examples for span in eg.reference.ents if span.text.startswith("By")]
    assert towns and {span.label_ for span in towns} == {"LOC"}


def test_only_sure_names_are_swapped_and_the_other_candidates_follow():
    pool = NamePool()
    pool.add(labelled("Anne Marie i Oslo", ("Anne Marie", "PER", 1.0), ("Oslo", "LOC", 0.5)))
    swapped = swap_names(passage(1), pool, random.Random(0))
    assert swapped.text == "Nå kom Anne Marie hit. Han bor i By1 nå."
    assert named(*swapped) == [("Anne Marie", "PER", 1.0), ("By1", "LOC", 0.6), ("By1", "PER", 0.3)]


def test_a_candidate_inside_a_token_keeps_its_characters():
    example = soft_example(spacy.blank("nb"), labelled("Et Oslobesøk i dag", ("Oslo", "LOC", 0.7)))
    assert named(example.text, read_entities(example.reference, SOFT_KEY)) == [("Oslo", "LOC", 0.7)]
    assert [token.text for token in example.predicted] == ["Et", "Oslobesøk", "i", "dag"]


def test_plain_annotations_and_the_parts_of_earlier_versions_are_silver(tmp_path):
    span = {"start": 0, "end": 3, "label": "PER", "score": 0.7}
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "Ola kom", "candidates": ["x"], "spans": [span]}))
    doc = spacy.blank("nb")(passage(1).text)
    write_entities(doc, SOFT_KEY, passage(1).candidates)
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "b.spacy")
    assert list(read_silver(tmp_path)) == [labelled("Ola kom", ("Ola", "PER", 1.0)), passage(1)]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({}, "no list of `candidates`"),
        ({"spans": [{"start": 0, "end": 9, "label": "PER"}]}, "offsets do not mark words"),
        ({"spans": [{"start": 0, "end": 3}]}, "it has no 'label'"),
        ({"candidates": [{"start": 0, "end": 3, "label": "PER", "score": 7}]}, "not from 0 to 1"),
    ],
)
def test_a_bad_record_is_named_with_its_line(record, message, tmp_path):
    (tmp_path / "s.jsonl").write_text('{"text": "", "spans": []}\n' + json.dumps({"text": "Ola"} | record))
    with pytest.raises(InputError, match=f"s.jsonl:2: .*{message}"):
        list(read_silver(tmp_path / "s.jsonl"))


def test_spacy_train_gets_a_stream_that_opens_with_every_label(nlp, tmp_path):
    write_docs([tiny.gold_doc(nlp, *row) for row in tiny.CORPORA["norg"]], tmp_path / "gold.spacy")
    path = gather_silver(map(passage, range(100)), tmp_path, set)
    corpus = create_silver_reader(path, create_reader(tmp_path / "gold.spacy"))
    assert len(list(corpus(nlp))) == 4
    nlp.config["training"]["max_epochs"] = -1
    examples = list(islice(corpus(nlp), 500))
    assert {span.label_ for example in examples[:2] for span in example.reference.ents} == {"PER", "LOC"}
    assert sum(map(is_silver, examples)) > 300


@pytest.mark.slow
def test_the_schedule_covers_the_passes_and_a_killed_run_ends_as_a_whole_one(export, tmp_path, monkeypatch):
    gold = export("gold.jsonl", tiny.CORPORA["norg"])
    silver = gather_silver(map(passage, range(100)), tmp_path, set)
    overrides = {"training.max_epochs": 2, "training.eval_frequency": 4, "training.batcher.size": 300}
    options = {"lang": "nb", "base": "none", "grammar": "none", "silver": silver, "overrides": overrides}
    whole = spacy_ner_grammar.train(gold, gold, output=tmp_path / "whole", **options)
    assert whole.history[-1]["step"] > 8 and whole.history[-1]["epoch"] in (1, 2)
    batches = SilverCorpus.batches

    def killed(*arguments, **keywords):
        yield from islice(batches(*arguments, **keywords), 7)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SilverCorpus, "batches", killed)
        spacy_ner_grammar.train(gold, gold, output=tmp_path / "killed", **options)
    resumed = spacy_ner_grammar.train(gold, gold, output=tmp_path / "killed", resume=True, **options)
    assert [row["loss"] for row in resumed.history] == pytest.approx([row["loss"] for row in whole.history])
