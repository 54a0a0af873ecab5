import pytest
import spacy
import tiny
from spacy.tokens import Doc, DocBin

WORDS = ["王", "小明住", "在北京", "。"]


def entities(doc):
    return [(span.text, span.label_) for span in doc.ents]


def test_an_edge_inside_a_word_splits_it(saved):
    nlp = spacy.load(saved / "bem_ner")
    doc = Doc(nlp.vocab, WORDS, [False] * 4, heads=[1, 1, 1, 1], deps=["nsubj", "ROOT", "obl", "punct"])
    doc.spans["earlier"] = [doc[2:4]]
    doc = nlp(doc)
    assert [token.text for token in doc] == ["王", "小明", "住", "在", "北京", "。"]
    assert entities(doc) == [("王小明", "PER"), ("北京", "LOC")]
    assert [token.head.text for token in doc] == ["小明", "小明", "小明", "小明", "在", "小明"]
    assert [token.text for token in doc.spans["earlier"][0]] == ["在", "北京", "。"]
    assert [round(p) for p in doc._.entity_starts] == [1, 0, 0, 0, 1, 0]
    assert [round(p) for p in doc._.entity_ends] == [0, 1, 0, 0, 1, 0]


def test_an_edge_inside_a_word_widens_the_entity(saved):
    nlp = spacy.load(saved / "bem_ner", config={"components.bem_ner.inside_token": "widen"})
    doc = nlp(tiny.with_words(nlp, WORDS))
    assert [token.text for token in doc] == WORDS
    assert entities(doc) == [("王小明住", "PER"), ("在北京", "LOC")]


def test_two_entities_widened_onto_one_word_both_stay_in_the_group(saved):
    nlp = spacy.load(saved / "bem_ner", config={"components.bem_ner.inside_token": "widen"})
    doc = nlp(tiny.with_words(nlp, ["王小明住在北京", "。"]))
    assert sorted(span.label_ for span in doc.spans["bem_ner"]) == ["LOC", "PER"]
    assert len(doc.ents) == 1


def test_mixed_text_keeps_its_offsets(saved):
    nlp = spacy.load(saved / "bem_ner")
    text = "@abc１２３ 🙂👩‍👩‍👧 http://a.example/x?y=1\u3000 王小明住在北京。"
    doc = nlp(text)
    assert doc.text == text
    assert ("北京", "LOC") in entities(doc)
    assert all(text[span.start_char : span.end_char] == span.text for span in doc.ents)
    assert len(doc._.entity_starts) == len(doc._.entity_ends) == len(doc)


def test_boundaries_survive_docbin_json_and_merging(saved):
    nlp = spacy.load(saved / "bem_ner")
    doc = nlp("王小明住在北京。")
    starts, ends = doc._.entity_starts, doc._.entity_ends
    assert [round(p) for p in starts] == [1, 0, 0, 0, 0, 1, 0, 0]
    stored = DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes())
    as_json = doc.to_json(underscore=["entity_starts", "entity_ends"])
    for copy in next(stored.get_docs(nlp.vocab)), Doc(nlp.vocab).from_json(as_json):
        assert (copy._.entity_starts, copy._.entity_ends) == (starts, ends)
    merged = nlp.add_pipe("merge_entities")(doc)
    assert merged._.entity_starts == [starts[i] for i in (0, 3, 4, 5, 7)]
    assert merged._.entity_ends == [ends[i] for i in (2, 3, 4, 6, 7)]


def test_the_lexicon_is_saved_inside_the_component():
    model = {"vectors": True, "word_width": 4}
    trained = tiny.overfit("bem_ner", model, vectors=True)
    bare = tiny.untrained("bem_ner", model)
    bare.get_pipe("bem_ner").from_bytes(trained.get_pipe("bem_ner").to_bytes())
    assert not bare.vocab.vectors.size
    text = "李华去了上海市。"
    assert tiny.found(bare(text), "bem_ner", 6) == tiny.found(trained(text), "bem_ner", 6) != []


@pytest.mark.parametrize(("setting", "expected"), [("split", "王小明"), ("widen", "王小明住")])
def test_it_can_be_added_to_the_stock_chinese_pipeline(saved, pretrained, setting, expected):
    nlp = spacy.load(pretrained("zh_core_web_md"), exclude=["ner"])
    source = spacy.load(saved / "bem_ner", config={"components.bem_ner.inside_token": setting})
    with pytest.warns(UserWarning, match="W113"):
        nlp.add_pipe("bem_ner", source=source)
    assert entities(nlp("李华去了上海市。")) == [("李华", "PER"), ("上海市", "LOC")]
    doc = nlp(tiny.with_words(nlp, WORDS))
    assert doc.ents[0].text == expected and doc.has_annotation("DEP", require_complete=True)
