"""The table of formats, and finding the format of a file."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .document import Document
from .records.arrow import looks_like_arrow, parse_arrow
from .records.documents import looks_like_json, parse_json
from .records.table_layout import looks_like_table
from .records.tables import parse_table
from .source import Source
from .standoff.bioc import looks_like_bioc, parse_bioc
from .standoff.brat import parse_brat
from .standoff.genia import looks_like_genia, parse_genia
from .standoff.pubtator import looks_like_pubtator, parse_pubtator
from .standoff.webanno import looks_like_webanno, parse_webanno
from .tagged.columns import parse_columns
from .tagged.conll_u import looks_like_conllu, parse_conllu
from .tagged.iob_lines import looks_like_iob_lines, parse_iob_lines
from .tagged.ontonotes import looks_like_ontonotes, parse_ontonotes
from .tagged.weibo import looks_like_weibo, parse_weibo


class Format(NamedTuple):
    """A DocBin holds Docs already, so it alone has no `parse`."""

    recognises: Callable[[Source], bool]
    parse: Callable[[Source], Iterator[Document]] | None


def _looks_like_docbin(source: Source) -> bool:
    return source.name.endswith(".spacy") or source.data[:2] == b"\x78\x9c"


# The first that recognises a file reads it, so the binary formats lead and the loosest come last.
FORMATS = {
    "spacy": Format(_looks_like_docbin, None),
    "parquet": Format(looks_like_arrow, parse_arrow),
    "brat": Format(lambda source: source.name.endswith(".ann"), parse_brat),
    "bioc": Format(looks_like_bioc, parse_bioc),
    "genia-xml": Format(looks_like_genia, parse_genia),
    "json": Format(looks_like_json, parse_json),
    "webanno": Format(looks_like_webanno, parse_webanno),
    "pubtator": Format(looks_like_pubtator, parse_pubtator),
    "ontonotes": Format(looks_like_ontonotes, parse_ontonotes),
    "conllu": Format(looks_like_conllu, parse_conllu),
    "iob": Format(looks_like_iob_lines, parse_iob_lines),
    "csv": Format(looks_like_table, parse_table),
    "weibo": Format(looks_like_weibo, parse_weibo),
    "columns": Format(lambda source: True, parse_columns),
}


def format_of(source: Source) -> str:
    """The name of the format that the user gave, or else of the one that the file looks like."""
    return source.options.format or next(name for name in FORMATS if FORMATS[name].recognises(source))
