import gzip
import json
from pathlib import Path

import pytest

from spacy_ner_grammar.formats import read_docs

CASES = Path(__file__).parent / "cases"
ALL = [CASES / path.name.removesuffix(".expected.json") for path in sorted(CASES.glob("*.expected.json"))]
FOLDERS = [path for path in ALL if path.is_dir()]
# brat's texts sort after its annotations.
FILES = [
    min(set(CASES.glob(f"{path.name}.*")) - {*CASES.glob("*.expected.json")})
    for path in ALL
    if path not in FOLDERS
]
BINARY = [path for path in FILES if path.suffix in (".zip", ".parquet")]


def contiguous(docs):
    return [{"ents": [[span.text, span.label_] for span in doc.spans["sc"]]} for doc in docs]


@pytest.mark.parametrize("path", FOLDERS + BINARY, ids=lambda path: path.name)
def test_folder_or_binary_case(blank, path):
    docs, _ = read_docs(path, blank("xx"))
    assert contiguous(docs) == json.loads(path.with_suffix(".expected.json").read_bytes())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("path", [path for path in FILES if path not in BINARY], ids=lambda path: path.name)
@pytest.mark.parametrize(
    "save",
    [
        lambda data: data,
        lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data.removeprefix(b"\xef\xbb\xbf"),
        lambda data: b"\n\n" + data.removeprefix(b"\xef\xbb\xbf") + b"\n \n\n",
        gzip.compress,
    ],
    ids=["plain", "crlf", "bom", "empty-rows", "gzip"],
)
def test_case(read, path, save):
    beside = {text.name: text.read_bytes() for text in CASES.glob(f"{path.stem}.txt") if text != path}
    name = path.name + ".gz" * (save is gzip.compress)
    docs, _ = read(name, save(path.read_bytes()), beside=beside, lang="zh" if name[:3] == "zh_" else "xx")
    assert contiguous(docs) == json.loads(path.with_suffix(".expected.json").read_bytes())


@pytest.mark.parametrize("path", [p for p in FILES if p.suffix != ".ann"], ids=lambda path: path.name)
def test_the_format_is_recognised_without_the_file_name(read, blank, path):
    assert read("export", path.read_bytes())[1].formats == read_docs(path, blank("xx"))[1].formats
