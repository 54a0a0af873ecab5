from itertools import islice

import pytest
import spacy
from spacy.util import registry

from spacy_ner_grammar.training.config import override, shipped_config
from spacy_ner_grammar.training.schedule import fit_schedule, rate_schedule


def optimizer(config):
    return registry.resolve({"optimizer": config["training"]["optimizer"]})["optimizer"]


@pytest.mark.parametrize("max_epochs", [-1, 0])
def test_with_no_limit_of_epochs_the_steps_hold_and_the_rate_is_positive(max_epochs):
    overrides = {"training.max_epochs": max_epochs}
    config = override(shipped_config("norg"), overrides)
    steps = config["training"]["max_steps"]
    nlp = spacy.blank("nb")
    fit_schedule(config, [nlp("Ola bor her .")] * 100, nlp, overrides)
    assert config["training"]["max_steps"] == steps
    assert min(islice(optimizer(config).schedules["learn_rate"], steps)) > 0


def test_an_optimizer_that_is_never_stepped_has_the_full_rate_and_a_stepped_one_warms_up():
    rates = list(islice(rate_schedule(1.0, total_steps=100, epoch_steps=10, warmup=0.1, cooldown=0.5), 100))
    assert (rates[0], rates[1], rates[9], rates[75]) == (1.0, 0.2, 1.0, 0.5)
