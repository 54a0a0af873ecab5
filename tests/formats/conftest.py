import pytest
import spacy

from spacy_ner_grammar.formats import read_docs


@pytest.fixture(scope="session")
def blank():
    """A function from a language code to its blank pipeline, made once."""
    made = {}
    return lambda lang: made.get(lang) or made.setdefault(lang, spacy.blank(lang))


@pytest.fixture(scope="session")
def read(blank, tmp_path_factory):
    """Write `content` to a file called `name`, with any other files `beside` it, and read it."""

    def read(name, content, *, beside=None, lang="xx", **options):
        folder = tmp_path_factory.mktemp("input")
        for key, value in {name: content, **(beside or {})}.items():
            (folder / key).write_bytes(value if isinstance(value, bytes) else value.encode())
        return read_docs(folder / name, blank(lang), **options)

    return read
