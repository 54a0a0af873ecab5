import pytest
import spacy
import tiny
from spacy.tokens import Doc, Span

from spacy_ner_grammar.formats import write_docs
from spacy_ner_grammar.training.corpus import create_reader
from spacy_ner_grammar.training.options import TrainingOptions
from spacy_ner_grammar.training.splits import read_splits


def sentence(nlp, number, label):
    doc = Doc(nlp.vocab, [f"Name{number}", "sang", "."], [True, False, False])
    doc.ents = doc.spans["sc"] = [Span(doc, 0, 1, label)] if label else []
    return doc


def saved(docs, path):
    write_docs(docs, path)
    return path


@pytest.fixture
def nlp():
    return spacy.blank("en")


@pytest.mark.parametrize("given", ["text", "tokens"])
@pytest.mark.parametrize("per_document", [1, 10])
def test_passages_hold_all_the_text_once_and_stay_in_their_document(nlp, tmp_path, given, per_document):
    sentences = [sentence(nlp, i, "PER") for i in range(200)]
    docs = [Doc.from_docs(sentences[i : i + per_document]) for i in range(0, 200, per_document)]
    examples = list(create_reader(saved(docs, tmp_path / "a.spacy"), given, passage_tokens=12)(nlp))
    names = [f"Name{i}" for i in range(200)]
    assert " ".join(eg.predicted.text.strip() for eg in examples) == " ".join(f"{n} sang." for n in names)
    assert [span.text for eg in examples for span in eg.reference.ents] == names
    assert [span.text for eg in examples for span in eg.reference.spans["sc"]] == names
    assert max(map(len, examples)) == 12
    assert 60 < sum(len(eg) == 3 for eg in examples) < 140
    if per_document > 1:
        assert all(len({int(span.text[4:]) // 10 for span in eg.reference.ents}) == 1 for eg in examples)


def test_each_epoch_draws_other_empty_examples(nlp, tmp_path):
    path = saved([sentence(nlp, i, "PER" if i < 10 else None) for i in range(50)], tmp_path / "a.spacy")

    def texts(epoch):
        return [eg.text for eg in create_reader(path, empty_share=0.25).epoch(nlp, epoch)]

    assert len(texts(0)) == len(texts(1)) == 20
    assert texts(1) == texts(1)
    assert set(texts(0)) != set(texts(1))
    assert set(texts(0)) & set(texts(1)) >= {f"Name{i} sang." for i in range(10)}
    assert len(list(create_reader(path, empty_share=0.25)(nlp))) == 50


def test_a_corpus_with_fewer_labels_is_marked_in_every_example(nlp, tmp_path):
    main = saved(
        [sentence(nlp, i, label) for i, label in enumerate(["PER", "ORG"] * 9)], tmp_path / "a.spacy"
    )
    extra = saved([Doc.from_docs([sentence(nlp, i, "PER") for i in range(100, 130)])], tmp_path / "b.spacy")
    train, _ = read_splits(TrainingOptions(main, main, output=tmp_path, extra=[extra]), nlp)
    for example in create_reader(saved(train, tmp_path / "c.spacy"), passage_tokens=9)(nlp):
        from_extra = int(example.reference[0].text[4:]) >= 100
        assert example.reference.user_data.get("marked_labels") == (["PER"] if from_extra else None)


def test_gold_grammar_leaves_out_made_up_text_that_has_none(nlp, tmp_path):
    path = saved([tiny.add_grammar(sentence(nlp, i, "PER")) for i in range(20)], tmp_path / "a.spacy")
    n_examples = {}
    for given in "tokens", "grammar":
        augmenter = spacy.registry.augmenters.get("spacy_ner_grammar.untidy.v1")(0, 0, 0, 0, lists=1.0)
        n_examples[given] = len(list(create_reader(path, given=given, augmenter=augmenter)(nlp)))
    assert n_examples["tokens"] > n_examples["grammar"] == 20


def test_upstream_components_see_the_augmented_text_once(nlp, tmp_path):
    seen = []
    spacy.Language.component("note_texts", func=lambda doc: seen.append(doc.text) or doc)
    nlp.add_pipe("note_texts")
    path = saved([sentence(nlp, 1, "PER")], tmp_path / "a.spacy")
    for _ in range(2):
        augmenter = spacy.registry.augmenters.get("spacy.lower_case.v1")(level=1.0)
        (example,) = create_reader(path, upstream=["note_texts"], augmenter=augmenter)(nlp)
    assert seen == [example.text] == ["name1 sang."]
    assert [span.text for span in example.reference.spans["sc"]] == ["name1"]
    assert next(create_reader(path, upstream=["note_texts"])(nlp)).text == "Name1 sang."


def test_upstream_dropout_makes_the_encoder_noisy_for_the_reader_alone(nlp, tmp_path):
    tensors = []
    spacy.Language.component("note_tensors", func=lambda doc: tensors.append(doc.tensor) or doc)
    encoder = nlp.add_pipe("tok2vec")
    nlp.add_pipe("note_tensors")
    nlp.initialize()
    before = encoder.to_bytes(exclude=["vocab"])
    path = saved([sentence(nlp, 1, "PER")], tmp_path / "a.spacy")
    for rate in 0.0, 0.3:
        list(create_reader(path, upstream=nlp.pipe_names, upstream_dropout=rate)(nlp))
    nlp("Name1 sang.")
    clean, noisy, afterwards = tensors
    assert noisy.shape == clean.shape
    assert abs(noisy - clean).max() > 0.1
    assert (afterwards == clean).all()
    assert encoder.to_bytes(exclude=["vocab"]) == before


@pytest.mark.parametrize("rate", [-0.1, 1.0])
def test_upstream_dropout_must_be_a_rate(rate):
    with pytest.raises(ValueError, match=f"upstream_dropout is {rate}"):
        create_reader(None, upstream_dropout=rate)


def test_each_epoch_swaps_other_names_within_their_label(nlp, tmp_path):
    docs = [Doc(nlp.vocab, [f"Name{i}", f"did{i}"], ents=[f"B-{'AB'[i % 2]}", "O"]) for i in range(60)]
    reader = create_reader(saved(docs, tmp_path / "a.spacy"), swap_share=0.5)
    epochs = []
    for number in 0, 1:
        references = [example.reference for example in reader.epoch(nlp, number)]
        assert all(doc.ents[0].label_ == "AB"[int(doc[0].text[4:]) % 2] for doc in references)
        epochs.append({doc.text for doc in references if doc[0].text[4:] != doc[1].text[3:]})
        assert len(references) == 60 and 20 < len(epochs[-1]) < 40
    assert epochs[0] != epochs[1]
