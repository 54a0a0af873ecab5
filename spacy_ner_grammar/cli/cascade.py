"""`ner-grammar cascade`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..training.options import RUN


def cascade(
    fast: Annotated[str, Argument(metavar="FAST", help="The pipeline that reads everything.")],
    slow: Annotated[str, Argument(metavar="SLOW", help="The pipeline for what FAST is uncertain of.")],
    output: Annotated[Path, Option(help="The folder to write the one pipeline to.")],
    share: Annotated[float, Option(help="The share of the words to escalate, from 0 to 1.")] = 0.15,
    dev: Annotated[
        Path | None, Option(help="Gold dev data. By default, that of FAST or SLOW.", rich_help_panel=RUN)
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a pipeline in the output folder.", rich_help_panel=RUN)
    ] = False,
) -> None:
    """Join a fast and a slow pipeline, and print F1 against speed over the range between them.

    Example: ner-grammar cascade student/model-best teacher/model-best --share 0.1 --output both
    """
    from ..deployment.arguments import check_cascade_arguments

    check_cascade_arguments(fast, slow, output, share=share, dev=dev, overwrite=overwrite)

    from ..deployment.cascade import cascade

    typer.echo(cascade(fast, slow, output, share=share, dev=dev, overwrite=overwrite))
