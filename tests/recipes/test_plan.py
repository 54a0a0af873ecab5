import pytest

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.recipes import plan
from spacy_ner_grammar.training.config import encoder_settings

SHAPES = {
    "roberta-base": (12, 768),
    "distilroberta-base": (6, 768),
    "all-MiniLM-L6-v2": (6, 384),
    "mine": (24, 1024),
}


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """A processor of a known speed, and a hub that has only the English encoders."""

    def shape(name):
        if name.split("/")[-1] not in SHAPES:
            raise InputError("cannot load this transformer", name)
        return SHAPES[name.split("/")[-1]]

    monkeypatch.setattr(plan, "encoder_shape", shape)
    monkeypatch.setattr(plan, "gflop_a_minute", lambda: 3600.0)
    monkeypatch.setattr(plan, "has_fast_bfloat16", lambda _: False)


def make(minutes=None, lang="en", n_gold_words=20_000, n_text_words=350_000, encoder=None):
    return plan.make_plan(
        lang, n_gold_words, n_text_words, encoder=encoder, minutes=minutes, transformers=True
    )


def names(made):
    return [encoder.name.split("/")[-1] for encoder in made.encoders]


def test_only_an_ensemble_on_small_data_gets_two_transformers():
    assert names(make(n_text_words=0)) == ["roberta-base", "all-MiniLM-L6-v2"]
    assert names(make(n_gold_words=400_000, n_text_words=0)) == ["roberta-base"]
    assert names(make()) == ["roberta-base"] and make().n_words == 350_000
    large = make(n_gold_words=400_000, n_text_words=9_000_000)
    assert names(large) == ["roberta-base"] and large.n_words == 1_000_000


def test_less_time_gives_less_text_and_smaller_encoders_and_is_kept_to():
    plans = {minutes: make(minutes) for minutes in range(1, 70)}
    assert all(made.minutes <= minutes for minutes, made in plans.items() if made.encoders)
    firsts = [names(made)[0] for made in plans.values() if made.encoders]
    assert list(dict.fromkeys(firsts)) == ["all-MiniLM-L6-v2", "distilroberta-base", "roberta-base"]
    assert any(0 < made.n_words < 350_000 for made in plans.values())
    assert "2 minutes are too few for any transformer" in str(plans[2]) and not plans[2].n_words


def test_the_same_minutes_buy_a_better_encoder_where_the_processor_has_bfloat16(monkeypatch):
    assert names(make(20, n_text_words=0)) == ["all-MiniLM-L6-v2"]
    monkeypatch.setattr(plan, "has_fast_bfloat16", lambda _: True)
    assert names(make(20, n_text_words=0)) == ["roberta-base"]


def test_with_no_hub_the_small_model_is_left():
    made = make(lang="nb")
    assert not made.encoders and not made.n_words
    assert "xlm-roberta-base cannot be downloaded" in str(made) and "the result is the small model" in str(
        made
    )


def test_the_users_encoder_is_used_whole_and_alone():
    (encoder,) = make(encoder="mine").encoders
    assert (encoder.name, encoder.depth, encoder.n_frozen) == ("mine", 24, 8)


def test_a_deeper_or_wider_encoder_takes_smaller_steps():
    settings = [encoder_settings(*SHAPES[name]) for name in ("all-MiniLM-L6-v2", "roberta-base", "mine")]
    assert [each["learn_rate_scale"] for each in settings] == [0.08, 0.04, 0.015]
    assert [each["frozen_layers"] for each in settings] == [0, 4, 8]
