"""Which files of a folder or an archive hold gold, and in which format."""

import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .document import Document
from .readers.bioc import looks_like_bioc, parse_bioc
from .readers.columns import (
    looks_like_iob_lines,
    looks_like_ontonotes,
    looks_like_weibo,
    parse_columns,
    parse_iob_lines,
    parse_ontonotes,
    parse_weibo,
)
from .readers.conll_u import looks_like_conllu, parse_conllu
from .readers.genia import looks_like_genia, parse_genia
from .readers.standoff import looks_like_pubtator, parse_brat, parse_pubtator, twin
from .readers.structured import looks_like_arrow, looks_like_json, parse_arrow, parse_json
from .readers.tables import comprehend_texts, looks_like_table, parse_table
from .readers.webanno import looks_like_webanno, parse_webanno
from .source import ArchiveSize, Source
from .streams import plain_name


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


MAX_MEMBERS = 100_000
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|makefile|thumbs\.db|desktop\.ini|~\$).*"
    r"|.*(\.(md|rst|pdf|docx?|html?|css|dtd|key|py|sh|ipynb|conf|cfg|ya?ml|toml|log|bak|png|jpe?g)|~)"
    r"|dataset_(infos?|dict)\.json"
)
# Where a folder has files that match one of these, they are its gold. OntoNotes keeps skeletons and automatic
# parses beside them, brat its texts, Hugging Face its caches, and INCEpTION the documents as imported.
_GOLD_FILES = (
    r".*gold_conll",
    r".*auto_conll",
    r".*\.ann",
    r"(.*/)?(data-\d+-of-\d+|dataset)\.arrow",
    r"(.*/)?(annotation|curation)/[^/]+\.\w+/(?!initial_cas)[^/]+\.(tsv|xml)",
)
_SPLIT = re.compile(r"(?<![a-z])(train|dev|valid|validation|test)(?![a-z])")


def _choose_files(folder: Path) -> tuple[list[str], list[str]]:
    """The relative names of the files to read, and of those to report. Hidden files are in neither."""
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    names = [p.as_posix() for p in paths if not any(part.startswith((".", "__MACOSX")) for part in p.parts)]
    plain = {name: plain_name(name) for name in names}
    for pattern in _GOLD_FILES:
        if chosen := [name for name in names if re.fullmatch(pattern, plain[name])]:
            break
    else:
        chosen = [name for name in names if not _NOT_DATA.fullmatch(plain_name(Path(name).name))]
        # A DocBin among other files is most likely their conversion, and would double every document.
        chosen = [name for name in chosen if not name.endswith(".spacy")] or chosen
    used = {plain[name] for name in chosen}
    used |= {name.removesuffix(".ann") + ".txt" for name in used if name.endswith(".ann")}
    return chosen, [name for name in names if plain[name] not in used]


def _in_folder(folder: Source) -> Iterator[Source]:
    def member(name: str) -> Source:
        return replace(folder, path=folder.path / name, unpacked=folder.file / name)

    chosen, others = _choose_files(folder.file)
    if tables := {name: texts for name in chosen if (texts := comprehend_texts(member(name)))}:
        used = set().union(*tables.values())
        others = [name for name in chosen + others if name not in tables and Path(name).name not in used]
        chosen = list(tables)
    for name in others:
        folder.leave_out("a file", detail=name)
    splits = sorted({split for name in chosen for split in _SPLIT.findall(name.lower())})
    if len(splits) > 1:
        folder.warn("read several splits as one corpus", detail=", ".join(splits))
    return map(member, chosen)


def _unpack(source: Source, folder: str) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise source.error("this is a spreadsheet or another office file: save it as CSV in UTF-8")
            if len(archive.namelist()) > MAX_MEMBERS:
                raise source.error(f"the archive has more than the limit of {MAX_MEMBERS:,} files")
            source.check_size(sum(member.file_size for member in archive.infolist()))
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise source.error(f"the zip archive or spreadsheet is damaged or encrypted ({error})") from None


def open_sources(given: Source) -> Iterator[Source]:
    """Each file in what the user gave. A file from an archive lasts only until the next is asked for."""
    if not given.file.exists():
        raise given.error("no such file or folder")
    if given.name.endswith(".txt") and given.options.format in (None, "brat"):
        given = replace(given, path=twin(given.path, ".ann") or given.path)
    for source in _in_folder(given) if given.file.is_dir() else [given]:
        if source.is_zip:
            with tempfile.TemporaryDirectory(prefix="ner-grammar-") as folder:
                _unpack(source, folder)
                yield from _in_folder(replace(source, unpacked=Path(folder), archive=ArchiveSize()))
        else:
            yield source
