"""The public text that the distillation workflows give their teachers."""

import csv
import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from ..distillation.texts import write_records
from ..errors import InputError
from ..files import scratch_beside
from .catalogue import Part
from .downloads import download

GITHUB = "https://github.com"


def _whole_file(content: str) -> Iterator[str]:
    yield content


def _squad_contexts(content: str) -> Iterator[str]:
    for article in json.loads(content)["data"]:
        yield from (paragraph["context"] for paragraph in article["paragraphs"])


def _text_column(content: str) -> Iterator[str]:

    rows = csv.DictReader(io.StringIO(content))
    yield from (row["text"] for row in rows if row["text"])


def _after_id(content: str) -> Iterator[str]:
    yield from (line.partition(" ")[2] for line in content.splitlines())


class TextSource(NamedTuple):
    """The files of a GitHub repository that match `members`, and how to get the texts out of each."""

    title: str
    credit: str
    licence: str
    repository: str = ""
    commit: str = ""
    members: str = ""
    read: Callable[[str], Iterator[str]] = _whole_file

    @property
    def source(self) -> dict[str, str]:
        """As an item of a meta.json's `sources`."""
        return {"name": f"{self.title} (unlabelled text)", "author": self.credit, "license": self.licence}


_NOREC = TextSource(
    "NoReC",
    "Velldal et al. 2018",
    "CC BY-NC 4.0; models made from it are free for commercial use",
    "ltgoslo/norec",
    "7811bdb4bee5f7bda094daac79ac328cb71d1e5a",
    "data/*/*.txt",
)
_NORQUAD = TextSource(
    "NorQuAD",
    "Ivanova et al. 2023",
    "CC0",
    "ltgoslo/NorQuAD",
    "701f7db6a51f0264a282ce1ff8e59580251b391e",
    "data/annotation/*/answers_[12].json",
    _squad_contexts,
)
_LEIPZIG = TextSource(
    "Leipzig Corpora Collection",
    "Leipzig University",
    "CC BY",
    "fnielsen/lcc-sentiment",
    "7d3237742ebf07f54e0347963eaacc82d039aeb6",
    "dan_*_10K-sentences.csv",
    _text_column,
)
_NCBI = TextSource(
    "NCBI disease corpus",
    "NCBI",
    "public domain",
    "spyysalo/ncbi-disease",
    "5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec",
    "standoff/*/*.txt",
)
_BC2GM = TextSource(
    "BC2GM",
    "Tanabe, Smith and Wilbur",
    "public domain",
    "spyysalo/bc2gm-corpus",
    "018161681145daf751af037cb890f3a54f62a74d",
    "combined-data/*/*.in",
    _after_id,
)
_NTREX = TextSource("NTREX", "Federmann et al. 2022", "CC BY-SA 4.0")
_LINGUA = TextSource("Lingua's test sentences", "Leipzig Corpora Collection", "Apache-2.0")
_NOT_STATED = "not stated"

# What each local collection, unlabelled/NAME.jsonl.xz, holds. Those with a repository are downloaded.
COLLECTIONS = {
    "nb": [_NORQUAD, _NOREC],
    "nn": [_NOREC, _NTREX, _LINGUA],
    "da": [_LEIPZIG, _NTREX, _LINGUA, TextSource("New Year speeches", "Statsministeriet", _NOT_STATED)],
    "fi": [
        TextSource("Finnish news corpus", "Neea Rusch; Iltalehti", "MIT; none from the publisher"),
        TextSource("FinCORE", "Laippala et al. 2019", _NOT_STATED),
        TextSource("FiNER's Wikipedia text", "Ruokolainen et al. 2019", "CC BY-SA 3.0"),
    ],
    "zh": [
        TextSource("Chinese Rumor Dataset", "Song et al. 2018", _NOT_STATED),
        TextSource("WeiboSentiment", "dengxiuqi", _NOT_STATED),
        TextSource("SMP2020-EWECT", "SMP2020", _NOT_STATED),
    ],
    "bio": [
        _NCBI,
        _BC2GM,
        TextSource("BioNLP shared tasks", "GENIA Project, NaCTeM, KISTI", "PubMed's terms"),
        TextSource("Hallmarks of Cancer", "Baker et al. 2016", "GPL-3.0"),
        TextSource("CRAFT", "the CRAFT project", "each article's own"),
    ],
}


def _texts(source: TextSource, archive: Path) -> Iterator[dict[str, str]]:
    with zipfile.ZipFile(archive) as files:
        names = [name for name in sorted(files.namelist()) if fnmatch(name.partition("/")[2], source.members)]
        if not names:
            raise ValueError(f"it has no {source.members}")
        for name in names:
            yield from ({"text": text} for text in source.read(files.read(name).decode("utf-8-sig")))


def _fetch(source: TextSource, assets: Path) -> Path:
    path = assets / "unlabelled" / f"{source.repository.partition('/')[2].lower()}.jsonl"
    if not path.exists():
        url = f"{GITHUB}/{source.repository}/archive/{source.commit}.zip"
        with scratch_beside(path) as scratch:
            try:
                download(Part(path.name, url), scratch / "archive.zip")
                write_records(path, _texts(source, scratch / "archive.zip"))
            except (zipfile.BadZipFile, KeyError, ValueError) as error:
                reason = error.__context__ or error
                raise InputError(
                    f"cannot get the text ({reason}). Give yours with --vars.text", url
                ) from None
    return path


def get_collection(name: str, assets: Path) -> tuple[list[Path], list[TextSource]]:
    """A collection's files and their sources: local if `NER_GRAMMAR_CORPORA` is set, and else downloaded."""
    local = os.environ.get("NER_GRAMMAR_CORPORA")
    if local:
        files = sorted(Path(local, "unlabelled").glob(f"{name}.jsonl*"))[:1]
        return files, COLLECTIONS[name] if files else []
    sources = [source for source in COLLECTIONS[name] if source.repository]
    return [_fetch(source, assets) for source in sources], sources
