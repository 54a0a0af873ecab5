"""`ner-grammar convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..formats.detection import FORMATS
from ..formats.labels import LABELS_HELP


def convert(
    input_path: Annotated[
        Path, typer.Argument(metavar="INPUT", help="An annotation file, a .gz, a .zip or a folder.")
    ],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="The .spacy file to write.")],
    lang: Annotated[str, typer.Option(help="The text's language code, such as en, nb or zh.")],
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(sorted(FORMATS))}. Default: detect."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a file that needs a repair.")] = False,
    sentences: Annotated[bool, typer.Option("--sentences", help="Write one Doc a marked sentence.")] = False,
    spans_key: Annotated[
        str | None, typer.Option(help="The span group, key or layer that holds the gold.")
    ] = None,
    offsets: Annotated[
        str | None, typer.Option(help="What character offsets count: codepoints or utf16. Default: detect.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help=LABELS_HELP)] = None,
    text_field: Annotated[str | None, typer.Option(help="The key or column that holds the text.")] = None,
    tag_names: Annotated[
        str | None, typer.Option(help="The names of tags that are numbers, from 0, as in O,B-PER,I-PER.")
    ] = None,
) -> None:
    """Convert annotation files to spaCy's DocBin, and report what they hold."""
    if output.suffix != ".spacy" or output.is_dir():
        raise InputError("the output must be a file whose name ends in .spacy", output)
    if output.resolve() == input_path.resolve():
        raise InputError("the output would overwrite the input", output)

    import spacy

    from ..formats import read_docs, write_docs
    from ..formats.texts.files import allow_long_cells

    try:
        nlp = spacy.blank(lang.lower())
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot set up the language {lang!r} (xx suits any language): {error}") from None
    allow_long_cells()
    docs, report = read_docs(
        input_path,
        nlp,
        format=format,
        strict=strict,
        sentences=sentences,
        spans_key=spans_key,
        offsets=offsets,
        labels=labels,
        text_field=text_field,
        tag_names=tag_names,
    )
    write_docs(docs, output)
    # A console or a pipe may lack the characters of a label or a quotation.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(f"{report}\nWrote {output}".encode(encoding, "backslashreplace").decode(encoding))
