"""What the pipeline is given, and where gold and predictions are read."""

import pytest
import spacy
from evaluation.scripted import counts, gold, ruler, scripted
from spacy.tokens import Doc, Span

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation import evaluate_pipeline, format_figures

GRAMMAR = {
    "lemmas": ["x", "y", "z"],
    "pos": ["X", "SYM", "NUM"],
    "morphs": ["Case=Gen", "", ""],
    "heads": [2, 0, 2],
    "deps": ["obj", "amod", "ROOT"],
}


def test_gold_inside_a_token_is_missed_from_text_but_not_on_gold_tokens():
    nlp = ruler({"Oslo": "LOC"})
    docs = [Doc(nlp.vocab, ["Oslo", "folk", "Oslo"], [False, True, False], ents=["B-LOC", "O", "B-LOC"])]
    text, tokens = evaluate_pipeline(nlp, docs), evaluate_pipeline(nlp, docs, given="tokens")
    assert (counts(text["overall"]), text["unreachable_gold"]) == ((1, 2, 1), 1)
    assert (counts(tokens["overall"]), tokens["unreachable_gold"]) == ((2, 2, 2), 0)
    assert "raw text" in format_figures(text) and "not found: 1 gold entity" in format_figures(text)
    assert "gold tokens" in format_figures(tokens)


def test_merging_tokens_does_not_put_gold_out_of_reach():
    nlp = ruler({"Oslo Bank": "ORG"})
    nlp.add_pipe("merge_entities")
    figures = evaluate_pipeline(nlp, [gold("the Oslo Bank", ("ORG", 1, 3), ("LOC", 1, 2))])
    assert (counts(figures["overall"]), figures["unreachable_gold"]) == ((1, 2, 1), 0)


@pytest.mark.parametrize("given", ["text", "tokens", "grammar"])
def test_gold_entities_never_reach_the_pipeline(given):
    nlp = spacy.blank("en")
    figures = evaluate_pipeline(nlp, [gold("a b c", ("A", 0, 1), **GRAMMAR)], given=given)
    assert counts(figures["overall"]) == (0, 1, 0)


def test_sentences_go_one_by_one_unless_an_entity_joins_them():
    doc = gold("a b c d e f", ("A", 1, 3), ("A", 5, 6), sent_starts=[True, False] * 3)
    nlp = scripted({"a b c d": [("A", 1, 3)], "e f": [("A", 1, 2)]})
    figures = evaluate_pipeline(nlp, [Doc(nlp.vocab), doc], spans_key="sc")
    assert [seen.text for seen in nlp.get_pipe("scripted").seen] == ["a b c d", "e f"]
    assert (figures["sentences"], figures["overall"]["f1"]) == (2, 1)


@pytest.mark.slow
def test_gold_grammar_survives_a_real_pipeline(pretrained):
    nlp = spacy.load(pretrained("nb_core_news_md"))
    script = nlp.add_pipe("scripted")
    docs = [gold("Kari besøker Oslo", ("PER", 0, 1), **GRAMMAR), gold("Ola sover", ("PER", 0, 1))]
    figures = evaluate_pipeline(nlp, docs, given="grammar")
    [seen] = script.seen
    found = [[t.lemma_, t.pos_, str(t.morph), t.head.i, t.dep_] for t in seen]
    assert found == list(map(list, zip(*GRAMMAR.values(), strict=True)))
    assert counts(figures["by_label"]["PER"]) == (1, 1, 1)
    assert (figures["input"], figures["sentences"], figures["skipped_sentences"]) == ("gold grammar", 1, 1)
    assert "Scored on gold grammar" in format_figures(figures)
    assert "parser" in nlp.pipe_names


def test_predictions_on_unknown_tokens_are_not_spurious():
    docs = [gold("Ada met Bo and Cy", ("PER", 0, 1), unknown=[2]), gold("Bo", unknown=[0])]
    figures = evaluate_pipeline(ruler({"Ada": "PER", "Bo": "PER", "Cy": "PER"}), docs)
    assert (counts(figures["overall"]), figures["ignored_predictions"]) == ((1, 1, 2), 2)


def test_gold_that_never_set_ents_is_not_unknown():
    nlp = ruler({"Ada": "PER", "Bo": "PER"})
    docs = [nlp.make_doc("Ada met Bo"), nlp.make_doc("Bo")]
    docs[0].spans["sc"] = [Span(docs[0], 0, 1, "PER")]
    assert counts(evaluate_pipeline(nlp, docs)["overall"]) == (1, 1, 3)


def test_spans_key():
    docs = [gold("Ada", ("PER", 0, 1))]
    spans, ents = ruler({"Ada": "PER"}, "span_ruler"), ruler({"Ada": "PER"})
    assert "--spans-key reads: ruler" in evaluate_pipeline(spans, docs)["warnings"][0]
    figures = evaluate_pipeline(spans, docs, spans_key="ruler", compare=ents)
    assert figures["overall"]["f1"] == figures["comparison"]["other"]["f1"] == 1
    ents.add_pipe("spancat")
    ents.get_pipe("spancat").add_label("OTHER")
    ents.get_pipe("spancat").initialize(lambda: [spacy.training.Example(docs[0], docs[0])], nlp=ents)
    assert counts(evaluate_pipeline(ents, docs, spans_key="ents")["overall"]) == (1, 1, 1)
    with pytest.raises(InputError, match=r"no span group 'sc'.*'ruler'"):
        evaluate_pipeline(spans, docs, spans_key="sc")


def test_bad_input():
    nlp, doc = spacy.blank("en"), gold("Ada Lie", ("PER", 0, 1))
    with pytest.raises(InputError, match=r"'words'.*'grammar'"):
        evaluate_pipeline(nlp, [doc], given="words")
    with pytest.raises(InputError, match="needs lemmas"):
        evaluate_pipeline(nlp, [doc], given="grammar")
    elsewhere = nlp("Ada")
    elsewhere.spans["names"] = [elsewhere[:]]
    with pytest.raises(InputError, match=r"no entities.*'names'"):
        evaluate_pipeline(nlp, [elsewhere])
    nlp.tokenizer = lambda text: Doc(nlp.vocab, text.lower().split())
    with pytest.raises(InputError, match="changed the text"):
        evaluate_pipeline(nlp, [doc])
    nlp.max_length = 5
    with pytest.raises(InputError, match="at most 5"):
        evaluate_pipeline(nlp, [doc])
