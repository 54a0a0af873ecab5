"""Readers of annotation files. The parsers do not import spaCy; only the step that builds Docs does."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import replacing
from .detection import open_sources, parse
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
) -> tuple[list[Doc], Report]:
    """Read a file or folder as gold Docs. The options are those of `ner-grammar convert`."""
    from .docbin import read_docbin
    from .docs import annotated_docs, count_doc, make_doc
    from .splitting import split_sentences

    report = Report(strict=strict)
    options = Options(format=format, spaced=nlp.lang not in ("zh", "ja"), offsets=offsets)
    docs: list[Doc] = []
    for name, source in open_sources(Path(path), options, report):
        if name == "spacy":
            found = read_docbin(source, nlp.vocab, spans_key)
        else:
            found = [make_doc(document, nlp, source) for document in parse(name, source)]
        if sentences:
            found = [part for doc in found for part in split_sentences(doc, source)]
        docs += annotated_docs(found, source)
    if not docs:
        reason = f" ({report.repairs[0].message})" if report.repairs else ""
        raise InputError(f"holds no annotated documents{reason}", path)
    for doc in docs:
        count_doc(doc, report)
    return docs, report


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    """Write a DocBin, so that an interrupted run leaves no partial file."""
    from spacy.tokens import DocBin

    with replacing(Path(path)) as temporary:
        DocBin(docs=docs, store_user_data=True).to_disk(temporary)
