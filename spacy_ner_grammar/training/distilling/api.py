"""`distill()`, which the command of that name calls."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...annotation.teachers import find_teachers
from ...formats.labels import Labels
from ...formats.texts.collection import Texts
from ...formats.texts.kinds import InputFormat
from ..options import TrainingJob
from .plan import NO_GOLD, Distillation
from .steps import DistillationResult, run_distillation


def distill(
    teacher: str | Path | Sequence[str | Path],
    texts: Texts,
    *,
    output: str | Path,
    train: str | Path | None = None,
    dev: str | Path | None = None,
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
    train, dev: gold files. By default, those that the teacher was trained on, if they lie beside it.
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
        train=Path(train) if train else NO_GOLD,
        dev=Path(dev) if dev else None,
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
    return run_distillation(plan, job)
