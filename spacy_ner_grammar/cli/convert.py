"""`ner-grammar convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..formats.labels import LABELS_HELP


def convert(
    input_path: Annotated[
        Path, typer.Argument(metavar="INPUT", help="An annotation file, a .gz or a folder.")
    ],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="The .spacy file to write.")],
    lang: Annotated[str, typer.Option(help="The text's language code, such as en, nb or zh.")],
    format: Annotated[
        str | None,
        typer.Option(
            help="columns, weibo, iob, conllu, ontonotes, brat, json, csv, genia-xml or spacy. "
            "Default: detect."
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a file that needs a repair.")] = False,
    sentences: Annotated[bool, typer.Option("--sentences", help="Write one Doc a marked sentence.")] = False,
    spans_key: Annotated[str | None, typer.Option(help="The span group that holds a DocBin's gold.")] = None,
    offsets: Annotated[
        str | None, typer.Option(help="What character offsets count: codepoints or utf16. Default: detect.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help=LABELS_HELP)] = None,
) -> None:
    """Convert annotation files to spaCy's DocBin, and report what they hold."""
    if output.suffix != ".spacy" or output.is_dir():
        raise InputError("the output must be a file whose name ends in .spacy", output)
    if output.resolve() == input_path.resolve():
        raise InputError("the output would overwrite the input", output)

    import spacy

    from ..formats import read_docs, write_docs

    try:
        nlp = spacy.blank(lang.lower())
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot set up the language {lang!r} (xx suits any language): {error}") from None
    docs, report = read_docs(
        input_path,
        nlp,
        format=format,
        strict=strict,
        sentences=sentences,
        spans_key=spans_key,
        offsets=offsets,
        labels=labels,
    )
    write_docs(docs, output)
    # A console or a pipe may lack the characters of a label or a quotation.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(f"{report}\nWrote {output}".encode(encoding, "backslashreplace").decode(encoding))
