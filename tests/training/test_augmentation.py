import pytest
import spacy
import tiny
from spacy.training import Example

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.entities import read_entities

NONE = dict.fromkeys(["lower_case", "capitals", "decomposed", "rewrapped", "lists"], 0.0)


def copies(nlp, docs, **settings):
    augment = spacy.registry.augmenters.get("spacy_ner_grammar.untidy.v1")(**NONE | settings)
    found = []
    for doc in docs:
        example = Example(nlp.make_doc(doc.text), doc)
        first, *rest = augment(nlp, example)
        assert first is example and all(copy.predicted.text == copy.reference.text for copy in rest)
        found += [copy.reference for copy in rest]
    return found


def names(doc, key):
    entities = read_entities(doc, key)
    return sorted((e.label, *(" ".join(doc.text[a:b].split()) for a, b in e.fragments)) for e in entities)


@pytest.mark.parametrize(("change", "convert"), [("capitals", str.upper), ("rewrapped", str)])
@pytest.mark.parametrize("row", tiny.CORPORA["tcaa"][:3])
def test_nested_and_discontinuous_entities_follow(change, convert, row):
    nlp = spacy.blank("en")
    doc = tiny.gold_doc(nlp, *row)
    found = copies(nlp, [doc] * 30, **{change: 1.0})
    assert len(found) > 10
    for copy in found:
        assert copy.text != doc.text and copy.text.split() == convert(doc.text).split()
        for key in "sc", None:
            assert names(copy, key) == [(label, *map(convert, parts)) for label, *parts in names(doc, key)]


def test_unknown_tokens_and_grammar_survive_rewrapping():
    nlp = spacy.blank("nb")
    doc = tiny.gold_doc(nlp, *tiny.CORPORA["norg"][0])
    doc.set_ents([], missing=[doc[4:5]], default="unmodified")
    found = copies(nlp, [doc] * 40, rewrapped=1.0)
    assert any("Kari\nHolm" in [span.text for span in copy.ents] for copy in found)
    for copy in found:
        words = [token for token in copy if not token.is_space]
        assert [(t.ent_iob_, t.head.text, t.pos_) for t in words] == [
            (t.ent_iob_, t.head.text, t.pos_) for t in doc
        ]


def test_lists_hold_the_names_seen_so_far_each_as_an_entity():
    nlp = spacy.blank("nb")
    rows = [*tiny.CORPORA["norg"], ("Der bor Eva .", [("PER", "Eva")])]
    found = copies(nlp, [tiny.gold_doc(nlp, *row) for row in rows] * 5, lists=1.0)
    known = {entity for _, entities in rows for entity in entities}
    assert len(found) == 21 and {"\t" in copy.text for copy in found} == {True, False}
    for copy in found:
        assert set(names(copy, None)) <= known
        items = copy.text.replace("\t", "\n").split("\n")
        assert [span.text for span in copy.ents] in (items, items[1:])


def test_the_seed_decides_the_copies_and_shares_are_checked():
    nlp = spacy.blank("nb")
    docs = [tiny.gold_doc(nlp, *row) for row in tiny.CORPORA["norg"]] * 50
    texts = [[copy.text for copy in copies(nlp, docs, lower_case=0.3, seed=seed)] for seed in (0, 0, 1)]
    assert texts[0] == texts[1] != texts[2] and 40 < len(texts[0]) < 80
    with pytest.raises(InputError, match="must be from 0 to 1"):
        copies(nlp, docs, lower_case=0.8, capitals=0.8)
