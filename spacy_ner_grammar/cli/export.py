"""`ner-grammar export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A trained pipeline.")],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The folder for the exported pipeline.")],
    wheel: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a wheel, which needs no PyTorch, to this folder.")
    ] = None,
    name: Annotated[str | None, Option(help="The pipeline's name. Its wheel loads as LANG_NAME.")] = None,
    check: Annotated[
        Path | None,
        Option(metavar="DATA", help="Gold data to compare both on. Default: the dev split beside MODEL."),
    ] = None,
    no_check: Annotated[bool, Option("--no-check", help="Compare them on nothing.")] = False,
    precision: Annotated[
        Literal["auto", "int8", "float"], Option(help="auto is int8, unless that loses more than 0.2 F1.")
    ] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a pipeline in OUTPUT.")] = False,
) -> None:
    """Turn a trained pipeline into a faster one that runs on ONNX Runtime, with no PyTorch."""
    if check and no_check:
        raise typer.BadParameter("give --check or --no-check, not both")

    from ..deployment.export import export

    result = export(
        model,
        output,
        wheel=wheel,
        name=name,
        check=check or not no_check,
        precision=precision,
        overwrite=overwrite,
    )
    typer.echo(str(result))
