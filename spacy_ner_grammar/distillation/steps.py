"""Distilling from end to end: choose text, have the teacher label it, train, and compare the two."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from html import escape
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation.teachers.loading import blank_pipeline
from ..errors import InputError
from ..evaluation import evaluate_pipeline
from ..files import locked_folder, replacing
from ..formats import read_docs, write_docs
from ..formats.labels import parse_labels
from ..pipeline.loading import SILVER_TRAIN
from ..runtime.candidates import likeliest
from ..runtime.entities import GOLD_KEY, discontinuous_key
from ..training.config.upstream import find_base
from ..training.data.gold import Splits, count_labels
from ..training.job import train_pipeline
from ..training.options import TrainingJob
from ..training.result import BEST, HISTORY, TrainingResult
from ..training.silver.labelled import Labelled, hard_example
from ..training.silver.setup import check_labels
from ..training.stage import ALREADY_TRAINED
from .plan import NO_GOLD, Distillation, known_labels, student_job
from .teaching import Teaching
from .texts import CHOSEN, HELD_OUT, choose_texts, write_records

SILVER, AGREEMENT = "silver.jsonl", "agreement.json"
_STAND_IN_PASSAGES = 300
_WITHOUT_GOLD = (
    "there is no gold data, so the dev score measures agreement with the teacher, not accuracy, "
    "and the student's probabilities are not calibrated"
)


@dataclass(frozen=True, repr=False)
class DistillationResult(TrainingResult):
    """A trained student. `agreement` is its strict F1 against the teacher on any held-out text."""

    agreement: float | None = None

    def __repr__(self) -> str:
        return f"DistillationResult({str(self.path)!r}, score={self.score:.4f}, agreement={self.agreement})"

    def _repr_html_(self) -> str:
        return super()._repr_html_() + f"\n<p>{escape(_describe(self.agreement))}</p>"


def _describe(agreement: float | None) -> str:
    if agreement is None:
        return "The held-out text has too few entities to compare student and teacher."
    return f"The student agrees with its teacher at F1 {100 * agreement:.2f} on held-out text."


def _read_gold(job: TrainingJob, nlp: Language) -> Splits:
    paths = [None if job.train == NO_GOLD else job.train, job.dev]
    options: dict[str, Any] = {"spans_key": job.gold_key, "labels": job.labels}
    return Splits(*(read_docs(path, nlp, **options)[0] if path else [] for path in paths))


def _as_gold(texts: Iterable[Labelled], nlp: Language, *, flat: bool) -> list[Doc]:
    """Docs that hold the teacher's likeliest entities as gold is held."""
    docs = [hard_example(nlp, labelled).reference for labelled in texts]
    for doc in docs:
        doc.spans[discontinuous_key(GOLD_KEY)] = [] if flat else list(doc.spans[discontinuous_key(GOLD_KEY)])
        doc.spans[GOLD_KEY] = list(doc.ents if flat else doc.spans[GOLD_KEY])
    return docs


def _stand_in_sample(silver: Iterable[Labelled], *, flat: bool) -> list[Labelled]:
    """The first passages, and any later one that brings a new label: enough to size the network."""
    sample: list[Labelled] = []
    seen: set[str] = set()
    for labelled in silver:
        labels = {entity.label for entity in likeliest(labelled.candidates, flat=flat)}
        if len(sample) < _STAND_IN_PASSAGES or not labels <= seen:
            sample.append(labelled)
            seen |= labels
    return sample


def _without_gold(job: TrainingJob, sample: list[Doc], held_out: list[Doc]) -> TrainingJob:
    """The job with the teacher's entities in the gold's place."""
    if not count_labels(sample, flat=False):
        raise InputError("the teacher found no entities in the text")
    job = replace(job, train=job.output / "corpus" / SILVER_TRAIN)
    write_docs(sample, job.train)
    overrides: dict[str, Any] = {"corpora.silver.gold_share": 0.0, "corpora.silver.gold_finish": 0.0}
    if job.dev is None:
        if not count_labels(held_out, flat=False):
            raise InputError("the text is too little to hold some out for dev: give more, or give --dev")
        job.dev = job.output / "corpus" / "silver-dev.spacy"
        write_docs(held_out, job.dev)
        overrides["training.before_to_disk"] = None
    return replace(job, overrides=overrides | job.overrides)


def _only(labelled: Labelled, labels: Collection[str]) -> Labelled:
    return Labelled(labelled.text, {e: p for e, p in labelled.candidates.items() if e.label in labels})


def _agreement(result: TrainingResult, held_out: list[Doc], plan: Distillation) -> float | None:
    """Score the student against the teacher, and keep the figures beside it."""
    path = result.output / AGREEMENT
    if not count_labels(held_out, flat=False):
        path.unlink(missing_ok=True)
        return None
    inputs = result.output / HISTORY, plan.folder / HELD_OUT
    if not path.exists() or path.stat().st_mtime < max(file.stat().st_mtime for file in inputs):
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(evaluate_pipeline(result.load(), held_out), indent=2))
    return json.loads(path.read_bytes())["overall"]["f1"]


def run_distillation(plan: Distillation, job: TrainingJob) -> DistillationResult:
    """Run the steps that are not yet done. `student_job` says what the job may leave open."""
    plan.check()
    job = student_job(job, plan.teachers[0])
    with locked_folder(job.output):
        if (job.output / BEST).exists() and not (job.resume or job.overwrite):
            raise InputError(ALREADY_TRAINED, job.output)
        has_dev = job.train != NO_GOLD or job.dev is not None
        with locked_folder(plan.folder):
            job, held_out = _prepare(plan, job)
        warnings = [] if has_dev else [_WITHOUT_GOLD]
        trained = train_pipeline(job)
        agreement = _agreement(trained, held_out, plan)
    job.say(_describe(agreement))
    for warning in warnings:
        job.say(f"Warning: {warning}")
    return DistillationResult(trained.output, trained.history, trained.warnings + warnings, agreement)


def _prepare(plan: Distillation, job: TrainingJob) -> tuple[TrainingJob, list[Doc]]:
    """Get the silver labels. Returns the job that trains on them, and the teacher's held-out entities."""
    nlp, flat = blank_pipeline(job.lang), job.description.flat
    gold = _read_gold(job, nlp)
    labels = set(count_labels(gold.train, flat=flat))
    # Whatever can fail should do so before the teacher's hours.
    find_base(str(job.lang), job.base)
    if labels:
        own = map(parse_labels(job.labels).label, known_labels(plan.teachers[0]))
        check_labels(set(filter(None, own)), labels, plan.teachers[0])
    choose_texts(plan, job, gold)
    teaching = Teaching(plan, job)
    teaching.label(plan.folder / HELD_OUT)
    held_out = _as_gold(teaching.labelled(plan.folder / HELD_OUT), nlp, flat=flat)
    if labels:
        check_labels(set(count_labels(held_out, flat=flat)), labels, plan.teachers[0])

    teaching.label(plan.folder / CHOSEN)
    silver: Iterable[Labelled] = teaching.labelled(plan.folder / CHOSEN)
    if labels:
        (job.output / "corpus" / SILVER_TRAIN).unlink(missing_ok=True)
    else:
        sample = _as_gold(_stand_in_sample(silver, flat=flat), nlp, flat=flat)
        job = _without_gold(job, sample, held_out)
        labels = set(count_labels(sample, flat=flat))
        silver = (_only(labelled, labels) for labelled in teaching.labelled(plan.folder / CHOSEN))
    write_records(job.output / SILVER, (labelled.to_json() for labelled in silver))
    return replace(job, silver=[job.output / SILVER]), held_out
