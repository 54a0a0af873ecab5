"""`distill()`, which the command of that name calls."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..annotation.teachers import find_teachers
from ..formats.labels import Labels
from ..formats.texts.collection import Texts
from ..formats.texts.kinds import InputFormat
from ..training.api import Gold, as_file
from ..training.options import TrainingJob
from .plan import NO_GOLD, Distillation
from .steps import DistillationResult, run_distillation


def distill(
    teacher: str | Path | Sequence[str | Path],
    texts: Texts,
    *,
    output: str | Path,
    train: Gold | None = None,
    dev: Gold | None = None,
    model: str | None = None,
    lang: str | None = None,
    config: str = "default",
    base: str | None = None,
    grammar: str | None = None,
    labels: Labels = None,
    max_words: int | None = None,
    choose: str = "names",
    student: str | Path | None = None,
    swaps: int | None = None,
    text_field: str = "text",
    input_format: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    n_process: int | None = None,
    gpu_id: int = -1,
    resume: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> DistillationResult:
    """Train a fast model on a teacher's labels for `texts`, and on gold data if there is any.

    teacher: the name, folder or file of anything that `annotate` runs, or a list of them to average.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    train, dev: gold files, Docs or Examples. By default, the teacher's own, if they lie beside it.
    overrides: settings of the student's config, such as {"corpora.silver.passes": 2}.
    The other arguments are the options of `ner-grammar distill`.
    """
    plan = Distillation(
        teachers=find_teachers(teacher),
        sources=[texts],
        folder=Path(output),
        max_words=max_words,
        choose=choose,
        student=student,
        swaps=swaps,
        text_field=text_field,
        input_format=InputFormat(input_format) if input_format else None,
        n_process=n_process,
    )
    job = TrainingJob(
        train=NO_GOLD,
        dev=None,
        output=Path(output),
        model=model or "",
        lang=lang,
        config=config,
        base=base,
        grammar=grammar,
        labels=labels,
        overrides=dict(overrides or {}),
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
        quiet=quiet,
    )
    with tempfile.TemporaryDirectory() as folder:
        if train is not None:
            job.train, _ = as_file(train, Path(folder, "train.spacy"))
        if dev is not None:
            job.dev, _ = as_file(dev, Path(folder, "dev.spacy"))
        return run_distillation(plan, job)
