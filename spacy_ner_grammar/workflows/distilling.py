"""The distillation workflows: a teacher's run, the text that it labels, and the student's job."""

from dataclasses import replace
from pathlib import Path

import spacy
import srsly

from ..files import replacing
from ..formats import read_docs
from ..training.distillation import Distillation, student_job
from ..training.job import TrainingJob
from ..training.loop import BEST
from .catalogue import CORPORA
from .conversion import prepare_corpus
from .runs import Run

MAX_WORDS = 150_000


def _write_texts(name: str) -> Path:
    """The sentences of a corpus's training split, without their labels."""
    run = Run(CORPORA[name].model, name)
    prepare_corpus(name, None, Path("assets"), run.data)
    docs = read_docs(run.data / "train.spacy", spacy.blank(run.corpus.lang), sentences=True)[0]
    with replacing(run.data / "train-texts.jsonl") as temporary:
        srsly.write_jsonl(temporary, ({"text": doc.text} for doc in docs))
    return run.data / "train-texts.jsonl"


def distilled_run(teacher: Run) -> Run:
    return replace(teacher, config="distilled")


def distilled_job(teacher: Run, gpu_id: int) -> TrainingJob:
    related, usual = teacher.corpus.related, distilled_run(teacher).job(gpu_id)
    texts = _write_texts(related) if related else None
    distillation = Distillation(str(teacher.output / BEST), texts, max_words=MAX_WORDS)
    job = student_job(distillation, usual.output, train=usual.train, dev=usual.dev, base=None)
    if related:
        usual.meta["sources"].append(CORPORA[related].source)
    return replace(
        job, overrides=usual.overrides, meta=usual.meta, gpu_id=gpu_id, resume=True, overwrite=True
    )
