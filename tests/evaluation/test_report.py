"""The HTML page, in a real browser."""

import pytest
from evaluation.scripted import Script, gold, scripted
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_ner_grammar import audit, evaluate

ROWS = "article.error:visible"

pytestmark = pytest.mark.slow


@pytest.fixture
def show(open_page):
    def show(docs, answers, name="model", **options):
        nlp = scripted(answers)
        nlp.meta["name"] = name
        return open_page(evaluate(nlp, docs, spans_key="sc", **options).to_html())

    return show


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
    assert (kinds(page), page.inner_text("#count")) == (
        ["Wrong label"],
        "Showing 1 of 1 that match, out of 4",
    )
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
    assert page.title() == "en_</title><b id=x> on the gold data"
    assert [page.locator(selector).count() for selector in ("script", "img[src=x]", "#x")] == [1, 0, 0]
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


def highlighted(page):
    return page.evaluate("[...CSS.highlights.get('match')].map(String)")


def test_search_ignores_outer_spaces_and_highlights_and_survives_a_reload(show):
    page = show(DOCS, ANSWERS)
    page.fill("[name=search]", " oslo  BANK ")
    assert kinds(page) == ["Wrong boundary"]
    assert highlighted(page) == ["Oslo Bank", "OsloORG Bank"]
    page.select_option("[name=label]", label="ORG")
    page.reload()
    assert (kinds(page), page.input_value("[name=search]")) == (["Wrong boundary"], " oslo  BANK ")
    assert page.is_hidden("#empty")
    page.fill("[name=search]", "(.*")
    assert (kinds(page), highlighted(page), page.is_visible("#empty")) == ([], [], True)


def test_the_keyboard_reaches_the_filters_at_once(show):
    page = show(DOCS, ANSWERS)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.name") == "kind"


def test_thresholds_are_text_too_and_the_theme_follows_the_system(show):
    page = show(DOCS, ANSWERS)
    row = page.locator("#thresholds tr", has=page.locator("th:text-is('0.8')"))
    assert row.locator("td").all_inner_texts() == ["50.0", "66.7", "40.0", "3"]
    assert "on dev data" in page.inner_text("#thresholds")
    colours = "[getComputedStyle(document.body).color, getComputedStyle(document.body).backgroundColor]"
    assert page.evaluate(colours) == ["rgb(28, 36, 48)", "rgb(245, 246, 248)"]
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colours) == ["rgb(228, 232, 238)", "rgb(17, 21, 27)"]


def test_a_comparison_shows_what_was_fixed_and_what_broke(show):
    before = {"Ada met Bo": [("PER", 0, 1), ("PER", 2, 3)], "B and T cells in 北京": [("OLD", 1, 2)]}
    page = show(DOCS, ANSWERS, compare=scripted(before), robustness=True)
    assert len(kinds(page)) == 4
    page.click("#comparison a:text('broke 2')")
    assert kinds(page) == ["Spurious", "Wrong label"]
    assert "most confident come first" in page.inner_text("#errors .hint:visible")
    page.click("#comparison a:text('fixed 2')")
    hint = page.inner_text("#errors .hint:visible")
    assert "errors of the second model" in hint and "in the order of the data" in hint
    assert page.locator(f"{ROWS} mark").all_text_contents() == ["北京LOC", "andOLD"]
    page.click("#label-differences a:text('OLD')")
    assert kinds(page) == ["Spurious"]
    assert page.locator("#robustness tr").count() == 8


def test_nested_and_discontinuous_entities(show):
    doc = gold("Oslo Bank of B and T cells", ("ORG", 0, 2), ("LOC", 0, 1), ("CELL", 3, 4, 6, 7))
    page = show([doc], {doc.text: [("ORG", 0, 2), ("CELL", 3, 4, 5, 7)]})
    assert page.locator(".card", has_text="inside another").locator("b").inner_text() == "0.0"
    assert page.locator(".wrong_boundary .predicted mark").all_text_contents() == ["B", "T cellsCELL"]
    assert page.locator(".missed .gold").text_content() == "OsloLOC BankORG of B and T cellsCELL"
    assert "discontinuous" in page.inner_text("#breakdowns")


def test_gold_that_cuts_a_token_is_listed_where_the_note_says(show):
    doc = Doc(Vocab(), ["Oslo", "folk", "Bo"], [False, True, False], ents=["B-LOC", "O", "B-PER"])
    page = show([doc], {"Oslofolk Bo": [("LOC", 0, 1)]})
    assert "a wrong boundary if a prediction overlaps it" in page.inner_text(".notes")
    page.select_option("[name=subset]", "unreachable")
    assert kinds(page) == ["Wrong boundary"]


def test_many_labels_and_errors_on_a_wide_screen_and_a_narrow_one(show):
    docs = [gold(f"name {i}", (f"L{i % 35:02}", 0, 1)) for i in range(560)]
    page = show(docs, {doc.text: {("L00", 0, 1): 0.99} for doc in docs})
    assert "Only the 30 labels" in page.inner_text("#confusion")
    assert page.inner_text("#count") == "Showing 50 of 544"
    page.locator(ROWS).last.scroll_into_view_if_needed()
    page.fill("[name=search]", "name")
    filters, first = page.locator("#filters").bounding_box(), page.locator(ROWS).first.bounding_box()
    assert 0 < filters["y"] + filters["height"] <= first["y"] < 300

    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator("#confusion .scroll").evaluate("box => box.scrollLeft = 500")
    assert page.locator("#confusion th[scope=row]").first.bounding_box()["x"] > 0
    score, number = (span.bounding_box() for span in page.locator(ROWS).first.locator("div span").all())
    assert number["x"] > score["x"] + score["width"]


def test_a_notebook_gets_the_report_in_a_frame_that_works(open_page):
    result = evaluate(scripted(ANSWERS), DOCS, spans_key="sc")
    report = open_page(f'<meta charset="utf-8">{result._repr_html_()}').frame_locator("iframe")
    report.locator("#kinds a.missed").click()
    assert kinds(report) == ["Missed"]


def test_the_audit_page_has_the_same_filters(open_page):
    docs = [gold("<b>Oslo</b> is big", *found) for found in [[("LOC", 0, 1)]] * 3 + [[("ORG", 0, 1)], []]]
    page = open_page(audit(docs, lang="en", folds=0).to_html())
    assert kinds(page) == ["Wrong label", "Unmarked"]
    page.click("#kinds a.unmarked")
    assert page.locator(f"{ROWS} p").all_text_contents() == ["<b>Oslo</b> is big", "<b>Oslo</b>LOC is big"]
    assert "sentence 5" in page.inner_text(ROWS)
    assert "Elsewhere, '<b>Oslo</b>' is LOC 3 times, and unmarked 0 times." in page.inner_text(ROWS)
    red, green, blue = page.locator(".wrong_label .gold small.fault").evaluate(
        "label => getComputedStyle(label).backgroundColor.match(/\\d+/g).map(Number)"
    )
    assert green < max(red, blue)


def test_an_entity_that_an_excerpt_cuts_keeps_its_mark(show):
    doc = gold("word " * 200, ("LONG", 0, 200))
    page = show([doc], {doc.text: [("LONG", 0, 200), ("X", 100, 101)]})
    assert page.locator(".gold u").text_content() == " ".join(["word"] * 49)
    assert page.locator(".gold small").all_text_contents() == ["LONG"]


def test_back_returns_to_the_matrix(show):
    page = show(DOCS, ANSWERS)
    page.locator("#confusion td.missed a").scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    page.click("#confusion td.missed a")
    assert page.evaluate("scrollY") > top
    page.go_back()
    page.wait_for_function("top => scrollY === top", arg=top, timeout=5000)
    assert len(kinds(page)) == 4
    page.go_forward()
    assert kinds(page) == ["Missed"]


def test_labels_sort_by_f1(show):
    page = show(DOCS, ANSWERS)
    labels = page.locator("#labels th[scope=row]")
    page.click("#labels button:text('F1')")
    assert labels.all_inner_texts() == ["CELL", "ORG", "LOC", "PER"]
    page.click("#labels button:text('F1')")
    assert labels.all_inner_texts() == ["LOC", "PER", "CELL", "ORG"]
    page.click("#labels button:text('Label')")
    assert labels.all_inner_texts() == ["CELL", "LOC", "ORG", "PER"]


def test_the_whole_matrix_shows_on_a_desktop_and_f1_on_a_phone(show):
    docs = [gold(f"name {i}", (f"A_RATHER_LONG_LABEL_{i}", 0, 1)) for i in range(17)]
    answers = {doc.text: {("A_RATHER_LONG_LABEL_0", 0, 1): 0.9} for doc in docs}
    page = show(docs, answers, compare=scripted({}))
    for width in 1024, 1280, 1920:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("#confusion .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    for section in "#labels", "#comparison", "#thresholds", "#breakdowns":
        table = page.locator(f"{section} .scroll").first
        box, f1 = table.bounding_box(), table.locator("tr th:nth-child(2)").first
        assert f1.inner_text() == "F1"
        assert f1.bounding_box()["x"] + f1.bounding_box()["width"] <= box["x"] + box["width"]


@Language.factory("scripted_with_threshold", default_config={"spans_key": "sc"})
def make_script_with_threshold(nlp, name, spans_key):
    script = Script()
    script.cfg = {"threshold": 0.0}
    return script


def test_the_line_to_copy_sets_the_best_threshold(open_page):
    nlp = scripted(ANSWERS)
    nlp.replace_pipe("scripted", "scripted_with_threshold").answers = ANSWERS
    page = open_page(evaluate(nlp, DOCS, spans_key="sc").to_html())
    page.click("#thresholds code")
    exec(page.evaluate("String(getSelection())"), {"nlp": nlp})
    assert nlp.get_pipe("scripted").cfg == {"threshold": 0.8}
