"""`ner-grammar audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..errors import InputError
from ..files import check_outputs
from ..formats.labels import LABELS_HELP
from .from_options import parse_overrides
from .outputs import write_output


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
        str | None, Option(help="norg, bem or tcaa. Default: the one that suits the data.")
    ] = None,
    config: Annotated[str, Option(help="As for train.")] = "default",
    base: Annotated[str | None, Option(help="As for train.")] = None,
    grammar: Annotated[str | None, Option(help="As for train.")] = None,
    format: Annotated[str | None, Option(help="The files' format, as for convert.")] = None,
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None,
    gpu_id: Annotated[int, Option(help="The GPU to train on, or -1 for the CPU.")] = -1,
) -> None:
    """Rank likely annotation errors. Further options override the training config, as for train."""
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
