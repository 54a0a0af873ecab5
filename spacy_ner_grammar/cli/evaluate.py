"""`ner-grammar evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..formats.labels import LABELS_HELP, parse_labels
from .outputs import check_outputs, write_output

# Bad input exits with 1, and a bad option with 2.
UNDER_THE_FLOOR = 3


def evaluate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A spaCy pipeline, Hugging Face model or file of names.")
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Gold data: anything that convert reads.")],
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write the figures as JSON.")
    ] = None,
    html_path: Annotated[
        Path | None, typer.Option("--html", dir_okay=False, help="Write a page of the figures and errors.")
    ] = None,
    given: Annotated[
        Literal["text", "tokens", "grammar"],
        typer.Option(help="What the pipeline gets: raw text, gold tokens, or those with gold grammar."),
    ] = "text",
    documents: Annotated[
        bool, typer.Option("--documents", help="Give the pipeline whole documents, not single sentences.")
    ] = False,
    labels: Annotated[str | None, typer.Option(help=LABELS_HELP)] = None,
    train: Annotated[
        Path | None, typer.Option(help="The training data, to score unseen names and a look-up baseline.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A second pipeline, for a paired difference.")
    ] = None,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also score untidy copies: lower case, lists and so on.")
    ] = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="F1", help="Exit with 3 if F1 is lower: 80, or ORG=55 for a label. Repeatable."),
    ] = None,
    spans_key: Annotated[
        str | None,
        typer.Option(
            help="The span group that holds the predictions, or ents for doc.ents. Default: detect."
        ),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(help="The language, if MODEL is no spaCy pipeline. Default: xx, for any.")
    ] = None,
    gpu_id: Annotated[int, typer.Option(help="The GPU to run on, or -1 for the CPU.")] = -1,
) -> None:
    """Score any entity recogniser against gold entities."""
    check_outputs([json_path, html_path], [data, train, Path(model), Path(compare or model)])

    from ..evaluation import api
    from ..evaluation.gate import parse_floor, shortfalls

    floors = [parse_floor(text) for text in fail_under or []]
    result = api.evaluate(
        model,
        data,
        given=given,
        documents=documents,
        labels=parse_labels(labels),
        train=train,
        compare=compare,
        robustness=robustness,
        spans_key=spans_key,
        lang=lang,
        gpu_id=gpu_id,
    )
    typer.echo(str(result))
    if json_path is not None:
        write_output(json_path, json.dumps(result.figures, indent=2, ensure_ascii=False) + "\n")
    if html_path is not None:
        write_output(html_path, result.to_html())
    if failures := shortfalls(result.figures, floors):
        typer.echo(f"Failed: {' '.join(failures)}", err=True)
        raise typer.Exit(UNDER_THE_FLOOR)
