"""Trainable spaCy components for flat, Chinese, nested and discontinuous named entities."""

from importlib import import_module
from typing import Any

# Each function's module. spaCy imports this package whenever it starts, so they load on first use.
_API = {
    "train": "recipes.train",
    "evaluate": "evaluation.api",
    "annotate": "annotation.api",
    "select": "annotation.active_learning.selection",
    "distill": "distillation.run",
    "export": "deployment.export",
    "cascade": "deployment.cascade",
    "audit": "recipes.audit",
    "add_names": "training.gazetteer",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("spacy-ner-grammar")
    if name not in _API:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_API[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_API})
