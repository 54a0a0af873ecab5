"""Imports point one way. They are read from the source, so that those inside functions count too."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import spacy_ner_grammar

ROOT = Path(spacy_ner_grammar.__file__).parent
# A folder may import those after it.
ORDER = [
    "cli",
    "recipes",
    "deployment",
    "distillation",
    "training",
    "evaluation",
    "annotation",
    "formats",
    "pipeline",
    "models",
    "layers",
    "runtime",
]


def imported_by(path):
    """The full name of everything that a module imports."""
    names, package = set(), ".".join(path.parent.relative_to(ROOT.parent).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names.update(f"{module}.{alias.name}" for alias in node.names)
    return names


def imported(folder):
    return set().union(*map(imported_by, (ROOT / folder).rglob("*.py")))


def libraries(folder):
    return {name.split(".")[0] for name in imported(folder)}


def test_every_folder_has_a_place_in_the_order():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(ORDER)


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_none_that_comes_before_it(folder):
    before = tuple(f"{ROOT.name}.{name}." for name in ORDER[: ORDER.index(folder)])
    assert imported(folder)
    assert not {name for name in imported(folder) if name.startswith(before)}


def test_layers_import_neither_spacy_nor_thinc():
    assert "torch" in libraries("layers")
    assert not libraries("layers") & {"spacy", "thinc", "spacy_transformers"}


def test_the_runtime_imports_no_training_library():
    assert "spacy" in libraries("runtime")
    assert not libraries("runtime") & {"torch", "torch_geometric", "torchcrf", "transformers"}


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path for path in ROOT.rglob("*.py")
    }
    graph = {
        module: {part for name in imported_by(path) for part in (name, name.rpartition(".")[0])}
        & paths.keys()
        for module, path in paths.items()
    }
    assert any(graph.values())
    TopologicalSorter(graph).prepare()  # It raises on a circle, and names its modules.
