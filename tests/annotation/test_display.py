import re
from html.parser import HTMLParser

import pytest
import spacy
from typer.testing import CliRunner

import spacy_ner_grammar
from spacy_ner_grammar.cli import app


def test_a_text_is_shown_with_a_line_for_each_entity(annotate):
    shown = annotate("--text", "Kari hurt her left and right arm", "--spans-key", "sc").stdout
    assert shown == "Kari hurt her left and right arm\n  PER   0.90  Kari\n  BODY  0.60  left … arm\n"
    assert annotate("--text", "Rain").stdout == "Rain\n  No entities.\n"
    assert annotate("--text", "To Oslo", "--redact").stdout.startswith("To [LOC]\n")


def test_entities_are_coloured_and_control_characters_are_inert(model):
    text = "\x1b]0;title\x07 Kari \x9b2J\r\u202e"
    shown = CliRunner().invoke(app, ["annotate", str(model), "--text", text], color=True).stdout
    assert re.search(r"\x1b\[3\dm(\x1b\[\dm)*Kari\x1b\[0m", shown)
    assert re.sub(r"\x1b\[\d+m", "", shown).split("\n")[0] == r"\x1b]0;title\x07 Kari \x9b2J\r\u202e"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.words = set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.words += data.split()


@pytest.mark.parametrize("ruler", ["entity_ruler", "span_ruler"])
def test_a_page_shows_text_labels_and_ids_as_text(tmp_path, ruler):
    nlp = spacy.blank("xx")
    patterns = [{"pattern": "Oslo Bank", "label": "<i>", "id": "<u>"}, {"pattern": "Oslo", "label": "LOC"}]
    nlp.add_pipe(ruler).add_patterns(patterns)
    nlp.to_disk(tmp_path / "model")
    (tmp_path / "<b>.txt").write_text("<script>alert(1)</script> på Oslo Bank", encoding="utf-8")
    spacy_ner_grammar.annotate(tmp_path / "model", tmp_path / "<b>.txt", tmp_path / "out.html")
    page = Page((tmp_path / "out.html").read_text(encoding="utf-8"))
    assert not page.tags & {"script", "i", "u", "b"}
    assert "<b>.txt:1<script>alert(1)</script>på" in "".join(page.words)
    assert {"<i>", "<u>", "Oslo", "Bank"} <= set(page.words)
    assert ("LOC" in page.words) == (ruler == "span_ruler")
