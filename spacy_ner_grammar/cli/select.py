"""`ner-grammar select`: choose the texts to annotate next."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..annotation.options import SELECT_OPTIONS, takes_options
from .annotate import MODEL_HELP


@takes_options(*SELECT_OPTIONS)
def select(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    texts: Annotated[Path, Argument(help="Unlabelled text: a file or folder that `annotate` reads.")],
    output: Annotated[
        Path, Argument(help="A .json file for Label Studio, or .jsonl for Prodigy or doccano.")
    ],
    n: Annotated[int, Option("--n", min=1, help="How many passages to choose.")] = 200,
    skip: Annotated[list[Path] | None, Option(help="Annotated text to leave out. Repeatable.")] = None,
    tool: Annotated[
        str | None, Option(help="label-studio, prodigy or doccano. Default: by extension.")
    ] = None,
    **options: Any,
) -> None:
    """Choose the texts most worth annotating next, with the model's entities filled in.

    Example: ner-grammar select out/model-best letters/ next.jsonl --n 100
    """
    from ..annotation.active_learning import selection

    chosen = selection.select(model, texts, output, n=n, skip=skip or (), tool=tool, **options)
    typer.echo(f"{chosen}\nWrote {output}")
