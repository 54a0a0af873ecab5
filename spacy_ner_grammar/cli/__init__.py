"""The `ner-grammar` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ..errors import InputError
from ..formats.collection import allow_long_cells
from ..process import find_codecs_once, keep_bars_out_of_logs
from .annotate import annotate
from .audit import audit
from .cascade import cascade
from .convert import convert
from .distill import distill
from .evaluate import evaluate
from .export import export
from .select import select
from .train import train

app = typer.Typer(
    help="Train a model of named entities, score it, run it and ship it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(version("spacy-ner-grammar"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


for _command in train, evaluate, annotate, export, distill, cascade, select, audit, convert:
    # The options that these do not know are overrides of the config.
    _is_open = _command in (train, distill, audit)
    app.command(context_settings={"allow_extra_args": _is_open, "ignore_unknown_options": _is_open})(_command)


def main(app: typer.Typer = app) -> None:
    """Run a command, and show what the user has to fix as a plain message."""
    keep_bars_out_of_logs()
    find_codecs_once()
    allow_long_cells()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
