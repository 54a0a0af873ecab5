"""The HTML page, in a real browser."""

import shutil

import pytest
from evaluation.scripted import gold, scripted
from playwright.sync_api import sync_playwright

from spacy_ner_grammar.evaluation.figures import run_evaluation
from spacy_ner_grammar.evaluation.report.page import render_report

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
ROWS = "article.error:visible"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """A function that opens a report. The page may ask for nothing but itself, and log no error."""
    page = browser.new_page(offline=True)
    path, requests, problems = tmp_path / "report.html", set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))

    def show(docs, answers, name="model", **options):
        evaluation = run_evaluation(scripted(answers), docs, spans_key="sc", **options)
        path.write_text(render_report(evaluation, model=name, data=name, other=name), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert requests == {path.as_uri()}
    assert problems == []


DOCS = [
    gold("Ada met Bo", ("PER", 0, 1), ("PER", 2, 3)),
    gold("in Oslo Bank", ("ORG", 1, 3)),
    gold("B and T cells in 北京", ("CELL", 0, 1, 3, 4), ("LOC", 5, 6)),
]
ANSWERS = {
    "Ada met Bo": {("PER", 0, 1): 0.9, ("ORG", 2, 3): 0.6, ("LOC", 1, 2): 0.99},
    "in Oslo Bank": {("ORG", 1, 2): 0.7},
    "B and T cells in 北京": {("LOC", 5, 6): 0.8},
}


def kinds(page):
    return page.locator(f"{ROWS} div b").all_inner_texts()


def test_gold_is_beside_predicted_with_the_most_confident_first(show):
    page = show(DOCS, ANSWERS)
    assert kinds(page) == ["Spurious", "Wrong boundary", "Wrong label", "Missed"]
    assert page.locator(".gold mark").all_text_contents() == ["Oslo BankORG", "BoPER", "B", "cellsCELL"]
    assert page.locator(".predicted mark").all_text_contents() == ["metLOC", "OsloORG", "BoORG"]
    assert page.locator(".gold").first.text_content() == "AdaPER met BoPER"
    left, right = (page.locator(side).first.bounding_box() for side in (".gold", ".predicted"))
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert page.locator(".card b").first.inner_text() == "40.0"
    assert "Scored from raw text" in page.inner_text("header")
    assert page.locator("#reliability img").evaluate("image => image.naturalWidth") > 0


def test_filters(show):
    page = show(DOCS, ANSWERS)
    page.select_option("[name=label]", label="ORG")
    assert kinds(page) == ["Wrong boundary", "Wrong label"]
    page.select_option("[name=kind]", "wrong_label")
    assert (kinds(page), page.inner_text("#count")) == (["Wrong label"], "1 of 4")
    page.click("#clear")
    page.fill("[name=search]", "ada met")
    assert kinds(page) == ["Spurious", "Wrong label"]
    page.click("#confusion td.missed a")
    assert kinds(page) == ["Missed"]
    page.click("#labels a:text('LOC')")
    assert kinds(page) == ["Spurious"]


def test_confusion_matrix_accounts_for_every_entity(show):
    page = show(DOCS, ANSWERS)
    rows = [row.locator("th, td").all_text_contents() for row in page.locator("#confusion tr").all()]
    assert rows[1:] == [
        ["CELL", "0", "", "", "", "", "1"],
        ["LOC", "", "1", "", "", "", ""],
        ["ORG", "", "", "0", "", "1", ""],
        ["PER", "", "", "1", "1", "", ""],
        ["Wrong boundary", "", "", "1", ""],
        ["Spurious", "", "1", "", ""],
    ]


def test_markup_in_text_labels_and_names_stays_text(show):
    word, label = "</p><script>document.title='ran'</script>&amp;{{7*7}}", "\"'><img src=x></select>.<i id=x>"
    docs, answers = [gold(f"{word} b", (label, 0, 1))], {f"{word} b": {(label + "2", 0, 1): 0.5}}
    page = show(docs, answers, name="</title><b id=x>", compare=scripted({}))
    assert page.title() == "</title><b id=x> on </title><b id=x>"
    assert (page.locator("script").count(), page.locator("img").count(), page.locator("#x").count()) == (
        1,
        1,
        0,
    )
    assert "First minus second" in page.inner_text("#comparison")
    page.select_option("[name=gold]", label=label)
    assert page.locator(f"{ROWS} .gold mark").text_content() == word + label


def test_a_huge_sentence_with_many_errors_gives_a_bounded_page(show):
    doc = gold("word " * 6000, ("RARE", 5999, 6000), *(("A", i, i + 1) for i in range(0, 5990, 10)))
    page = show([doc], {})
    assert "holds 501 of 600" in page.inner_text("#errors .hint")
    assert max(map(len, page.locator(".gold").all_text_contents())) < 300
    assert page.locator(ROWS).count() == 50
    page.click("#more")
    assert page.locator(ROWS).count() == 100
    page.select_option("[name=label]", label="RARE")
    assert kinds(page) == ["Missed"]


def test_no_errors_on_gold_grammar_and_a_narrow_screen(show):
    doc = gold("Ada", ("PER", 0, 1), lemmas=["Ada"], pos=["PROPN"], heads=[0], deps=["ROOT"])
    page = show([doc], {"Ada": [("PER", 0, 1)]}, given="grammar")
    assert "Scored on gold grammar" in page.inner_text("header")
    assert "There are none" in page.inner_text("#errors")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
