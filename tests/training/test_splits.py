import pytest
import spacy
import tiny
from spacy.tokens import Doc, Span

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.training.options import TrainingOptions
from spacy_ner_grammar.training.splits import count_labels, hold_out, suitable_model

OPTIONS = TrainingOptions([], output="out", quiet=True)


def documents(*sizes):
    """Each has so many different sentences, with one entity in each."""
    vocab, docs = spacy.blank("en").vocab, []
    for size in sizes:
        words = [word for i in range(size) for word in (f"Ann{len(docs)}-{i}", ".")]
        doc = Doc(vocab, words, sent_starts=[True, False] * size)
        doc.ents = doc.spans["sc"] = [Span(doc, 2 * i, 2 * i + 1, "PER") for i in range(size)]
        docs.append(doc)
    return docs


@pytest.mark.parametrize(
    ("sizes", "whole"),
    [([2] * 50, True), ([35, 25, 15, 15, 10], True), ([35, 35, 30], False), ([100], False)],
)
def test_about_15_percent_of_the_entities_are_held_out(sizes, whole):
    docs = documents(*sizes)
    splits = hold_out(OPTIONS, docs)
    n_train, n_dev = (count_labels(split, flat=True).total() for split in splits)
    assert 10 < n_dev < 20 and n_train + n_dev == 100
    assert all(doc in docs for doc in splits.dev) == whole


def test_two_sentences_can_be_split_and_one_cannot():
    assert list(map(len, hold_out(OPTIONS, documents(2)))) == [1, 1]
    with pytest.raises(InputError, match="too little"):
        hold_out(OPTIONS, documents(1))


@pytest.mark.parametrize(
    ("n_nested", "lang", "model"), [(0, "en", "norg"), (2, "zh", "bem"), (3, "zh", "tcaa")]
)
def test_a_few_nested_entities_do_not_call_for_a_nested_model(n_nested, lang, model):
    (doc,) = documents(100)
    doc.spans["sc"] = [*doc.ents, *(Span(doc, 2 * i, 2 * i + 2, "X") for i in range(n_nested))]
    assert suitable_model([doc], lang) == model


def test_copies_of_a_text_stay_on_one_side():
    nlp = spacy.blank("en")
    docs = [tiny.gold_doc(nlp, f"Ann sang {n % 40} times .", [("PER", "Ann")]) for n in range(80)]
    train, dev = ({doc.text for doc in split} for split in hold_out(OPTIONS, docs))
    assert dev and len(train) + len(dev) == 40


def test_no_label_is_held_out_altogether():
    docs = documents(*[1] * 40)
    rare = hold_out(OPTIONS, docs).dev[0]
    rare.ents = rare.spans["sc"] = [Span(rare, 0, 1, "RARE")]
    train, dev = hold_out(OPTIONS, docs)
    assert rare in train and len(dev) == 5
