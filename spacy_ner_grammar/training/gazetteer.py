"""Giving a component a gazetteer, which is a list of names: `train --names` and `add_names`."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import registry

from ..errors import InputError
from ..evaluation.gold import training_names
from ..files import replacing
from ..formats.labels import parse_labels
from ..formats.name_lists import read_names
from ..runtime import gazetteer
from ..runtime.gazetteer import LONGEST_NAME, Name, NameRow
from .options import TrainingOptions, as_list

FROM_TRAINING = "training"
"""In place of a file: the names of the training data."""


def add_names(
    nlp: Language, names: str | os.PathLike[str] | Iterable[NameRow], *, fuzzy: bool = False
) -> None:
    """Add to the gazetteer of a trained, exported or cascaded pipeline.

    names: a file as for `train --names`, or rows of (name, label) or (name, label, id).
    fuzzy: whether an entity that is one typing mistake from a name gets its id too.
    """
    gazetteer.add_names(
        nlp, read_names(Path(names)) if isinstance(names, str | os.PathLike) else names, fuzzy=fuzzy
    )


@registry.callbacks("spacy_ner_grammar.add_names.v1")
def create_add_names(path: str, first: Callable[[Language], Language] | None = None) -> Callable:
    """For [initialize.after_init]: run the callback `first`, and add the names in a file."""

    def after_init(nlp: Language) -> Language:
        nlp = first(nlp) if first else nlp
        add_names(nlp, path)
        return nlp

    return after_init


def _names_in(options: TrainingOptions, source: str, train: list[Doc], labels: Sequence[str]) -> list[Name]:
    if source == FROM_TRAINING:
        found = training_names(train, parse_labels(None)).items()
        return [Name(text, label) for text, label in found if label in labels and len(text) <= LONGEST_NAME]
    renamed = parse_labels(options.labels).label
    names = [
        name._replace(label=label) for name in read_names(Path(source)) if (label := renamed(name.label))
    ]
    unknown = {name.label for name in names}.difference(labels)
    if unknown:
        raise InputError(
            f"has the labels {sorted(unknown)}, but the training data has only {sorted(labels)}. "
            "Rename or leave out labels with --labels.",
            source,
        )
    return names


def _as_pattern(name: Name) -> str:
    pattern = [{"LOWER": name.text}] if name.any_case else name.text
    entry = {"label": name.label, "pattern": pattern} | ({"id": name.id} if name.id else {})
    return json.dumps(entry, ensure_ascii=False) + "\n"


def gather_names(options: TrainingOptions, train: list[Doc], labels: Sequence[str]) -> Path:
    """Write the names of `--names` to one file beside the run's corpus."""
    sources = map(os.fspath, as_list(options.names))
    names = [name for source in sources for name in _names_in(options, source, train, labels)]
    if not names:
        raise InputError("--names gives no name with a label that is kept")
    data = "".join(map(_as_pattern, names)).encode()
    # The digest makes a changed list a changed config, which --resume notices.
    path = options.folder / "corpus" / f"names-{hashlib.sha256(data).hexdigest()[:12]}.jsonl"
    if not path.exists():
        with replacing(path) as temporary:
            temporary.write_bytes(data)
    options.say(f"The model gets a list of {len(names):,} names.")
    return path
