"""`ner-grammar evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import InputError
from ..files import replacing


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A spaCy pipeline: a folder or a name.")],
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
    train: Annotated[
        Path | None, typer.Option(help="The training data, to score seen and unseen names apart.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A second pipeline, for a paired difference.")
    ] = None,
    spans_key: Annotated[
        str | None,
        typer.Option(
            help="The span group that holds the predictions, or ents for doc.ents. Default: detect."
        ),
    ] = None,
) -> None:
    """Score any spaCy pipeline against gold entities."""
    _check_outputs([json_path, html_path], [data, train])

    from ..evaluation import format_figures
    from ..evaluation.figures import run_evaluation
    from ..formats import read_docs
    from ..pipeline.loading import load_pipeline

    nlp = load_pipeline(model)
    docs, report = read_docs(data, nlp, sentences=not documents)
    evaluation = run_evaluation(
        nlp,
        docs,
        given=given,
        documents=documents,
        spans_key=spans_key,
        train_docs=None if train is None else read_docs(train, nlp)[0],
        compare=None if compare is None else load_pipeline(compare),
    )
    figures = evaluation.figures
    if report.repairs:
        figures["warnings"].append(
            f"Repairs and losses in reading the gold: {len(report.repairs):,}, which `ner-grammar convert "
            f"--sentences` lists. The first: {report.repairs[0]}"
        )
    typer.echo(format_figures(figures))
    if json_path is not None:
        _write(json_path, json.dumps(figures, indent=2, ensure_ascii=False) + "\n")
    if html_path is not None:
        from ..evaluation.report.page import render_report

        _write(html_path, render_report(evaluation, model=model, data=str(data), other=compare))


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError("this output would overwrite an input or the other output", path)
        taken.add(path.resolve())


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        # A file name that is not UTF-8 holds lone surrogates.
        temporary.write_text(text, encoding="utf-8", errors="replace")
    typer.echo(f"Wrote {path}")
