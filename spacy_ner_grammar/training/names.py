"""`train --names` and `add_names`: giving a component a list of known names."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Config

from ..errors import InputError
from ..evaluation.lookup import training_names
from ..files import replacing
from ..formats.labels import parse_labels
from ..formats.name_lists import read_names
from ..runtime.names import LONGEST_NAME, Name
from ..runtime.recognisers.base import Recogniser
from .config.fitting import set_path
from .options import TrainingJob

FROM_TRAINING = "training"
"""In place of a file: the names of the training data."""


def add_names(nlp: Language, names: str | os.PathLike[str] | Iterable[tuple[str, str]]) -> None:
    """Add to the known names of the pipeline's last recogniser, trained or exported.

    names: a file as for `train --names`, or (name, label) pairs.
    """
    components: dict[str, object] = dict(nlp.components)
    pipes = [pipe for pipe in components.values() if isinstance(pipe, Recogniser)]
    if not pipes:
        raise InputError("the pipeline has no norg, bem_ner or tcaa component to take the names")
    pipes[-1].add_names(read_names(Path(names)) if isinstance(names, str | os.PathLike) else names)


@registry.callbacks("spacy_ner_grammar.add_names.v1")
def create_add_names(path: str, first: Callable[[Language], Language] | None = None) -> Callable:
    """For [initialize.after_init]: run the callback `first`, and add the names in a file."""

    def after_init(nlp: Language) -> Language:
        nlp = first(nlp) if first else nlp
        add_names(nlp, path)
        return nlp

    return after_init


def _job_names(job: TrainingJob, source: str, train: list[Doc], labels: Sequence[str]) -> list[Name]:
    if source == FROM_TRAINING:
        found = training_names(train, parse_labels(None)).items()
        return [Name(text, label) for text, label in found if label in labels and len(text) <= LONGEST_NAME]
    renamed = parse_labels(job.labels).label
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
    return json.dumps({"label": name.label, "pattern": pattern}, ensure_ascii=False) + "\n"


def use_names(job: TrainingJob, config: Config, train: list[Doc], labels: Sequence[str]) -> None:
    """Gather the job's names beside its corpus, and have the config add them."""
    names = [name for source in job.names for name in _job_names(job, source, train, labels)]
    if not names:
        raise InputError("--names gives no name with a label that is kept")
    data = "".join(map(_as_pattern, names)).encode()
    # The digest makes a changed list a changed config, which --resume notices.
    path = job.output / "corpus" / f"names-{hashlib.sha256(data).hexdigest()[:12]}.jsonl"
    with replacing(path) as temporary:
        temporary.write_bytes(data)
    block = {"@callbacks": "spacy_ner_grammar.add_names.v1", "first": config["initialize"].get("after_init")}
    set_path(config, block, "path", path.resolve())
    config["initialize"]["after_init"] = block
    job.say(f"The model gets a list of {len(names):,} names.")
