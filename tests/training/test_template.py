from pathlib import Path

from spacy_ner_grammar.training.template import render_all

CONFIGS = Path(__file__).parents[2] / "configs"


def test_the_files_are_what_the_template_gives():
    files = {path.name: path.read_text("utf-8") for path in CONFIGS.glob("*.cfg") if path.stem != "grammar"}
    assert files == render_all(), "run: python -m spacy_ner_grammar.training.template configs"
