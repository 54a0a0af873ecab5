"""`ner-grammar train`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..formats.labels import LABELS_HELP
from .training_setup import parse_overrides


def train(
    ctx: typer.Context,
    train: Annotated[Path, Argument(help="Training file or folder, in any format that `convert` reads.")],
    output: Annotated[Path, Option(help="Folder for the config, the corpus and model-best.")],
    dev: Annotated[str | None, Argument(help="Dev file. Without one, some documents are held out.")] = None,
    model: Annotated[str, Option(help="norg, bem or tcaa.")] = "norg",
    lang: Annotated[str | None, Option(help="spaCy's code for the language.")] = None,
    config: Annotated[str, Option(help="default, paper, frozen, transformer, stock or a file.")] = "default",
    base: Annotated[str | None, Option(help="Pipeline for vectors and grammar, or none.")] = None,
    grammar: Annotated[str | None, Option(help="pretrained, treebank, gold or none. Not for bem.")] = None,
    encoder: Annotated[str | None, Option(help="The config's transformer: a name or a folder.")] = None,
    from_model: Annotated[str | None, Option("--from", help="A trained pipeline to fine-tune.")] = None,
    rehearse: Annotated[bool, Option(help="With --from: keep what the pipeline knew.")] = True,
    extra: Annotated[list[Path] | None, Option(help="A further training corpus. Repeatable.")] = None,
    silver: Annotated[
        list[Path] | None, Option(help="A teacher's labels, from `annotate`. Repeatable.")
    ] = None,
    names: Annotated[
        list[str] | None, Option(help="A list of known names, or `training` for the data's. Repeatable.")
    ] = None,
    format: Annotated[str | None, Option(help="The files' format, as for `convert`.")] = None,
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None,
    refit: Annotated[bool, Option("--refit", help="At the end, train again on dev too.")] = False,
    gpu_id: Annotated[int, Option(help="The GPU to train on, or -1 for the CPU.")] = -1,
    resume: Annotated[bool, Option("--resume", help="Carry on an interrupted run.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the output folder.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Print only the warnings and the result.")] = False,
) -> None:
    """Train a pipeline on annotation files. Further options override the config: --training.seed 1."""
    words = list(ctx.args)
    if dev is not None and dev.startswith("--"):
        # With no dev file, the first override lands in its place.
        words.insert(0, dev)
        dev = None
    overrides = parse_overrides(words)

    from ..training import api

    result = api.train(
        train,
        dev,
        output=output,
        model=model,
        lang=lang,
        config=config,
        base=base,
        grammar=grammar,
        encoder=encoder,
        from_model=from_model,
        rehearse=rehearse,
        extra=extra or (),
        silver=silver or (),
        names=names or (),
        format=format,
        labels=labels,
        refit=refit,
        overrides=overrides,
        gpu_id=gpu_id,
        resume=resume,
        overwrite=overwrite,
        quiet=quiet,
    )
    if quiet:
        for warning in result.warnings:
            print(f"Warning: {warning}")
        print(f"Saved {result.path}: {100 * result.score:.2f} on dev.")
