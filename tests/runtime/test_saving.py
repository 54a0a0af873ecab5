import spacy
from spacy.kb import InMemoryLookupKB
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


def test_a_knowledge_base_keeps_its_names_and_no_other_words(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PER", "pattern": "Ada"}])

    def make_kb(vocab):
        kb = InMemoryLookupKB(vocab, entity_vector_length=2)
        kb.add_entity("Q7259", 1, [1, 0])
        kb.add_alias("Ada", ["Q7259"], [1.0])
        return kb

    linker = nlp.add_pipe("entity_linker", config={"entity_vector_length": 2, "incl_context": False})
    linker.initialize(lambda: [Example.from_dict(nlp.make_doc("Quorvathine"), {})], kb_loader=make_kb)
    nlp.add_pipe("sentencizer", first=True)
    save_pipeline(nlp, tmp_path)
    assert not [path for path in tmp_path.rglob("*.json") if "Quorvathine" in path.read_text()]
    assert spacy.load(tmp_path)("Ada ran.").ents[0].kb_id_ == "Q7259"
