"""`ner-grammar annotate`: run a pipeline over a collection."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..annotation.options import BATCH_SIZE
from ..formats.labels import LABELS_HELP
from ..formats.texts.kinds import InputFormat
from ..process import keep_few_kernels

SOME_REJECTED = 3
MODEL_HELP = "A spaCy pipeline, a Hugging Face token classifier, a list of names, or several joined by +."
_ADDRESS = re.compile(r"auto|(\w+://)?[^/\\]+:\d+")


def annotate(
    model: Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)],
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
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None,
    candidates: Annotated[
        bool, Option("--candidates", help="Write every possible span with its probability, for a student.")
    ] = False,
    lang: Annotated[str | None, Option(help="The tokenizer's language, if the model brings none.")] = None,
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
    gpu_id: Annotated[int, Option(help="The GPU to use, or -1 for the CPU.")] = -1,
    ray: Annotated[bool, Option("--ray", help="Run on Ray: the cluster at ADDRESS, or a local one.")] = False,
    resume: Annotated[bool, Option("--resume", help="Finish an interrupted job.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
) -> None:
    """Find the entities in a collection of texts. Exits with 3 if some records were rejected."""
    from ..annotation import api
    from ..annotation.summary import Summary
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
    summary = api.annotate(
        model,
        source,
        output,
        text_field=text_field,
        input_format=input_format,
        labels=labels,
        candidates=candidates,
        min_score=min_score,
        spans_key=spans_key,
        lang=lang,
        code=code,
        batch_size=batch_size,
        n_process=n_process,
        gpu_id=gpu_id,
        ray=address or ray,
        resume=resume,
        overwrite=overwrite,
    )
    assert isinstance(summary, Summary)
    typer.echo(summary)
    if summary.counts.rejects:
        raise typer.Exit(SOME_REJECTED)
