"""What a resumed job must have in common with the interrupted one."""

import hashlib
import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..formats.texts.collection import Collection
from .options import AnnotationOptions


def model_files(folder: Path) -> dict[str, Path]:
    """The files of a model, less those of any job that writes into its folder."""
    if folder.is_file():
        return {folder.name: folder}
    paths = {
        path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()
    }
    return {name: path for name, path in paths.items() if ".unfinished/" not in name}


def _digest(files: Iterable[tuple[str, Path]]) -> str:
    digest = hashlib.sha256()
    for name, path in files:
        with path.open("rb") as stream:
            digest.update(ascii(name).encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def model_digest(members: Iterable[Path]) -> str:
    """A digest of the files of a model, or of an ensemble's members."""
    return _digest(item for member in members for item in model_files(member).items())


def collection_digest(collection: Collection) -> str:
    """A digest of the names and contents of a collection's files."""
    return _digest((file.name, file.path) for file in collection.files)


def text_digest(texts: list[str]) -> str:
    """A digest of these strings, in this order."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def fingerprint(
    members: list[Path], code: Path | None, collection: Collection, options: AnnotationOptions
) -> dict[str, Any]:
    """Keyed by what a message calls each part. Contents count, so a copied or touched file is the same."""
    return {
        "the model": model_digest(members),
        "the input": collection_digest(collection),
        "the --code file": code and _digest([("", code)]),
        **{f"the version of {name}": version(name) for name in ("spacy", "spacy-ner-grammar")},
        **{f"--{name.replace('_', '-')}": value for name, value in options._asdict().items()},
    }
