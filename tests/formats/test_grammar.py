import pytest
from formats.gold_view import entities, notes

from spacy_ner_grammar.formats import read_docs, write_docs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TREEBANK = """\
# newdoc id = first
1 Kari Kari PROPN _ Gender=Fem 2 nsubj _ name=B-PER
2 sover sove VERB _ _ 0 root _ SpaceAfter=No|name=O
2.1 sover sove VERB _ _ _ _ 2:conj _
3 . $. PUNCT _ _ 2 punct _ name=O

1 Til _ _ _ _ _ _ _ name=O
2 Bodø _ _ _ _ _ _ _ name=B-LOC

1-2 zum _ _ _ _ _ _ _ _
1 zu zu ADP _ _ 3 case _ name=O
2 dem der DET _ _ 3 det _ name=O
3 Rhein Rhein PROPN _ _ 0 root _ name=B-LOC
""".replace(" ", "\t")


def grammar(doc):
    return [(t.text, t.lemma_, t.pos_, str(t.morph), t.dep_, t.head.i, t.has_morph()) for t in doc]


def test_grammar_is_kept_and_missing_grammar_stays_missing(read):
    docs, _ = read("a.conllu", TREEBANK, sentences=True, strict=True)
    assert [doc.text for doc in docs] == ["Kari sover.", "Til Bodø", "zum Rhein"]
    assert grammar(docs[0])[:2] == [
        ("Kari", "Kari", "PROPN", "Gender=Fem", "nsubj", 1, True),
        ("sover", "sove", "VERB", "", "ROOT", 1, True),
    ]
    assert not any(map(docs[1].has_annotation, ["LEMMA", "POS", "MORPH", "DEP"]))
    assert docs[2][0].head.text == "Rhein"
    assert {doc.user_data["id"] for doc in docs} == {"first"}


def test_a_docbin_keeps_grammar_sentences_and_ids(read, blank, tmp_path):
    (doc,), _ = read("a.conllu", TREEBANK)
    write_docs([doc], tmp_path / "a.spacy")
    (again,), _ = read_docs(tmp_path / "a.spacy", blank("xx"))
    assert [row[:6] for row in grammar(again)] == [row[:6] for row in grammar(doc)]
    assert [sentence.start for sentence in again.sents] == [0, 3, 5]
    assert (entities(again), again.user_data["id"]) == (entities(doc), "first")


def test_heads_in_a_cycle_are_dropped_and_reported(read):
    docs, report = read("a.conllu", TREEBANK.replace("0\troot", "1\troot", 1), sentences=True)
    assert not docs[0].has_annotation("DEP")
    assert entities(docs[0]) == [("Kari", "PER")]
    assert notes(report) == [(2, "dropped the dependencies of a sentence whose heads do not form a tree")]
