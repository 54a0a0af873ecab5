"""`ner-grammar select`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..formats.labels import LABELS_HELP
from ..formats.texts.kinds import InputFormat
from .annotate import MODEL_HELP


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
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None,
    lang: Annotated[str | None, Option(help="The tokenizer's language, if the model brings none.")] = None,
    text_field: Annotated[str, Option(help="The field or column that holds the text.")] = "text",
    input_format: Annotated[InputFormat | None, Option(help="As for `annotate`.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
) -> None:
    """Choose the texts most worth annotating next, with the model's entities filled in."""
    from ..annotation.choosing import for_person
    from ..formats.texts.files import allow_long_cells

    allow_long_cells()
    selection = for_person.select(
        model,
        texts,
        output,
        n=n,
        skip=skip or (),
        tool=tool,
        labels=labels,
        lang=lang,
        text_field=text_field,
        input_format=input_format,
        overwrite=overwrite,
    )
    typer.echo(f"{selection}\nWrote {output}")
