"""Saving a pipeline without the words of the text that it has read."""

from collections.abc import Iterator
from pathlib import Path

import srsly
from spacy.kb import InMemoryLookupKB
from spacy.language import Language
from spacy.pipeline import EditTreeLemmatizer, EntityLinker


def _component_strings(component: object) -> Iterator[str]:
    """The strings that a component stores only as hashes. It adds any other itself, when it is loaded."""
    if isinstance(component, EditTreeLemmatizer):
        for tree in component.label_data["trees"]:
            yield from (tree[side] for side in ("orig", "subst") if side in tree)
    if isinstance(component, EntityLinker) and isinstance(component.kb, InMemoryLookupKB):
        yield from (*component.kb.get_entity_strings(), *component.kb.get_alias_strings())
    for label in getattr(component, "labels", None) or ():
        if isinstance(label, str):
            # A parser joins the labels of an arc that it has lifted.
            yield from (label, *label.split("||"))


def save_pipeline(nlp: Language, folder: Path) -> None:
    """Save as `nlp.to_disk` does, but without the words of the text that the pipeline has read.

    vocab/strings.json gets only the keys of the word vectors, and the strings that the components need.
    """
    strings = nlp.vocab.strings
    needed = {strings[key] for key in nlp.vocab.vectors.key2row if key in strings}
    for _, component in nlp.components:
        needed.update(_component_strings(component))
    nlp.to_disk(folder, exclude=["strings"])
    # An entity linker's knowledge base saves a copy of all the strings.
    for path in folder / "vocab" / "strings.json", *folder.glob("*/kb/strings.json"):
        srsly.write_json(path, sorted(needed))
