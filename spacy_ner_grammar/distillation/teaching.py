"""The second step of distilling: `annotate --candidates`, for the texts that have no labels yet."""

import gc
from collections.abc import Iterator
from pathlib import Path

from ..annotation.fingerprint import model_digest, text_digest
from ..annotation.job import AnnotationJob, run_job
from ..annotation.options import AnnotationOptions
from ..annotation.predictor import relabel_candidates
from ..errors import InputError
from ..formats.labels import parse_labels
from ..training.options import TrainingJob
from ..training.silver.labelled import Labelled
from ..training.silver.sources import read_silver
from .plan import Distillation
from .texts import read_texts


class Teaching:
    """One teacher's labels, in a folder named after its files, so that none is ever stale or made twice."""

    def __init__(self, plan: Distillation, job: TrainingJob) -> None:
        self._plan, self._job = plan, job
        self._folder = plan.folder / "taught" / text_digest([model_digest(plan.teachers), str(job.lang)])[:12]
        self._folder.mkdir(parents=True, exist_ok=True)

    def label(self, texts: Path) -> None:
        """Have the teacher label those of the file's texts that it has not seen, finished part or not."""
        seen = {hash(labelled.text) for labelled in read_silver(self._folder)}
        n_missing = sum(hash(text) not in seen for text in read_texts(texts))
        if not n_missing:
            return
        self._job.say(f"The teacher labels {n_missing:,} passages of {texts}.")
        numbers = [int(path.name[:3]) for path in self._folder.glob("[0-9][0-9][0-9].*")]
        job = AnnotationJob(
            self._plan.teachers,
            (text for text in read_texts(texts) if hash(text) not in seen),
            self._folder / f"{max(numbers, default=0) + 1:03}.jsonl",
            AnnotationOptions(candidates=True, lang=self._job.lang),
            n_process=self._plan.n_process,
            gpu_id=self._job.gpu_id,
        )
        summary = run_job(job)
        gc.collect()  # Reference cycles hold a finished pipeline, and a teacher's is a gigabyte or more.
        if summary.counts.rejects:
            raise InputError(f"the teacher failed on {summary.counts.rejects:,} passages", summary.rejects)
        self._job.say(f"It read {summary.counts.tokens:,} tokens in {summary.seconds:,.0f} s.")

    def labelled(self, texts: Path) -> Iterator[Labelled]:
        """The file's texts with their candidates, under the job's `labels`."""
        wanted = set(map(hash, read_texts(texts)))
        labels = parse_labels(self._job.labels)
        for text, candidates in read_silver(self._folder):
            if hash(text) in wanted:
                wanted.remove(hash(text))
                yield Labelled(text, relabel_candidates(candidates, labels))
