import spacy
from spacy.tokens import Doc, Span

from spacy_ner_grammar.training.tokenizer import add_infixes, count_unreachable, learn_infixes


def gold(nlp, *words):
    """The first word is an entity, and no space follows any."""
    doc = Doc(nlp.vocab, words, [False] * len(words))
    doc.spans["sc"] = [Span(doc, 0, 1, "A")]
    return doc


def test_a_mark_that_seldom_ends_an_entity_splits_only_beside_its_word():
    nlp = spacy.blank("en")
    docs = [gold(nlp, "B", ".")] * 3 + [gold(nlp, "X.")] * 30 + [gold(nlp, "x1", "$", "y")] * 3
    docs += [gold(nlp, "rare", "#", "1")] * 2
    assert count_unreachable(docs, nlp) == 8
    infixes = learn_infixes(docs, nlp)
    add_infixes(nlp, infixes)
    assert [token.text for token in nlp("B. X. a2$b rare#1")] == ["B", ".", "X.", "a2", "$", "b", "rare#1"]
    assert count_unreachable(docs, nlp) == 2 and "$" not in "".join(infixes)


def test_a_number_is_parted_from_its_unit_where_entities_end_between_them():
    nlp = spacy.blank("en")
    docs = [gold(nlp, str(n), "mcg") for n in (5, 20, 250)] + [gold(nlp, "EUR", str(n)) for n in (1, 2, 3)]
    docs += [gold(nlp, word) for word in ("3rd", "B12") for _ in range(20)]
    add_infixes(nlp, learn_infixes(docs, nlp))
    assert [token.text for token in nlp("75mcg EUR90 3rd B12")] == ["75", "mcg", "EUR", "90", "3rd", "B12"]
    assert count_unreachable(docs, nlp) == 0
