"""`ner-grammar evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from ..errors import InputError
from ..files import check_outputs
from ..formats.labels import LABELS_HELP, parse_labels
from .outputs import write_output

if TYPE_CHECKING:
    from ..evaluation.scores import Figures

# Bad input exits with 1, and a bad option with 2.
UNDER_THE_FLOOR = 3
_MORE, _MODEL = "Further figures", "Running the model"


def evaluate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A spaCy pipeline, or any model that annotate runs.")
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
        typer.Option(
            help="What the model gets: raw text, gold tokens, or gold grammar too.",
            rich_help_panel=_MODEL,
        ),
    ] = "text",
    documents: Annotated[
        bool,
        typer.Option(
            "--documents",
            help="Give the pipeline whole documents, not single sentences.",
            rich_help_panel=_MODEL,
        ),
    ] = False,
    labels: Annotated[str | None, typer.Option(help=LABELS_HELP)] = None,
    train: Annotated[
        Path | None,
        typer.Option(
            help="The training data, to score unseen names and a look-up baseline.", rich_help_panel=_MORE
        ),
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="A second pipeline, for a paired difference.", rich_help_panel=_MORE
        ),
    ] = None,
    robustness: Annotated[
        bool,
        typer.Option(
            "--robustness",
            help="Also score noisy copies: lower case, lists and so on.",
            rich_help_panel=_MORE,
        ),
    ] = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="F1", help="Exit with 3 if F1 is lower: 80, or ORG=55 for a label. Repeatable."),
    ] = None,
    spans_key: Annotated[
        str | None,
        typer.Option(
            help="The span group that holds the predictions, or ents for doc.ents. Default: detect.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    lang: Annotated[
        str | None,
        typer.Option(
            help="The language, if MODEL is no spaCy pipeline. Default: xx, for any.", rich_help_panel=_MODEL
        ),
    ] = None,
    gpu_id: Annotated[
        int, typer.Option(help="The GPU to run on, or -1 for the CPU.", rich_help_panel=_MODEL)
    ] = -1,
) -> None:
    """Score any model against gold entities.

    Example: ner-grammar evaluate out/model-best test.jsonl --html report.html
    """
    floors = [_parse_floor(text) for text in fail_under or []]
    # An ensemble is the names of its members, joined by "+".
    models = [model, compare, *model.split("+"), *(compare or "").split("+")]
    check_outputs([json_path, html_path], [data, train, *(Path(name) for name in models if name)])

    from ..evaluation import api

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
    if failures := _shortfalls(result.figures, floors):
        typer.echo(f"Failed: {' '.join(failures)}", err=True)
        raise typer.Exit(UNDER_THE_FLOOR)


class _Floor(NamedTuple):
    """The least F1 that `--fail-under` accepts, for a label, or with None for all entities."""

    label: str | None
    percent: float


def _parse_floor(text: str) -> _Floor:
    """Read `80` or `ORG=55`."""
    label, _, number = text.rpartition("=")
    try:
        percent = float(number.strip().removesuffix("%"))
    except ValueError:
        raise InputError(f"--fail-under is {text!r}, but must be an F1 such as 80, or ORG=55") from None
    # As a percentage, a fraction such as 0.8 would let every model pass.
    if not (percent == 0 or 1 < percent <= 100):
        raise InputError(
            f"--fail-under is {text!r}, but must be a percentage above 1 and up to 100, as in 80"
        )
    return _Floor(label.strip() or None, percent)


def _shortfalls(figures: "Figures", floors: list[_Floor]) -> list[str]:
    """A sentence for each floor that the scores do not reach."""
    found = []
    for label, percent in floors:
        score = figures["overall"] if label is None else figures["by_label"].get(label)
        if score is None:
            found.append(f"The label {label} has no F1: the labels are {', '.join(figures['by_label'])}.")
        elif round(100 * score["f1"], 9) < percent:
            subject = "F1" if label is None else f"F1 of {label}"
            found.append(f"{subject} is {100 * score['f1']:.2f}, under {percent:g}.")
    return found
