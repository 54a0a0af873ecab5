"""Runs the manual's Python, `ner-grammar` and `spacy` lines on tiny stand-ins, and checks its links."""

import json
import re
import shlex
from itertools import chain, product
from pathlib import Path

import pytest
import spacy
import srsly
import tiny
from spacy.cli import app as spacy_app
from spacy.tokens import DocBin
from typer.main import get_command
from typer.testing import CliRunner

from scripts import reference
from spacy_ner_grammar.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
README, QUICKSTART, TUTORIAL = ROOT / "README.md", ROOT / "docs/quickstart.md", ROOT / "docs/tutorial.md"
APPS = {"ner-grammar": app, "spacy": spacy_app}
FOODS = "rice", "salt", "oil", "garlic", "milk", "flour"
COMMANDS = get_command(app).commands


def examples_in(page):
    """Python as a string, and commands as lists of words."""
    for kind, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()]
        commands = [words for words in lines if words and words[0] in APPS and words[1] != "project"]
        # The Ray examples and the workflows have tests of their own.
        if not re.search(r"\bray\b", code) and (kind == "python" or commands):
            yield code if kind == "python" else commands


def page_id(page):
    return str(page.relative_to(ROOT))


def run(commands, steps=2):
    for program, *words in commands:
        shorter = ["--training.max_steps", str(steps)] * (words[0] in ("train", "distill"))
        shorter += ["--no-refit"] * ("--texts" in words)  # A refit would be exported twice.
        result = CliRunner().invoke(APPS[program], words + shorter, catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.fixture
def checkout(tmp_path, monkeypatch, treebank, base, saved, sample, export):
    links = {
        "assets/sample": sample,
        "configs": ROOT / "configs",
        "train.conllu": sample / "dev.conllu",
        "dev.conllu": sample / "test.conllu",
        "training/demo": treebank,
        "training/norg-norne-nob": treebank,
        "training/demo-bem/model-best": saved / "bem_ner",
        "training/demo-tcaa/model-best": saved / "tcaa",
        "training/tcaa-genia/model-best": saved / "tcaa",
        "en_core_web_md": base,
        "pipelines/nb_core_news_md/nb_core_news_md-0": base,
        "pipelines/en_core_web_md/en_core_web_md-0": base,
    }
    for name, target in links.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(target)
    spacy.blank("zh").to_disk(tmp_path / "zh_core_web_md")
    for name in "labels.jsonl", "more.jsonl":
        export(name, tiny.CORPORA["norg"][:3] * 4)
    export("ingredients.jsonl", [(f"Add the {food}.", [("INGRED", food)]) for food in FOODS])
    (tmp_path / "customers.csv").write_text("name,label\nFjellvind Energi,ORG\n")
    (tmp_path / "letters.csv").write_text("id,body\n1,Kari bor i Bergen.\n")
    for name, factory in ("genia/train", "tcaa"), ("genia/dev", "tcaa"):
        path = tmp_path / "corpus" / f"{name}.spacy"
        path.parent.mkdir(parents=True, exist_ok=True)
        examples = tiny.examples(spacy.blank(tiny.LANGS[factory]), factory)
        DocBin(docs=[example.reference for example in examples]).to_disk(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NER_GRAMMAR_PIPELINES", str(tmp_path / "pipelines"))
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in (README, TUTORIAL) and any(examples_in(page))], ids=page_id
)
@pytest.mark.slow
def test_a_pages_examples_run_in_order(checkout, page):
    run_elsewhere = [] if page == QUICKSTART else list(examples_in(QUICKSTART))
    for example in examples_in(page):
        if isinstance(example, str):
            exec(example, {})
        elif example not in run_elsewhere:
            run(example)


@pytest.fixture
def samples(tmp_path, sample):
    """A folder that has the checkout's samples, and nothing pretrained."""
    (tmp_path / "assets").symlink_to(sample.parent)
    (tmp_path / "docs").mkdir()
    return tmp_path


@pytest.mark.slow
def test_the_readmes_program_prints_what_the_readme_shows(samples, monkeypatch, capsys):
    monkeypatch.chdir(samples)
    (program,) = examples_in(README)
    exec(program, {})
    assert f"```text\n{capsys.readouterr().out}```" in README.read_text("utf-8")


@pytest.mark.slow
def test_the_notebook_runs_and_finds_a_nested_entity(samples, monkeypatch, capsys):
    monkeypatch.chdir(samples / "docs")
    names = {}
    for cell in json.loads((ROOT / "docs/quickstart.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    printed = capsys.readouterr().out
    assert "ORG University of Kelmoor" in printed and "LOC Kelmoor" in printed
    assert "<table" in names["result"]._repr_html_() and "ORG" in names["evaluation"]._repr_html_()


@pytest.mark.slow
def test_the_tutorial_teaches_a_name_that_the_list_lacks(checkout):
    people, places = ["Ann Lee", "Bob", "Cy Young", "Di", "Eve Low"], ["Rome", "Oslo", "New York", "Lima"]
    patterns = [
        {"label": label, "pattern": n} for label, ns in (("PER", people), ("LOC", places)) for n in ns
    ]
    srsly.write_jsonl("names.jsonl", patterns)
    (checkout / "letters").mkdir()
    for number, words in enumerate(product([*people, "Flo"], ["left", "saw", "likes"], [*places, "Zug"])):
        (checkout / "letters" / f"{number}.txt").write_text(" ".join(words) + ".")

    distill, select, *rest = examples_in(TUTORIAL)
    run(distill + select, steps=15)
    assert next(srsly.read_jsonl("student/suggested-names.jsonl"))["pattern"] == "Flo"
    user = spacy.blank("en")
    user.add_pipe("entity_ruler").add_patterns([*patterns, {"label": "LOC", "pattern": "Zug"}])
    corrected = [
        task | {"spans": user(task["text"]).to_json()["ents"], "answer": "accept"}
        # The order of uncertainty differs between processors, and with it a third's share of each name.
        for task in sorted(srsly.read_jsonl("next.jsonl"), key=lambda task: task["text"])[::3]
    ]
    srsly.write_jsonl("corrected.jsonl", corrected)
    run(chain.from_iterable(rest), steps=25)

    assert [span.text for span in spacy.load("exported")("Bob saw Zug.").ents] == ["Bob", "Zug"]
    assert (checkout / "report.html").exists() and list(checkout.glob("packages/en_letters-*.whl"))


def test_the_reference_is_what_the_code_gives():
    stale = [page_id(path) for path, text in reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_of_its_own_options_and_groups_them(name):
    program, command, *words = shlex.split(COMMANDS[name].help.partition("Example: ")[2])
    options = [option for option in COMMANDS[name].params if option.param_type_name == "option"]
    assert (program, command) == ("ner-grammar", name)
    assert {word for word in words if word.startswith("--")} <= {
        flag for each in options for flag in each.opts
    }
    assert len({option.rich_help_panel for option in options}) > 1


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
