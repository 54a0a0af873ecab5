"""Saving a pipeline without the words of the text that it has read."""

from collections.abc import Iterator
from pathlib import Path

import srsly
from spacy.language import Language


def _needed_strings(nlp: Language) -> Iterator[str]:
    """The keys of the word vectors, and the labels. A component adds any other string when it is loaded."""
    strings = nlp.vocab.strings
    yield from (strings[key] for key in nlp.vocab.vectors.key2row if key in strings)
    for _, component in nlp.components:
        for label in getattr(component, "labels", None) or ():
            # A parser joins the labels of an arc that it has lifted.
            yield from (label, *label.split("||"))


def save_pipeline(nlp: Language, folder: Path) -> None:
    """As `nlp.to_disk`, whose vocab/strings.json would hold every word of the training and dev text."""
    nlp.to_disk(folder)
    srsly.write_json(folder / "vocab" / "strings.json", sorted(set(_needed_strings(nlp))))
