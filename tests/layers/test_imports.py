"""Read from the source, so that imports inside functions count too."""

import ast
from importlib.util import resolve_name
from pathlib import Path

from spacy_ner_grammar import errors, layers

SOURCES = [ast.parse(path.read_bytes()) for path in Path(layers.__file__).parent.glob("*.py")]


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), layers.__name__)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_no_layer_imports_spacy_thinc_or_the_rest_of_the_package():
    names = {name for source in SOURCES for name in imported(ast.walk(source))}
    assert "torch" in names
    outside = {name for name in names if not name.startswith((f"{layers.__name__}.", errors.__name__))}
    assert not {name for name in outside if name.startswith(("spacy", "thinc"))}


def test_torch_geometric_is_imported_only_when_a_graph_layer_is_built():
    packages = {name.split(".")[0] for source in SOURCES for name in imported(source.body)}
    assert "torch" in packages
    assert "torch_geometric" not in packages
