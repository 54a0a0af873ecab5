"""`ner-grammar convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..files import check_outputs
from ..formats import check_docs_output, read_docs, write_docs
from ..formats.collection import allow_long_cells
from ..formats.detection import FORMATS
from ..formats.labels import LABELS_HELP

_UNCLEAR = "Where a file is ambiguous"


def convert(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT", help="Annotation files, folders or archives, the latest last."),
    ],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A .spacy, .jsonl or .json file.")],
    lang: Annotated[str, typer.Option(help="The text's language code, such as en or zh. xx suits any.")],
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(sorted(FORMATS))}. Default: detect.", rich_help_panel=_UNCLEAR),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a file that needs a repair.")] = False,
    sentences: Annotated[bool, typer.Option("--sentences", help="Write one Doc a marked sentence.")] = False,
    spans_key: Annotated[
        str | None,
        typer.Option(
            help="The span group, key, layer, question or job that holds the gold.", rich_help_panel=_UNCLEAR
        ),
    ] = None,
    offsets: Annotated[
        str | None,
        typer.Option(
            help="What character offsets count: codepoints or utf16. Default: detect.",
            rich_help_panel=_UNCLEAR,
        ),
    ] = None,
    labels: Annotated[str | None, typer.Option(help=LABELS_HELP)] = None,
    text_field: Annotated[
        str | None, typer.Option(help="The key or column that holds the text.", rich_help_panel=_UNCLEAR)
    ] = None,
    tag_names: Annotated[
        str | None,
        typer.Option(
            help="The names of tags that are numbers, from 0, as in O,B-PER,I-PER.", rich_help_panel=_UNCLEAR
        ),
    ] = None,
    tool: Annotated[
        str | None, typer.Option(help="Write tasks for label-studio (.json), or prodigy or doccano (.jsonl).")
    ] = None,
) -> None:
    """Convert annotation files to spaCy's DocBin, JSONL or a tool's tasks, and report what they hold.

    Example: ner-grammar convert labels.conll train.spacy --lang en
    """
    check_docs_output(output, tool)
    check_outputs([output], inputs)
    for path in inputs:
        if not path.exists():
            raise InputError("no such file or folder", path)

    import spacy

    try:
        nlp = spacy.blank(lang.lower())
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot set up the language {lang!r} (xx suits any language): {error}") from None
    allow_long_cells()
    docs, report = read_docs(
        inputs,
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
    write_docs(docs, output, tool=tool)
    if report.discontinuous and tool in ("prodigy", "doccano"):
        typer.echo(f"{tool} has no discontinuous entities, so each fragment is written as an entity.")
    # A console or a pipe may lack the characters of a label or a quotation.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(f"{report}\nWrote {output}".encode(encoding, "backslashreplace").decode(encoding))
