"""What a pipeline was trained on, so that nobody scores it on that data or has it labelled again.

`train` records it under "training" in meta.json, and an export or a cascade inherits the record. It holds
no text, only where the run's corpus lies.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from spacy.util import load_meta

META_KEY = "training"
HELD_OUT = "held-out"
"""In the folder of a run that was refitted: the first run, which held dev out."""
SILVER_TRAIN = "silver-train.spacy"
"""In the corpus folder of a student that had no gold: the teacher's entities that stood in for it."""


class Provenance(NamedTuple):
    """A file is None if it is no longer on this machine, or has since been replaced."""

    train: Path | None
    """All the labelled text that the pipeline was trained on."""
    dev: Path | None
    """Labelled text that it was not trained on. There is none after a refit."""
    is_gold: bool
    """False if dev holds a teacher's labels. A score on it is then agreement, and nothing is calibrated."""
    is_refitted: bool
    """Whether it was trained on dev too. Its scores and calibration are then those of a run that was not."""
    held_out: Path | None
    """After a refit: the pipeline of that first run, which can stand in for this one on its dev file."""
    inherited: tuple[Path, ...] = ()
    """The training files of the pipelines that it was fine-tuned from."""

    @property
    def held_out_dev(self) -> Path | None:
        """The dev file that `held_out` was not trained on."""
        return self.held_out and self.held_out.parent / "corpus" / "dev.spacy"


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else None


def record_training(corpus: Path, *, is_gold: bool, is_refitted: bool) -> dict[str, Any]:
    """The entry of meta.json for a pipeline that is trained on the files in the folder `corpus`."""
    digest = _digest(corpus / "train.spacy")
    return {"corpus": str(corpus.resolve()), "digest": digest, "gold": is_gold, "refitted": is_refitted}


def record_parents(parent: Path) -> dict[str, Any]:
    """What that entry also holds for a pipeline that is fine-tuned from the one in the folder `parent`."""
    found = read_provenance(parent)
    files = filter(None, [found.train, *found.inherited])
    return {"parents": [{"corpus": str(file.parent), "digest": _digest(file)} for file in files]}


def _from_layout(pipeline: Path) -> dict[str, Any]:
    """The record of a pipeline from before version 0.2, as far as the run's folder around it shows."""
    run = pipeline.parent
    is_gold = not (run / "corpus" / SILVER_TRAIN).exists()
    return record_training(run / "corpus", is_gold=is_gold, is_refitted=(run / HELD_OUT).is_dir())


def _find_corpus(pipeline: Path, record: dict[str, Any]) -> Path | None:
    """After a move, a run's folder may be beside an export, around a trained pipeline or beside its run."""
    recorded = Path(record.get("corpus", pipeline))
    in_run = Path(recorded.parent.name, "corpus")
    around = pipeline.parent
    for corpus in around / in_run, around / "corpus", recorded, around.parent / in_run:
        if _digest(corpus / "train.spacy") == record["digest"] and (corpus / "dev.spacy").is_file():
            return corpus
    return None


def read_provenance(pipeline: Path) -> Provenance:
    """What the pipeline in this folder was trained on. Its corpus is found beside it too, after a move."""
    pipeline = pipeline.resolve()
    record = load_meta(pipeline / "meta.json").get(META_KEY) or _from_layout(pipeline)
    train = dev = held_out = None
    if corpus := _find_corpus(pipeline, record):
        train = corpus / "train.spacy" if record["digest"] else None
        dev = None if record["refitted"] else corpus / "dev.spacy"
        first_run = corpus.parent / HELD_OUT / "model-best"
        held_out = first_run if record["refitted"] and first_run.is_dir() else None
    parents = filter(None, (_find_corpus(pipeline, parent) for parent in record.get("parents", ())))
    inherited = tuple(parent / "train.spacy" for parent in parents)
    return Provenance(train, dev, record["gold"], record["refitted"], held_out, inherited)
