"""The files of figures and the pages that `evaluate` and `audit` write."""

from pathlib import Path

import typer

from ..errors import InputError
from ..files import replacing


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuse, before any work is done, an output that would replace an input or another output."""
    taken = {path.resolve() for path in inputs if path is not None}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError("this output would overwrite an input or the other output", path)
        taken.add(path.resolve())


def write_output(path: Path, text: str) -> None:
    """Write the whole file or none of it, and say so."""
    with replacing(path) as temporary:
        # A file name that is not UTF-8 holds lone surrogates.
        temporary.write_text(text, encoding="utf-8", errors="replace")
    typer.echo(f"Wrote {path}")
