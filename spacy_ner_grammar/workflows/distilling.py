"""The distillation workflows: the text that a teacher labels, and the student's run."""

from dataclasses import replace
from pathlib import Path

import spacy

from ..distillation.plan import Distillation
from ..distillation.steps import DistillationResult, run_distillation
from ..distillation.texts import write_records
from ..formats import read_docs
from ..training.result import BEST
from .catalogue import CORPORA
from .conversion import prepare_corpus
from .experiments import Experiment
from .unlabelled import get_collection

_ASSETS = Path("assets")
# Danish and Nynorsk text is scarce, so Bokmål is added to it.
_COLLECTIONS = {
    "norne-nob": ["nb"],
    "norne-nno": ["nn", "nb"],
    "dane": ["da", "nb"],
    "turku": ["fi"],
    "weibo": ["zh"],
    "uner-zh": ["zh"],
    "genia": ["bio"],
    "genia-discontinuous": ["bio"],
}


def _training_text(name: str) -> Path:
    """The sentences of a corpus's training split, without their labels."""
    run = Experiment(CORPORA[name].model, name)
    prepare_corpus(name, None, _ASSETS, run.data)
    docs = read_docs(run.data / "train.spacy", spacy.blank(run.corpus.lang), sentences=True)[0]
    write_records(run.data / "train-texts.jsonl", ({"text": doc.text} for doc in docs))
    return run.data / "train-texts.jsonl"


def _public_text(run: Experiment) -> tuple[list[Path], list[dict[str, str]]]:
    """The files of text for a corpus, and their credits."""
    files: list[Path] = []
    credits: dict[str, dict[str, str]] = {}
    for name in _COLLECTIONS.get(run.corpus_name, ()):
        paths, sources = get_collection(name, _ASSETS)
        files += [path for path in paths if path not in files]
        credits |= {source.title: source.source for source in sources}
    related = run.corpus.related
    if related:
        files.append(_training_text(related))
        credits[related] = CORPORA[related].source
    return files, list(credits.values())


def distilled_run(teacher: Experiment, seed: int = 0) -> Experiment:
    """The student's run, which is named after its teacher's."""
    return replace(teacher, config="distilled", seed=seed)


def teaching_runs(teacher: Experiment) -> list[Experiment]:
    """The runs whose probabilities are averaged for the silver labels."""
    if teacher.config != "transformer" or teacher.corpus.fine_tuning.teaches_alone:
        return [teacher]
    return [teacher, Experiment(teacher.model, teacher.corpus_name)]


def distil(
    teacher: Experiment, seed: int, *, text: Path | None, words: int | None, gpu_id: int
) -> DistillationResult:
    """Train a student of finished `teaching_runs`, on `text` or else public text. Its seeds share labels."""
    files, credits = ([text], [{"name": f"{text.name} (unlabelled text)"}]) if text else _public_text(teacher)
    job = replace(distilled_run(teacher, seed).job(gpu_id), config="default", encoder=None)
    # A parser takes most of a student's time, so it stays only where even the transformer needs one.
    job.grammar = "pretrained" if teacher.corpus.fine_tuning.grammar == "pretrained" else None
    job.meta["sources"] += credits
    teachers = [run.output / BEST for run in teaching_runs(teacher)]
    plan = Distillation(teachers, files, distilled_run(teacher, 0).output, max_words=words)
    return run_distillation(plan, job)
