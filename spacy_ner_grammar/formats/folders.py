"""Choosing the annotation files in a folder tree or a zip archive."""

import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .source import Source, plain_name
from .standoff.brat import twin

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
    r"(.*/)?(annotation|curation)/[^/]+\.\w+/(?!initial_cas)[^/]+\.tsv",
)
_SPLIT = re.compile(r"(?<![a-z])(train|dev|valid|validation|test)(?![a-z])")


def _choose_files(folder: Path) -> tuple[list[str], list[str]]:
    """The relative names of the files to read, and of those to report. Hidden files are in neither."""
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    names = [p.as_posix() for p in paths if not any(part.startswith((".", "__MACOSX")) for part in p.parts)]
    plain = {name: name.lower().removesuffix(".gz") for name in names}
    for pattern in _GOLD_FILES:
        if chosen := [name for name in names if re.fullmatch(pattern, plain[name])]:
            break
    else:
        chosen = [name for name in names if not _NOT_DATA.fullmatch(plain_name(Path(name)))]
        # A DocBin among other files is most likely their conversion, and would double every document.
        chosen = [name for name in chosen if not name.endswith(".spacy")] or chosen
    used = {plain[name] for name in chosen}
    used |= {name.removesuffix(".ann") + ".txt" for name in used if name.endswith(".ann")}
    return chosen, [name for name in names if plain[name] not in used]


def _in_folder(folder: Source) -> Iterator[Source]:
    chosen, others = _choose_files(folder.file)
    for name in others:
        folder.leave_out("a file", detail=name)
    splits = sorted({split for name in chosen for split in _SPLIT.findall(name.lower())})
    if len(splits) > 1:
        folder.warn("read several splits as one corpus", detail=", ".join(splits))
    for name in chosen:
        yield replace(folder, path=folder.path / name, unpacked=folder.file / name)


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
                yield from _in_folder(replace(source, unpacked=Path(folder)))
        else:
            yield source
