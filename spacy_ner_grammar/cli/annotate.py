"""`ner-grammar annotate`: run a pipeline over a collection."""

import re
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..annotation.options import BATCH_SIZE, AnnotationOptions
from ..formats.texts.kinds import InputFormat
from ..process import keep_few_kernels

SOME_REJECTED = 3
_ADDRESS = re.compile(r"auto|(\w+://)?[^/\\]+:\d+")


def annotate(
    model: Annotated[str, Argument(metavar="MODEL", help="Any spaCy pipeline: its folder or name.")],
    source: Annotated[
        str,
        Argument(metavar="INPUT", help="Text, JSONL, CSV, TSV or Parquet: a file, a folder, or - for stdin."),
    ],
    output: Annotated[
        str, Argument(metavar="OUTPUT", help="A .jsonl, .parquet, .spacy, .csv or .json (Label Studio) file.")
    ],
    address: Annotated[
        str | None, Argument(metavar="[ADDRESS]", help="With --ray: HOST:PORT or auto.")
    ] = None,
    text_field: Annotated[str, Option(help="The field or column that holds the text.")] = "text",
    input_format: Annotated[
        InputFormat | None,
        Option(help="Where the extension does not say. text: one document a file; lines: one a line."),
    ] = None,
    min_score: Annotated[float, Option(min=0, max=1, help="Leave out entities that score lower.")] = 0.0,
    spans_key: Annotated[
        str | None,
        Option(help="The span group that holds the entities, or ents for doc.ents. Default: detect."),
    ] = None,
    code: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A Python file that registers components.")
    ] = None,
    batch_size: Annotated[int, Option(min=1, help="Documents in a batch.")] = BATCH_SIZE,
    n_process: Annotated[
        int | None, Option(min=1, help="Worker processes. By default 1, or on Ray one for each CPU.")
    ] = None,
    ray: Annotated[bool, Option("--ray", help="Run on Ray: the cluster at ADDRESS, or a local one.")] = False,
    resume: Annotated[bool, Option("--resume", help="Finish an interrupted job.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
) -> None:
    """Find the entities in a collection of texts. Exits with 3 if some records were rejected."""
    from ..annotation.job import AnnotationJob, run_job
    from ..annotation.summary import describe
    from ..formats.texts.files import allow_long_cells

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
    allow_long_cells()
    keep_few_kernels()
    started = time.perf_counter()
    job = AnnotationJob(
        model,
        Path(source),
        Path(output),
        AnnotationOptions(text_field, input_format, spans_key, min_score, batch_size),
        code=code,
        n_process=n_process,
        ray=ray,
        address=address,
        resume=resume,
        overwrite=overwrite,
    )
    summary = run_job(job)
    typer.echo(describe(summary, job.output, time.perf_counter() - started))
    if summary.counts.rejects:
        raise typer.Exit(SOME_REJECTED)
