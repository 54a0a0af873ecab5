import pytest
import spacy
import tiny
from spacy.tokens import DocBin, Span

from spacy_ner_grammar.errors import InputError


@pytest.fixture
def load(saved, factory):
    """Loads the pipeline with these settings, and so that it writes doc.ents."""

    def load(**settings):
        settings |= {"set_ents": True} if factory == "tcaa" else {}
        return spacy.load(saved / factory, config={"components": {factory: settings}})

    return load


def entities(doc):
    return [(span.label_, span.text) for span in doc.ents]


def text_of(factory):
    return tiny.texts(factory)[2]


def add_ruler(nlp, label, pattern):
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": label, "pattern": pattern}])


def test_earlier_entities_are_kept_unless_overwritten(load, factory):
    first, second = entities(tiny.run(load(), text_of(factory)))
    for overwrite, expected in (False, ("RULE", first[1])), (True, first):
        nlp = load(overwrite=overwrite)
        add_ruler(nlp, "RULE", first[1])
        doc = tiny.run(nlp, text_of(factory))
        assert entities(doc) == [expected, second]
        assert (doc.ents[0]._.ner_score is None) != overwrite


@pytest.mark.parametrize("least", [0.1, 1.0])
def test_an_entity_replaces_only_those_that_it_overlaps_and_takes_no_id_from_them(load, factory, least):
    plain = tiny.run(load(), text_of(factory))
    nlp = load(replace_threshold=least)
    doc = tiny.make_input(nlp, text_of(factory))
    start = plain.ents[1].start
    doc.ents = [Span(doc, 0, 1, "CLEAR", kb_id="Q1"), Span(doc, start, start + 1, "RIVAL", kb_id="Q2")]
    found = [(span.label_, span.kb_id_) for span in nlp(doc).ents]
    first, second = [(span.label_, "") for span in plain.ents]
    assert found == [("CLEAR", "Q1"), first, second if least < 1 else ("RIVAL", "Q2")]
    assert tiny.found(doc, factory) == tiny.found(plain, factory)


def test_each_label_may_have_its_own_threshold(load, factory):
    def labels(nlp):
        return {label for label, *_ in tiny.found(tiny.run(nlp, tiny.texts(factory)[0]), factory)}

    nlp = load()
    one, other = sorted(labels(nlp))
    assert labels(load(threshold=f"1, {one}=0.2")) == {one}
    for setting in f"0.2,{one}=1", f"{one}=1", {one: 1.0}:
        nlp.get_pipe(factory).cfg["threshold"] = setting
        assert labels(nlp) == {other}
    for setting in "0.5,X=2", "X", "0.5,0.6", "X=0.1,X=0.2", "nan", "", "NOSUCH=0.5":
        nlp.get_pipe(factory).cfg["threshold"] = setting
        with pytest.raises(InputError, match=r"threshold (is|names)"):
            labels(nlp)


def test_the_rest_of_a_name_is_decoded_around_a_given_entity(saved):
    nlp = spacy.load(saved / "norg")
    add_ruler(nlp, "RULE", "Rana")
    doc = tiny.run(nlp, "Ola reiste til Mo i Rana igjen .")
    assert ("RULE", "Rana") in entities(doc) and ("PER", "Ola") in entities(doc)
    assert all("Rana" not in span.text for span in doc.spans["norg"])


@pytest.mark.parametrize("overwrite", [False, True])
def test_blocked_tokens_stay_outside(load, factory, overwrite):
    nlp = load(overwrite=overwrite)
    first, second = tiny.run(nlp, text_of(factory)).ents
    doc = tiny.make_input(nlp, text_of(factory))
    doc.set_ents([], blocked=[doc[first.start : first.end]], default="unmodified")
    doc = nlp(doc)
    assert all(span.start >= first.end or span.end <= first.start for span in doc.ents)
    assert (second.label_, second.text) in entities(doc)


def test_scores_survive_docbin_and_merging(load, factory):
    nlp = load()
    doc = tiny.run(nlp, text_of(factory))
    group = doc.spans[tiny.KEYS[factory]]
    assert [span._.ner_score for span in group] == group.attrs["scores"]
    scores = [span._.ner_score for span in doc.ents]
    assert len(scores) == 2 and all(0.5 < score <= 1 for score in scores)
    (stored,) = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(nlp.vocab)
    assert [span._.ner_score for span in stored.ents] == scores
    before, length = tiny.found(doc, factory, 9), len(doc)
    merged = nlp.add_pipe("merge_entities")(doc)
    assert len(merged) < length
    assert [span._.ner_score for span in merged.ents] == scores
    assert tiny.found(merged, factory, 9) == before
    group = merged.spans[tiny.KEYS[factory]]
    assert [span._.ner_score for span in group] == group.attrs["scores"]
    assert {span.text for span in group} == {span.text for span in merged.ents}
    assert [span._.ner_score for span in nlp.get_pipe("merge_entities")(stored).ents] == scores
    (stored,) = DocBin().from_bytes(DocBin(docs=[merged]).to_bytes()).get_docs(nlp.vocab)
    assert [span._.ner_score for span in stored.ents] == scores


def test_two_labels_on_one_span_keep_their_own_scores(nlp, factory):
    other = tiny.untrained(factory, spans_key="other", overwrite=True)
    data = tiny.examples(other, factory)
    for example in data:
        doc = example.reference
        doc.spans["other"] = [Span(doc, s.start, s.end, s.label_ + "2") for s in doc.spans["sc"]]
        doc.ents = [Span(doc, s.start, s.end, s.label_ + "2") for s in doc.ents]
    tiny.train(other, data, steps=20)
    nlp.add_pipe(factory, name="second", source=other)
    doc = tiny.run(nlp, text_of(factory))
    ours, theirs = doc.spans[tiny.KEYS[factory]], doc.spans["other"]
    assert [(span.start, span.end) for span in ours] == [(span.start, span.end) for span in theirs]
    assert ours.attrs["scores"] != theirs.attrs["scores"]
    for group in ours, theirs:
        assert [span._.ner_score for span in group] == group.attrs["scores"]


def test_the_threshold_is_set_on_loading_and_not_saved_with_the_weights(load, factory, tmp_path):
    words = " ".join(tiny.texts(factory)).split()
    text = " ".join(words + words[::-1])  # In the order of training, every score can be at the ceiling.
    usual = load().get_pipe(factory).cfg["threshold"]
    scores = sorted(tiny.scores(tiny.run(load(), text), factory))
    strict = load(threshold=(scores[0] + scores[1]) / 2)
    assert sorted(tiny.scores(tiny.run(strict, text), factory)) == scores[1:]
    strict.to_disk(tmp_path / "strict")
    relaxed = spacy.load(tmp_path / "strict", config={f"components.{factory}.threshold": usual})
    assert sorted(tiny.scores(tiny.run(relaxed, text), factory)) == scores


def test_sourced_renamed_twice_frozen_and_disabled(load, factory):
    source = load()
    expected = tiny.run(source, text_of(factory))
    nlp = spacy.blank(source.lang)
    nlp.add_pipe(factory, name="one", source=source)
    nlp.add_pipe(factory, name="two", source=load())
    weights = nlp.get_pipe("one").to_bytes()
    doc = tiny.run(nlp, text_of(factory))
    assert entities(doc) == entities(expected)
    assert tiny.found(doc, factory, 5) == tiny.found(expected, factory, 5)
    assert set(nlp.update(tiny.examples(nlp, factory), exclude=["one"])) == {"two"}
    assert nlp.get_pipe("one").to_bytes() == weights != nlp.get_pipe("two").to_bytes()
    with nlp.select_pipes(disable=["one", "two"]):
        assert not tiny.run(nlp, text_of(factory)).spans
    assert "doc.spans" in nlp.analyze_pipes()["summary"]["one"]["assigns"]


@pytest.mark.filterwarnings("ignore:.*W113")
@pytest.mark.parametrize("name", ["norg", "tcaa"])
def test_other_vectors_are_refused(name):
    source = tiny.untrained(name, {"words": {"vectors": True}}, vectors=True)
    tiny.train(source, tiny.examples(source, name), steps=1)
    nlp = spacy.blank(source.lang)
    tiny.add_vectors(nlp)
    nlp.add_pipe(name, source=source)
    tiny.run(nlp, text_of(name))
    nlp.vocab.vectors.data[:] += 1
    with pytest.raises(InputError, match="trained with other word vectors"):
        tiny.run(nlp, text_of(name))


def test_another_tag_set_is_named(saved):
    nlp = spacy.load(saved / "norg")
    doc = tiny.make_input(nlp, text_of("norg"))
    doc[1].dep_ = "SUBJ"
    with pytest.warns(UserWarning, match="another tag set.*'SUBJ'"):
        nlp(doc)


@pytest.mark.parametrize("name", ["norg", "tcaa"])
def test_merging_tokens_grows_the_vectors_and_breaks_neither_the_next_call_nor_a_saved_copy(name, tmp_path):
    nlp = tiny.untrained(
        name, {"words": {"vectors": True}}, vectors=True, **({"set_ents": True} if name == "tcaa" else {})
    )
    nlp.vocab.vectors.resize((nlp.vocab.vectors.n_keys, 6))
    tiny.train(nlp, tiny.examples(nlp, name))
    expected = [entities(tiny.run(nlp, text)) for text in tiny.texts(name)]
    n_rows = nlp.vocab.vectors.shape[0]
    nlp.add_pipe("merge_entities")
    assert [entities(tiny.run(nlp, text)) for text in tiny.texts(name)] == expected
    assert nlp.vocab.vectors.shape[0] > n_rows
    nlp.to_disk(tmp_path)
    loaded = spacy.load(tmp_path)
    assert [entities(tiny.run(loaded, text)) for text in tiny.texts(name)] == expected
