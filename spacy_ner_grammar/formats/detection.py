"""Finding the files to read and the format of each."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from ..errors import InputError
from .brat import parse_brat, twin
from .cleaning import clean
from .columns import parse_columns
from .conll_u import parse_conllu
from .document import Document
from .folders import choose_files
from .genia import looks_like_genia, parse_genia
from .iob_lines import looks_like_iob_lines, parse_iob_lines
from .json_files import parse_json
from .offsets import UNITS
from .ontonotes import looks_like_ontonotes, parse_ontonotes
from .report import Report
from .source import Options, Source, plain_name
from .tables import looks_like_table, parse_table
from .weibo import looks_like_weibo, parse_weibo

_PARSERS: dict[str, Callable[[Source], Iterator[Document]]] = {
    "columns": parse_columns,
    "weibo": parse_weibo,
    "iob": parse_iob_lines,
    "conllu": parse_conllu,
    "ontonotes": parse_ontonotes,
    "brat": parse_brat,
    "json": parse_json,
    "csv": parse_table,
    "genia-xml": parse_genia,
}
FORMATS = (*_PARSERS, "spacy")
_JSON = re.compile(r'\s*(\{\s*"[^"\n]+"\s*:|\[\s*(\{\s*"|\[\s*"|"[^\n]*"\s*,\s*\{|\]\s*$))')
_CONLLU_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}")


def _detect(source: Source) -> str:
    name = source.name
    if name.endswith(".spacy") or source.data[:2] == b"\x78\x9c":
        return "spacy"
    if name.endswith(".ann"):
        return "brat"
    if looks_like_genia(source.data):
        return "genia-xml"
    if name.endswith((".json", ".jsonl", ".jsonlines", ".ndjson")) or _JSON.match(source.text):
        return "json"
    lines = list(islice((line for line in source.lines if line.strip() and line[:2] != "# "), 200))
    if looks_like_ontonotes(lines):
        return "ontonotes"
    if 2 * sum(bool(_CONLLU_ROW.match(line)) for line in lines) > len(lines):
        return "conllu"
    if name.endswith(".conllu") and any(len(line.split()) >= 8 for line in lines):
        return "conllu"
    if looks_like_iob_lines(lines):
        return "iob"
    if looks_like_table(source.lines):
        return "csv"
    return "weibo" if looks_like_weibo(lines) else "columns"


def open_sources(path: Path, options: Options, report: Report) -> Iterator[tuple[str, Source]]:
    """Each file at or under `path`, with the name of its format."""
    for option, value, allowed in (("format", options.format, FORMATS), ("offsets", options.offsets, UNITS)):
        if value is not None and value not in allowed:
            raise InputError(f"--{option} must be one of {', '.join(allowed)}, not {value!r}")
    if not path.exists():
        raise InputError("no such file or folder", path)
    if plain_name(path).endswith(".txt") and options.format in (None, "brat"):
        path = twin(path, ".ann") or path
    files, others = choose_files(path) if path.is_dir() else ([path], [])
    for other in others:
        Source(path, options, report).leave_out("a file", detail=str(other.relative_to(path)))
    for file in files:
        source = Source(file, options, report)
        name = options.format or _detect(source)
        report.formats[name] += 1
        yield name, source


def parse(name: str, source: Source) -> Iterator[Document]:
    for document in _PARSERS[name](source):
        if document.text.strip() or document.mentions:
            yield clean(document, source)
        else:
            source.leave_out("a document with no text", document.line)
