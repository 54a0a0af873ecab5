"""`ner-grammar annotate`: run a model over a collection, or over one text."""

import re
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..annotation.options import RUN, takes_options
from ..process import keep_few_kernels

SOME_REJECTED = 3
MODEL_HELP = (
    "A spaCy pipeline, a Hugging Face token classifier, a list of names, a .toml file that describes "
    "the labels to a language model or GLiNER, or several joined by +."
)
_INPUT_HELP = "Text, JSONL, CSV, TSV or Parquet: a file, a folder, or - for stdin."
_OUTPUT_HELP = "A .jsonl, .parquet, .spacy, .csv, .html or .json (Label Studio) file, or - for stdout."
_ADDRESS = re.compile(r"auto|(\w+://)?[^/\\]+:\d+")


@takes_options()
def annotate(
    model: Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)],
    source: Annotated[str | None, Argument(metavar="INPUT", help=_INPUT_HELP)] = None,
    output: Annotated[str | None, Argument(metavar="OUTPUT", help=_OUTPUT_HELP)] = None,
    address: Annotated[
        str | None, Argument(metavar="[ADDRESS]", help="With --ray: HOST:PORT or auto.")
    ] = None,
    text: Annotated[
        str | None, Option(help="Show the entities of this text, in place of INPUT and OUTPUT.")
    ] = None,
    ray: Annotated[
        bool, Option("--ray", help="Run on Ray: the cluster at ADDRESS, or a local one.", rich_help_panel=RUN)
    ] = False,
    **options: Any,
) -> None:
    """Find the entities in a collection of texts. Exits with 3 if some records were rejected.

    Example: ner-grammar annotate out/model-best letters.csv letters.jsonl --text-field body
    """
    from ..annotation import api
    from ..annotation.display import in_colour

    keep_few_kernels()
    if text is not None:
        if source is not None:
            raise typer.BadParameter(
                "--text takes the place of INPUT and OUTPUT. For a column, use --text-field."
            )
        annotations = api.annotate(model, [text], ray=ray, **options)
        assert isinstance(annotations, list)
        typer.echo(in_colour(*annotations[0]))
        return
    if source is None or output is None:
        raise typer.BadParameter('give INPUT and OUTPUT (- for standard output), or --text "Some text."')
    # Typer has no options with an optional value, so the address arrives among the arguments.
    if address is not None:
        if not ray:
            raise typer.BadParameter(
                f"unexpected argument {address!r}. To read many files, name their folder."
            )
        arguments = [model, source, output, address]
        place = max((i for i, value in enumerate(arguments) if _ADDRESS.fullmatch(value)), default=3)
        address = arguments.pop(place)
        model, source, output = arguments
    summary = api.annotate(model, source, output, ray=address or ray, **options)
    assert isinstance(summary, api.Summary)
    typer.echo(summary, err=output == api.STANDARD_STREAM)
    if summary.counts.rejects:
        raise typer.Exit(SOME_REJECTED)
