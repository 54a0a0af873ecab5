"""`ner-grammar distill`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..annotation.options import AnnotationOptions
from ..formats.texts.kinds import InputFormat


def distill(
    ctx: typer.Context,
    teacher: Annotated[str, Argument(help="A trained pipeline with norg, bem_ner or tcaa.")],
    texts: Annotated[Path, Argument(help="Unlabelled text: a file or folder that `annotate` reads.")],
    output: Annotated[Path, Option(help="Folder for the config, the corpus and model-best.")],
    train: Annotated[Path | None, Option(help="Gold training data. By default, the teacher's.")] = None,
    dev: Annotated[Path | None, Option(help="Gold dev data. By default, the teacher's.")] = None,
    base: Annotated[str | None, Option(help="As for `train`. By default, the teacher's.")] = None,
    swaps: Annotated[int, Option(min=0, help="Copies of the gold sentences with other names to add.")] = 1,
    max_words: Annotated[
        int, Option(min=1, help="The most tokens of text, and of those copies.")
    ] = 1_000_000,
    text_field: Annotated[str, Option(help="The field or column that holds the text.")] = "text",
    input_format: Annotated[InputFormat | None, Option(help="As for `annotate`.")] = None,
    gpu_id: Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")] = -1,
    resume: Annotated[bool, Option("--resume", help="Carry on an interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the output folder.")] = False,
) -> None:
    """Train a fast model on gold data and a teacher's predictions. Further options override the config."""
    from ..formats.texts.files import allow_long_cells
    from ..training.distillation import Distillation, student_job
    from .training_setup import run_job

    allow_long_cells()
    distillation = Distillation(teacher, texts, AnnotationOptions(text_field, input_format), swaps, max_words)
    job = student_job(distillation, output, train=train, dev=dev, base=base)
    job.gpu_id, job.resume, job.overwrite = gpu_id, resume, overwrite
    run_job(job, list(ctx.args))
