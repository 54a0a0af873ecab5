"""The files of figures and the pages that `evaluate` and `audit` write."""

from pathlib import Path

import typer

from ..files import replacing


def write_output(path: Path, text: str) -> None:
    """Write the whole file or none of it, and say so."""
    with replacing(path) as temporary:
        # A file name that is not UTF-8 holds lone surrogates.
        temporary.write_text(text, encoding="utf-8", errors="replace")
    typer.echo(f"Wrote {path}")
