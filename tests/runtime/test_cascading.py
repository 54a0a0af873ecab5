import pytest
import spacy
import tiny

from spacy_ner_grammar.deployment.assembly import assemble
from spacy_ner_grammar.runtime.gazetteer import add_names
from spacy_ner_grammar.runtime.saving import save_pipeline


@pytest.fixture
def cascaded(saved):
    fast = spacy.load(saved / "tcaa")
    assemble(fast, spacy.load(saved / "tcaa"), doubt_threshold=0.0)
    return fast


def test_names_reach_both_stages_and_their_ids_the_entities(cascaded):
    add_names(cascaded, iter([("p53", "protein", "P04637")]))
    cascade = cascaded.get_pipe("cascade")
    assert len(cascade.first.learned.gazetteer) == len(cascade.second.get_pipe("tcaa").learned.gazetteer) == 1
    doc = cascaded(tiny.texts("tcaa")[2])
    assert doc.spans["sc"][0].kb_id_ == "P04637"


def test_both_stages_forget_the_words_of_a_memory_zone(cascaded):
    vocabs = cascaded.vocab, cascaded.get_pipe("cascade").second.vocab
    with cascaded.memory_zone():
        cascaded("Quorvathine binds the IL2 gene .")
        assert all("Quorvathine" in vocab.strings for vocab in vocabs)
    assert not any("Quorvathine" in vocab.strings for vocab in vocabs)
    assert tiny.found(cascaded(tiny.texts("tcaa")[0]), "tcaa") == sorted(tiny.CORPORA["tcaa"][0][1])


def test_neither_stage_is_saved_with_the_words_that_it_has_read(cascaded, tmp_path):
    text = "Quorvathine binds the IL2 gene ."
    wanted = tiny.found(cascaded(text), "tcaa", 6)
    save_pipeline(cascaded, tmp_path)
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and b"Quorvathine" in path.read_bytes()
    ]
    assert tiny.found(spacy.load(tmp_path)(text), "tcaa", 6) == wanted != []
