import spacy
from spacy.training import Example

from spacy_ner_grammar.runtime.saving import save_pipeline


def test_stock_components_annotate_as_before_without_the_words_of_their_text(tmp_path):
    nlp = spacy.blank("en")
    for factory in "tagger", "morphologizer", "ner":
        nlp.add_pipe(factory)
    nlp.add_pipe("parser", config={"min_action_freq": 1})
    nlp.add_pipe("trainable_lemmatizer", config={"min_tree_freq": 1})
    gold = {
        "tags": ["NAME", "VERBED"],
        "pos": ["PROPN", "VERB"],
        "morphs": ["Number=Sing", "Tense=Past"],
        "lemmas": ["Quorvathine", "hurry"],
        "heads": [1, 1],
        "deps": ["doer", "ROOT"],
        "entities": ["U-WHO", "O"],
    }
    examples = [Example.from_dict(nlp.make_doc("Quorvathine hurried"), gold)]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(12):
        nlp.update(examples, sgd=optimizer)
    nlp.add_pipe("attribute_ruler").add([[{"ORTH": "now"}]], {"LEMMA": "presently", "MORPH": "Time=Near"})
    nlp.add_pipe("entity_ruler", before="ner").add_patterns([{"label": "WHEN", "pattern": "now", "id": "t0"}])
    save_pipeline(nlp, tmp_path)
    assert "Quorvathine" not in (tmp_path / "vocab" / "strings.json").read_text()
    loaded = spacy.load(tmp_path)
    assert loaded("Quorvathine hurried")[1].lemma_ == "hurry"
    for text in "Quorvathine hurried", "Ada hurried now":
        assert loaded(text).to_json() == nlp(text).to_json()
