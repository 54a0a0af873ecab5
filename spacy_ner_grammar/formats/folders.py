"""Choosing the annotation files in a folder tree."""

import re
from pathlib import Path

from .source import plain_name

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|makefile|thumbs\.db|desktop\.ini|~\$).*"
    r"|.*(\.(md|rst|pdf|docx?|html?|css|dtd|py|sh|ipynb|conf|cfg|ya?ml|toml|log|bak|png|jpe?g)|~)"
)


def choose_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files to read and the files to report as left out. Hidden files are in neither."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    # OntoNotes keeps skeletons and automatic parses beside its gold files, and brat keeps texts.
    for ending in ("gold_conll", "auto_conll", ".ann"):
        if chosen := [path for path in files if plain_name(path).endswith(ending)]:
            used = {path.parent / plain_name(path).removesuffix(".ann") for path in chosen}
            return chosen, [
                p
                for p in files
                if p.parent / plain_name(p).removesuffix(".ann").removesuffix(".txt") not in used
            ]
    chosen = [path for path in files if not _NOT_DATA.fullmatch(plain_name(path))]
    # A DocBin among other files is most likely their conversion, and would double every document.
    chosen = [path for path in chosen if path.suffix != ".spacy"] or chosen
    return chosen, sorted(set(files) - set(chosen))
