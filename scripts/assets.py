"""Getting and checking the assets of project.yml, and the pretrained pipelines.

`spacy project assets` fetches every asset, and succeeds even if a download or a checksum fails. A workflow
fetches only what it needs, with spaCy's own downloader, and stops at the first fault.
"""

import hashlib
import importlib
import os
import zipfile
from fnmatch import fnmatch
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypedDict

import spacy.cli
import srsly
from weasel.util import download_file, substitute_project_variables

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import replacing
from spacy_ner_grammar.pipeline.loading import find_pipeline

ASSETS = Path("assets")
PROJECT = Path(__file__).parents[1] / "project.yml"


class Asset(TypedDict, total=False):
    """An entry of project.yml's `assets`, or a file or folder that is unpacked from one."""

    dest: str
    url: str
    checksum: str
    """The MD5, which holds for a local copy too."""
    sha256: str
    """Of the download alone. A local copy may be an equivalent one."""
    unpacked: dict[str, "Asset"]
    """What a zip archive yields, by its name beside the archive."""
    members: str
    """The pattern of the archive's files that make up an unpacked file or folder."""
    sentences: int
    entities: int
    """What an unpacked CoNLL-U file must hold, where no checksum is known."""


@cache
def read_assets() -> dict[str, Asset]:
    """The assets by their path under assets/. What is unpacked has its archive's `dest` and `url`."""
    assets = {}
    for asset in substitute_project_variables(srsly.read_yaml(PROJECT))["assets"]:
        name = PurePosixPath(asset["dest"]).relative_to(ASSETS.name)
        assets[str(name)] = asset
        for part, checks in asset.get("unpacked", {}).items():
            assets[str(name.with_name(part))] = {"dest": asset["dest"], "url": asset["url"], **checks}
    return assets


def local_corpora() -> Path | None:
    """The folder that stands in for all downloads of corpora, if the user has named one."""
    folder = os.environ.get("NER_GRAMMAR_CORPORA")
    return Path(folder) if folder else None


def checksum(path: Path, algorithm: str = "md5") -> str:
    """The digest of a file, or of a folder's files end to end in the order of their names."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not file.name.startswith("."):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _wrong_checksum(path: Path, asset: Asset, *, is_local: bool = False) -> str | None:
    for algorithm, wanted in ("md5", asset.get("checksum")), ("sha256", not is_local and asset.get("sha256")):
        if wanted and (found := checksum(path, algorithm)) != wanted:
            return f"wrong checksum: {algorithm.upper()} is {found}, and should be {wanted}"
    return None


def _wrong_counts(path: Path, asset: Asset) -> str | None:
    if "sentences" not in asset:
        return None
    treebank = b"\n" + path.read_bytes()
    found = treebank.count(b"\n1\t"), treebank.count(b"name=B-")  # First words, and first tags.
    if found == (asset["sentences"], asset["entities"]):
        return None
    return (
        f"{path.name} has {found[0]:,} sentences and {found[1]:,} entities, "
        f"and should have {asset['sentences']:,} and {asset['entities']:,}"
    )


def _litbank_split(names: list[str], split: str) -> list[str]:
    """LitBank has no official split. By their numbers, the ninth of ten books is dev and the tenth test."""
    ordered = sorted(names, key=lambda name: int(PurePosixPath(name).name.split("_")[0]))
    return [name for i, name in enumerate(ordered) if {8: "dev", 9: "test"}.get(i % 10, "train") == split]


def members_of(archive: zipfile.ZipFile, pattern: str) -> list[str]:
    """The names of the archive's files that match, in order. There must be some."""
    names = sorted(name for name in archive.namelist() if fnmatch(name, pattern))
    if not names:
        raise zipfile.BadZipFile(f"it has no {pattern}")
    return names


def _unpack(archive: Path, pattern: str, target: Path) -> None:
    with zipfile.ZipFile(archive) as files:
        names = members_of(files, pattern)
        if target.suffix:
            target.write_bytes(files.read(min(names, key=len)))
            return
        target.mkdir()
        for name in _litbank_split(names, target.name):
            (target / PurePosixPath(name).name).write_bytes(files.read(name))


def download(asset: Asset) -> Path:
    """The asset's file, which is downloaded unless it is there."""
    path = Path(asset["dest"])
    if not path.exists():
        print(f"Downloading {asset['url']}")
        with replacing(path) as temporary:
            try:
                download_file(asset["url"], temporary)
            except Exception as error:  # Its errors are those of whichever HTTP library spaCy has.
                reason = str(error).partition("\n")[0]
                raise InputError(f"the download failed ({reason})") from None
    return path


def _fetch(asset: Asset, path: Path) -> None:
    """Download, unpack and check. What fails is deleted, so that the next run downloads it again."""
    try:
        downloaded = download(asset)
        with replacing(path) as temporary:
            if "members" in asset:
                _unpack(downloaded, asset["members"], temporary)
            else:
                downloaded.replace(temporary)
            if fault := _wrong_checksum(temporary, asset) or _wrong_counts(temporary, asset):
                raise InputError(fault)
    except (InputError, zipfile.BadZipFile) as error:
        Path(asset["dest"]).unlink(missing_ok=True)
        cause = error if isinstance(error, InputError) else f"not the archive expected ({error})"
        by_hand = f"get it by hand as {path.relative_to(ASSETS)} in a folder, and set NER_GRAMMAR_CORPORA"
        raise InputError(f"{cause}. Try again, or {by_hand} to that.", asset["url"]) from None


def get_asset(name: str) -> Path:
    """The checked file or folder: from `NER_GRAMMAR_CORPORA` if that is set, and else from assets/."""
    asset, local = read_assets()[name], local_corpora()
    path = (local or ASSETS) / name
    if path.exists():
        if fault := _wrong_checksum(path, asset, is_local=bool(local)):
            advice = "Restore it" if local else "Delete it to download it again"
            raise InputError(f"{fault}. {advice}. For files of your own, use `ner-grammar train`.", path)
    elif (gzipped := path.with_name(f"{path.name}.gz")).exists():
        return gzipped
    elif local:
        raise InputError(f"not found. Get it from {asset['url']}, or unset NER_GRAMMAR_CORPORA", path)
    else:
        _fetch(asset, path)
    return path


def get_pipeline(name: str) -> Path:
    """The folder of a pretrained pipeline, which is installed unless `NER_GRAMMAR_PIPELINES` is set."""
    try:
        return find_pipeline(name)
    except InputError as missing:
        if os.environ.get("NER_GRAMMAR_PIPELINES"):
            raise
        try:
            spacy.cli.download(name)
        except (SystemExit, Exception):
            raise InputError(f"the download failed, and {missing}") from None
    importlib.invalidate_caches()
    return find_pipeline(name)
