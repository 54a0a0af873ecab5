"""From a corpus's own files to one DocBin of documents for each split."""

import json
import re
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from ..files import locked_folder, replacing
from ..formats import read_docs, write_docs
from .catalogue import CORPORA, SPLITS
from .downloads import checksum, get_part


def _licensed_files(name: str, source: Path | None) -> list[Path]:
    if source is None or not source.is_dir():
        raise InputError(f"{CORPORA[name].title} is licensed: name your copy's folder with --vars.source")
    paths = []
    for split in SPLITS:
        found = sorted(
            path for path in source.iterdir() if split in path.name.lower() and path.name[0] != "."
        )
        if len(found) != 1:
            names = ", ".join(path.name for path in found) or "none"
            raise InputError(f"needs one file or folder with {split!r} in its name, and has {names}", source)
        # The CoNLL-2012 release keeps three languages in each split.
        chinese = found[0] / "data" / "chinese"
        paths.append(chinese if chinese.is_dir() else found[0])
    return paths


def _read(path: Path, nlp: Language, types: tuple[str, ...] = ()) -> list[Doc]:
    docs, report = read_docs(path, nlp)
    if types:
        type_of = {label: re.split(r"[:.]", label)[0].upper() for label in report.labels}
        kept = {label: name for label, name in type_of.items() if name in types}
        if not kept:
            raise InputError(f"has none of the types {', '.join(types)}, only {sorted(report.labels)}", path)
        docs, report = read_docs(path, nlp, labels=kept)
    print(f"{path}\n{report}\n")
    return docs


def _split_archive(paths: list[Path], nlp: Language) -> list[list[Doc]]:
    """GENIA's XML has no split, so each abstract goes where the JSON lines have it."""
    *files, archive = paths
    split_of = {
        doc.user_data["id"]: index for index, file in enumerate(files) for doc in read_docs(file, nlp)[0]
    }
    docs = _read(archive, nlp)
    return [[doc for doc in docs if split_of.get(doc.user_data["id"]) == i] for i in range(len(files))]


def prepare_corpus(name: str, source: Path | None, assets: Path, output: Path) -> None:
    """Get, check and convert a corpus into `output`, unless these same files are already converted."""
    corpus = CORPORA[name]
    if source and corpus.parts:
        raise InputError(
            f"--vars.source is for licensed corpora. For a copy of {name}, set NER_GRAMMAR_CORPORA"
        )
    paths = [get_part(part, assets) for part in corpus.parts] or _licensed_files(name, source)
    targets, stamp = [output / f"{split}.spacy" for split in SPLITS], output / "checksums.json"
    types = {"types": corpus.types} if corpus.types else {}
    checksums = json.dumps({"unit": "document", "files": [checksum(path) for path in paths]} | types)
    if all(path.exists() for path in (stamp, *targets)) and stamp.read_text() == checksums:
        print(f"{output} is already converted.")
        return
    nlp = spacy.blank(corpus.lang)
    if len(paths) > len(SPLITS):
        splits = _split_archive(paths, nlp)
    else:
        splits = [_read(path, nlp, corpus.types) for path in paths]
    with locked_folder(output):
        stamp.unlink(missing_ok=True)
        for docs, target in zip(splits, targets, strict=True):
            write_docs(docs, target)
        with replacing(stamp) as temporary:
            temporary.write_text(checksums)
