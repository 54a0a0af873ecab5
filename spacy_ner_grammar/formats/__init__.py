"""Every reader and writer, for gold and for raw text.

Reading has three steps. `streams` turns a file into bytes and text, and `records` turns those into records.
Raw text ends there, as a `collection`. For gold, one of the `readers` makes each `document`, and `docs` makes
its Doc. Only that last step imports spaCy.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import replacing
from .document import is_spaced
from .labels import Labels, parse_labels
from .outputs.base import Annotated, json_lines
from .outputs.tasks import choose_tool, write_tasks
from .source import Options, Report

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

__all__ = ["Report", "read_docs", "to_docs", "write_docs"]


def read_docs(
    path: str | Path | Iterable[str | Path],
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
    """Read a file or folder, or several, as gold Docs. The options are those of `ner-grammar convert`."""
    from .reading import read_gold

    if isinstance(tag_names, str):
        tag_names = tag_names.split(",")
    options = Options(
        format=format,
        spaced=is_spaced(nlp.lang),
        offsets=offsets,
        sentences=sentences,
        spans_key=spans_key,
        text_field=text_field.strip().lower() if text_field else None,
        tag_names=tuple(name.strip(" []'\"") for name in tag_names or ()),
        labels=parse_labels(labels),
    )
    report = Report(strict=strict)
    paths = [path] if isinstance(path, str | os.PathLike) else path
    return read_gold([Path(each) for each in paths], nlp, options, report), report


def to_docs(items: Iterable[object], nlp: Language, *, strict: bool = False) -> tuple[list[Doc], Report]:
    """Turn gold that is held in memory into Docs, in order. The report has only repairs and origins.

    items: Docs or Examples, which are used as they are; pairs like `(text, {"entities": [(0, 4, "PER")]})`;
        or dicts, or the rows of a data frame, in any layout that a JSON file may have.
    """
    from .reading import convert_gold

    report = Report(strict=strict)
    rows = items.to_dict("records") if hasattr(items, "columns") and hasattr(items, "to_dict") else items
    return convert_gold(rows, nlp, report), report


def check_docs_output(path: Path, tool: str | None = None) -> None:
    """Refuse a name or a tool that `write_docs` cannot write."""
    if path.suffix not in (".spacy", ".jsonl", ".json") or path.is_dir():
        raise InputError("the output must be a file whose name ends in .spacy, .jsonl or .json", path)
    if tool is not None:
        choose_tool(path, tool)


def write_docs(docs: Iterable[Doc], path: Path, *, tool: str | None = None) -> None:
    """Write gold Docs, whole or not at all, as a DocBin (.spacy), JSONL or Label Studio's tasks (.json).

    tool: "prodigy" or "doccano", to write a .jsonl file as that tool imports it.
    """
    from spacy.tokens import DocBin

    from .docs import as_annotated

    path = Path(path)
    check_docs_output(path, tool)
    rows = (as_annotated(doc, number) for number, doc in enumerate(docs, 1))
    if tool or path.suffix == ".json":
        write_tasks(list(rows), path, tool, "ner-grammar convert")
        return
    with replacing(path) as temporary:
        if path.suffix == ".spacy":
            DocBin(docs=docs, store_user_data=True).to_disk(temporary)
        else:
            temporary.write_bytes(json_lines(map(_gold_record, rows)))


def _gold_record(row: Annotated) -> dict[str, object]:
    starts = [token.idx for token in row.doc if token.is_sent_start]
    sentences = {"sents": [{"start": start} for start in starts]} if len(starts) > 1 else {}
    return {**row.record.fields, "spans": row.spans, **sentences}
