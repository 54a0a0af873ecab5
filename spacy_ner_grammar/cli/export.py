"""`ner-grammar export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

_CHECK = "Checking the export"


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A trained pipeline, or an exported one to copy.")],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The folder for the exported pipeline.")],
    wheel: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a wheel, which needs no PyTorch, to this folder.")
    ] = None,
    name: Annotated[str | None, Option(help="The pipeline's name. Its wheel loads as LANG_NAME.")] = None,
    version: Annotated[str | None, Option(help="The pipeline's version. Default: its own, or 1.0.0.")] = None,
    threshold: Annotated[
        str | None, Option(help="The least score, as in 0.6 or 0.5,ORG=0.7. Default: as in MODEL.")
    ] = None,
    check: Annotated[
        Path | None,
        Option(
            metavar="DATA",
            help="Gold data to compare both on. Default: MODEL's dev split.",
            rich_help_panel=_CHECK,
        ),
    ] = None,
    no_check: Annotated[
        bool, Option("--no-check", help="Compare them on nothing.", rich_help_panel=_CHECK)
    ] = False,
    precision: Annotated[
        Literal["auto", "int8", "float"],
        Option(help="int8, float, or auto: int8 unless that loses F1.", rich_help_panel=_CHECK),
    ] = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a pipeline in OUTPUT.")] = False,
) -> None:
    """Turn a trained pipeline into a faster one that runs on ONNX Runtime, with no PyTorch.

    Example: ner-grammar export out/model-best exported --wheel packages --name letters
    """
    from ..deployment.arguments import check_export_arguments

    if check and no_check:
        raise typer.BadParameter("give --check or --no-check, not both")
    check_export_arguments(
        model,
        output,
        wheel=wheel,
        check=check,
        precision=precision,
        version=version,
        threshold=threshold,
        overwrite=overwrite,
    )

    from ..deployment.export import export

    result = export(
        model,
        output,
        wheel=wheel,
        name=name,
        version=version,
        threshold=threshold,
        check=check or not no_check,
        precision=precision,
        overwrite=overwrite,
    )
    typer.echo(result)
