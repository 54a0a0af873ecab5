import spacy
from spacy.tokens import Doc, Span

from spacy_ner_grammar.formats.splitting import MAX_TOKENS, split_document


def make_doc(n_words, **annotation):
    return Doc(spacy.vocab.Vocab(), [f"w{i}" for i in range(n_words)], **annotation)


def test_sentences_keep_their_spans_and_no_entity_is_cut():
    doc = make_doc(8, sent_starts=[True, False] * 4)
    doc.spans["sc"] = [Span(doc, 1, 2, "A"), Span(doc, 7, 8, "A")]
    doc.spans["sc_discontinuous"] = [Span(doc, 2, 3, "B", span_id="x"), Span(doc, 5, 6, "B", span_id="x")]
    pieces = split_document(doc)
    assert list(map(len, pieces)) == [2, 4, 2]
    assert [[span.text for span in piece.spans["sc"]] for piece in pieces] == [["w1"], [], ["w7"]]
    assert [(s.text, s.id_) for s in pieces[1].spans["sc_discontinuous"]] == [("w2", "x"), ("w5", "x")]


def test_text_with_no_marks_is_cut_around_its_entities():
    doc = make_doc(2 * MAX_TOKENS)
    doc.set_ents([Span(doc, MAX_TOKENS - 1, MAX_TOKENS + 1, "A")])
    assert list(map(len, split_document(doc))) == [MAX_TOKENS + 1, MAX_TOKENS - 1]


def test_a_sentence_that_is_all_unknown_does_not_become_one_with_no_entities():
    doc = make_doc(4, sent_starts=[True, False] * 2, ents=["B-A", None, None, None])
    doc.spans["sc"] = list(doc.ents)
    assert [piece.text for piece in split_document(doc)] == ["w0 w1 "]
