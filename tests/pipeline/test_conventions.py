"""What a spaCy user expects of a component: its defaults, its scorer and its loss."""

import pytest
import spacy
import tiny
from spacy.language import Language
from spacy.training import Example

from spacy_ner_grammar.errors import InputError

WIDE = {"attribute_width": 64, "n_rows": 16384, "character_width": 160, "word_dropout": 0.2}
NARROW = {"attribute_width": 32, "n_rows": 32768, "character_width": 96, "word_dropout": 0.3}
WORDS_1, WORDS_2 = ({"@misc": f"spacy_ner_grammar.Words.v{version}"} for version in (1, 2))


def test_add_pipe_builds_the_newest_architecture(factory):
    nlp = spacy.blank("xx")
    settings = nlp.add_pipe(factory).model.settings
    name = f"spacy_ner_grammar.{tiny.ARCHITECTURES[factory]}.v{tiny.VERSIONS[factory]}"
    assert nlp.get_pipe_config(factory)["model"]["@architectures"] == name
    assert settings.whole_documents
    if factory != "bem_ner":
        wanted = (WIDE if factory == "tcaa" else NARROW) | {"normalise": True, "pieces": None}
        assert wanted.items() <= vars(settings.words).items()


@pytest.mark.parametrize(
    ("factory", "architecture", "words", "wanted"),
    [
        ("norg", "NorG.v1", None, NARROW | {"normalise": False}),
        ("norg", "NorG.v1", WORDS_1 | {"n_rows": 8}, NARROW | {"normalise": False, "n_rows": 8}),
        ("norg", "NorG.v2", WORDS_1, NARROW | {"normalise": False}),
        ("tcaa", "TCAA.v1", None, WIDE | {"normalise": False}),
        ("tcaa", "TCAA.v1", WORDS_1 | WIDE, WIDE | {"normalise": False}),
        ("tcaa", "TCAA.v1", WORDS_1, WIDE | {"normalise": False}),
        ("tcaa", "TCAA.v1", WORDS_1 | {"n_rows": 32768}, WIDE | {"n_rows": 32768}),
        ("tcaa", "TCAA.v1", WORDS_1 | {"character_width": 0}, WIDE | {"character_width": 0}),
        ("tcaa", "TCAA.v1", WORDS_2, NARROW | {"normalise": True}),
        ("tcaa", "TCAA.v2", WORDS_1, NARROW | {"normalise": False}),
        ("tcaa", "TCAA.v3", WORDS_2, NARROW | {"normalise": True}),
    ],
)
def test_a_config_that_names_its_architecture_means_what_it_did_in_0_1(factory, architecture, words, wanted):
    model = {"@architectures": f"spacy_ner_grammar.{architecture}"} | ({"words": words} if words else {})
    nlp = spacy.blank("xx")
    nlp.add_pipe(factory, config={"model": model})
    for each in nlp, type(nlp).from_config(nlp.config):
        settings = each.get_pipe(factory).model.settings
        assert wanted.items() <= vars(settings.words).items()
        assert settings.whole_documents != architecture.endswith("v1")


def test_a_words_block_that_no_default_completes_is_refused_with_the_cure():
    model = {"@architectures": "spacy_ner_grammar.NorG.v1", "words": {"n_rows": 8}}
    with pytest.raises(InputError, match=r"Add `@misc` to it: spacy_ner_grammar\.Words\.v1"):
        spacy.blank("xx").add_pipe("norg", config={"model": model})


@spacy.registry.scorers("tests.count_examples.v1")
def make_counter():
    return lambda examples, **settings: {"n_examples": len(examples), "key": settings["spans_key"]}


def test_the_scorer_can_be_replaced(saved, factory):
    config = {f"components.{factory}.scorer": {"@scorers": "tests.count_examples.v1"}}
    nlp = spacy.load(saved / factory, config=config)
    assert nlp.get_pipe(factory).score(tiny.examples(nlp, factory)) == {
        "n_examples": 4,
        "key": tiny.KEYS[factory],
    }


def test_get_loss_gives_the_loss_of_an_update(nlp, factory):
    pipe, examples = nlp.get_pipe(factory), tiny.examples(nlp, factory)
    spacy.util.fix_random_seed(0)
    loss, _ = pipe.get_loss(examples, pipe.predict(example.predicted for example in examples))
    spacy.util.fix_random_seed(0)
    assert pipe.update(examples)[factory] == pytest.approx(loss) and loss > 0


Language.component("tests_does_nothing", func=lambda doc: doc)
Language.component("tests_adds_grammar", func=tiny.add_grammar)


@pytest.mark.parametrize("earlier", ["merge_entities", "norg", "tests_does_nothing", "tests_adds_grammar"])
def test_norg_reads_grammar_only_if_an_earlier_component_gives_some(earlier):
    nlp = spacy.blank("nb")
    model = {"model": tiny.MODELS["norg"]}
    nlp.add_pipe(earlier, config=model if earlier == "norg" else {})
    pipe = nlp.add_pipe("norg", name="last", config=model)
    examples = [Example(nlp.make_doc(each.text), each.reference) for each in tiny.examples(nlp, "norg")]
    optimizer = nlp.initialize(lambda: examples)
    assert (pipe.features.context is not None) == (earlier == "tests_adds_grammar")
    assert nlp.update(examples, sgd=optimizer, annotates=["tests_adds_grammar"])["last"] > 0
