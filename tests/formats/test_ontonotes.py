from formats.gold_view import entities

from spacy_ner_grammar.formats import read_docs

# Invented, after the description of the CoNLL-2012 columns.
PART = """\
#begin document (nw/a/00/a_01); part 00{0}
nw/a/00/a_01  {0}  0  青禾  NR  (TOP(IP(NP*  -  -  -  -  (ORG*  (ARG0*  (0
nw/a/00/a_01  {0}  1  茶社  NN           *)  -  -  -  -     *)      *)  0)
nw/a/00/a_01  {0}  2  在    VV         (VP*  在 01  -  -      *    (V*)   -
nw/a/00/a_01  {0}  3  杭州  NR     (NP*))))  -  -  -  -  (GPE) (ARG1*)   -

nw/a/00/a_01  {0}  0  -LRB-  PU      (TOP*)  -  -  -  -      *   -

#end document
"""


def test_a_tree_of_files_gives_a_document_for_each_gold_part(blank, tmp_path):
    (tmp_path / "nw").mkdir()
    for ending in ("v4_gold_conll", "v4_auto_conll", "v4_gold_skel"):
        (tmp_path / "nw" / f"a_01.{ending}").write_text(PART.format(0) + PART.format(1), encoding="utf-8")
    docs, report = read_docs(tmp_path, blank("zh"))
    assert [[sentence.text for sentence in doc.sents] for doc in docs] == [["青禾茶社在杭州", "("]] * 2
    assert entities(docs[1]) == [("青禾茶社", "ORG"), ("杭州", "GPE")]
    assert [doc.user_data["id"] for doc in docs] == ["nw/a/00/a_01:0", "nw/a/00/a_01:1"]
    assert len(report.repairs) == 2
