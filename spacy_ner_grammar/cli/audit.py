"""`ner-grammar audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..errors import InputError
from ..files import check_outputs
from ..formats.labels import LABELS_HELP
from ..training.options import MODEL
from .from_options import parse_overrides
from .outputs import write_output

_DATA = "Reading the data"


def audit(
    ctx: typer.Context,
    data: Annotated[Path, Argument(metavar="DATA", help="Annotated data: anything that convert reads.")],
    lang: Annotated[str, Option(help="spaCy's code for the language.")],
    output: Annotated[
        Path | None,
        Option(dir_okay=False, help="The suspects as JSONL, or as a page if the name ends in .html."),
    ] = None,
    html: Annotated[Path | None, Option(dir_okay=False, help="Write the page too.")] = None,
    tasks: Annotated[
        Path | None,
        Option(dir_okay=False, help="The documents with suspects, to correct in an annotation tool."),
    ] = None,
    tool: Annotated[
        str | None, Option(help="label-studio, prodigy or doccano. Default: by extension.")
    ] = None,
    folds: Annotated[int, Option(help="How many models to train. With 0, only the names are compared.")] = 3,
    model: Annotated[
        str | None,
        Option(help="norg, bem or tcaa. Default: the one that suits the data.", rich_help_panel=MODEL),
    ] = None,
    config: Annotated[
        str, Option(help="default, paper, transformer, stock or a file.", rich_help_panel=MODEL)
    ] = "default",
    base: Annotated[
        str | None, Option(help="The pipeline for vectors and grammar, or none.", rich_help_panel=MODEL)
    ] = None,
    grammar: Annotated[
        str | None, Option(help="pretrained, treebank, gold or none.", rich_help_panel=MODEL)
    ] = None,
    format: Annotated[
        str | None, Option(help="The files' format, as for convert.", rich_help_panel=_DATA)
    ] = None,
    labels: Annotated[str | None, Option(help=LABELS_HELP, rich_help_panel=_DATA)] = None,
    gpu_id: Annotated[
        int, Option(help="The GPU to train on, or -1 for the CPU.", rich_help_panel=MODEL)
    ] = -1,
) -> None:
    """Rank likely annotation errors. Further options override the training config, as for train.

    Example: ner-grammar audit labels.jsonl --lang en --html suspects.html
    """
    if not (output or html or tasks):
        raise InputError("name a file for the suspects, with --output, --html or --tasks")
    check_outputs([output, html, tasks], [data, Path(config), Path(base) if base else None])
    overrides = parse_overrides(ctx.args)

    from ..recipes.audit import audit

    result = audit(
        data,
        lang=lang,
        tasks=tasks,
        tool=tool,
        folds=folds,
        model=model,
        config=config,
        base=base,
        grammar=grammar,
        format=format,
        labels=labels,
        overrides=overrides,
        gpu_id=gpu_id,
    )
    if tasks is not None:
        typer.echo(f"Wrote {tasks}")
    if output is not None:
        is_page = output.suffix.lower() in (".html", ".htm")
        write_output(output, result.to_html() if is_page else result.to_jsonl())
    if html is not None:
        write_output(html, result.to_html())
    typer.echo(str(result))
