"""`ner-grammar distill`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..formats.labels import LABELS_HELP
from ..formats.texts.kinds import InputFormat
from ..process import keep_few_kernels
from .annotate import MODEL_HELP
from .training_setup import parse_overrides


def distill(
    ctx: typer.Context,
    teacher: Annotated[str, Argument(help=MODEL_HELP)],
    texts: Annotated[Path, Argument(help="Unlabelled text: a file or folder that `annotate` reads.")],
    output: Annotated[Path, Option(help="Folder for the text, its labels, the config and model-best.")],
    train: Annotated[Path | None, Option(help="Gold training data. By default, the teacher's.")] = None,
    dev: Annotated[Path | None, Option(help="Gold dev data. By default, the teacher's.")] = None,
    model: Annotated[str | None, Option(help="norg, bem or tcaa. By default, the teacher's kind.")] = None,
    lang: Annotated[str | None, Option(help="The language. By default, the teacher's.")] = None,
    config: Annotated[str, Option(help="The student's config, as for `train`.")] = "default",
    base: Annotated[str | None, Option(help="As for `train`. By default, the teacher's.")] = None,
    grammar: Annotated[str | None, Option(help="As for `train`. By default, none.")] = None,
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None,
    max_words: Annotated[int | None, Option(min=1, help="The most words to label. By default, all.")] = None,
    choose: Annotated[str, Option(help="Which text goes first: names (new ones) or random.")] = "names",
    student: Annotated[str | None, Option(help="An earlier student: prefer text that it doubts.")] = None,
    swaps: Annotated[
        int | None, Option(min=0, help="Copies of the gold sentences with other names to label too.")
    ] = None,
    text_field: Annotated[str, Option(help="The field or column that holds the text.")] = "text",
    input_format: Annotated[InputFormat | None, Option(help="As for `annotate`.")] = None,
    n_process: Annotated[int | None, Option(min=1, help="Processes for the teacher.")] = None,
    gpu_id: Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")] = -1,
    resume: Annotated[bool, Option("--resume", help="Carry on an interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the output folder.")] = False,
) -> None:
    """Train a fast model on a teacher's labels for your text. Further options override the config."""
    overrides = parse_overrides(list(ctx.args))
    keep_few_kernels()

    from ..distillation import api
    from ..formats.texts.files import allow_long_cells

    allow_long_cells()
    api.distill(
        teacher,
        texts,
        output=output,
        train=train,
        dev=dev,
        model=model,
        lang=lang,
        config=config,
        base=base,
        grammar=grammar,
        labels=labels,
        max_words=max_words,
        choose=choose,
        student=student,
        swaps=swaps,
        text_field=text_field,
        input_format=input_format,
        overrides=overrides,
        n_process=n_process,
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
    )
