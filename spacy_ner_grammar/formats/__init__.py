"""Readers of annotation files. The parsers do not import spaCy; only the step that builds Docs does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import replacing
from .labels import Labels, parse_labels
from .report import Report
from .source import Options

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

__all__ = ["Report", "read_docs", "write_docs"]


def read_docs(
    path: Path,
    nlp: Language,
    *,
    format: str | None = None,
    strict: bool = False,
    sentences: bool = False,
    spans_key: str | None = None,
    offsets: str | None = None,
    labels: Labels = None,
    text_field: str | None = None,
    tag_names: str | Sequence[str] | None = None,
) -> tuple[list[Doc], Report]:
    """Read a file or folder as gold Docs. The options are those of `ner-grammar convert`."""
    from .reading import read_gold

    if isinstance(tag_names, str):
        tag_names = tag_names.split(",")
    options = Options(
        format=format,
        spaced=nlp.lang not in ("zh", "ja"),
        offsets=offsets,
        sentences=sentences,
        spans_key=spans_key,
        text_field=text_field.strip().lower() if text_field else None,
        tag_names=tuple(name.strip(" []'\"") for name in tag_names or ()),
        labels=parse_labels(labels),
    )
    report = Report(strict=strict)
    return read_gold(Path(path), nlp, options, report), report


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    """Write a DocBin, so that an interrupted run leaves no partial file."""
    from spacy.tokens import DocBin

    if Path(path).suffix != ".spacy":
        raise InputError("write_docs writes spaCy's binary DocBin, so the name must end in .spacy", path)
    with replacing(Path(path)) as temporary:
        DocBin(docs=docs, store_user_data=True).to_disk(temporary)
