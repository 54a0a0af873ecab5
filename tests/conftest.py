import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.pipeline.loading import find_pipeline

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("NER_GRAMMAR_CORPORA")
    if not folder:
        pytest.skip("needs the public corpora: set NER_GRAMMAR_CORPORA")
    return Path(folder)


@pytest.fixture(scope="session")
def pretrained():
    """A function from the name of a pretrained spaCy pipeline to its folder."""

    def find(name):
        try:
            return find_pipeline(name)
        except InputError:
            pytest.skip(f"needs {name}: install it or set NER_GRAMMAR_PIPELINES")

    return find
