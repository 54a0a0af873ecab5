"""Each paper's page has a table from its equations to the code."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def rows(page):
    table = re.search(r"^\|.*\| Code \|\n.*\n((?:\|.*\n)+)", (DOCS / page).read_text("utf-8"), re.M)
    return [line.split("|")[1:-1] for line in table[1].splitlines()]


@pytest.mark.parametrize("page", ["norg.md", "bem_ner.md", "tcaa.md"])
def test_every_row_names_code_that_exists(page):
    for *_, code in rows(page):
        names = re.findall(r"`(.+?)`", code)
        assert names and all(callable(resolve_name(f"spacy_ner_grammar.{name}")) for name in names)


@pytest.mark.parametrize(("page", "n_equations"), [("norg.md", 12), ("bem_ner.md", 5), ("tcaa.md", 15)])
def test_every_equation_or_step_has_a_row(page, n_equations):
    numbers = [re.findall(r"\d+", first) for first, *_ in rows(page)]
    found = [n for ends in numbers if ends for n in range(int(ends[0]), int(ends[-1]) + 1)]
    assert found == list(range(1, n_equations + 1))
