"""`ner-grammar train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def train(
    ctx: typer.Context,
    train: Annotated[Path, Argument(help="Training file or folder, in any format that `convert` reads.")],
    output: Annotated[Path, Option(help="Folder for the config, the corpus and model-best.")],
    dev: Annotated[str | None, Argument(help="Dev file. Without one, some documents are held out.")] = None,
    model: Annotated[str, Option(help="norg, bem or tcaa.")] = "norg",
    lang: Annotated[str | None, Option(help="spaCy's code for the language.")] = None,
    config: Annotated[str, Option(help="default, paper, frozen, transformer, stock or a file.")] = "default",
    base: Annotated[str | None, Option(help="Pipeline for vectors and grammar, or none.")] = None,
    grammar: Annotated[str | None, Option(help="For norg: pretrained, treebank, gold or none.")] = None,
    from_model: Annotated[str | None, Option("--from", help="A trained pipeline to fine-tune.")] = None,
    format: Annotated[str | None, Option(help="The files' format, as for `convert`.")] = None,
    extra: Annotated[list[Path] | None, Option(help="A further training corpus. Repeatable.")] = None,
    gpu_id: Annotated[int, Option(help="The GPU to train on, or -1 for the CPU.")] = -1,
    resume: Annotated[bool, Option("--resume", help="Carry on an interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the output folder.")] = False,
) -> None:
    """Train a pipeline on annotation files. Further options override the config: --training.seed 1."""
    from ..training.job import TrainingJob
    from .training_setup import run_job

    overrides = list(ctx.args)
    if dev is not None and dev.startswith("--"):
        # With no dev file, the first override lands in its place.
        overrides.insert(0, dev)
        dev = None
    job = TrainingJob(
        train=train,
        dev=None if dev is None else Path(dev),
        output=output,
        model=model,
        lang=lang,
        config=config,
        base=base,
        grammar=grammar,
        from_model=from_model,
        format=format,
        extra=extra or [],
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
    )
    run_job(job, overrides)
