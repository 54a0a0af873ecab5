import hashlib
import http.server
import json
import threading
import zipfile
from dataclasses import replace
from functools import partial

import pytest
import requests
import spacy
from spacy.tokens import DocBin

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.workflows.catalogue import CORPORA, SPLITS, Download, Part
from spacy_ner_grammar.workflows.conversion import prepare_corpus
from spacy_ner_grammar.workflows.downloads import checksum, get_part, get_pipeline

TEXT = b"Ola\tB-PER\nbor\tO\n\nher\tO\n"
SHA256 = hashlib.sha256(TEXT).hexdigest()


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        target.write(source.read(5 if "cut" in self.path else -1))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address of a server on loopback, and the folder that it serves."""
    monkeypatch.delenv("NER_GRAMMAR_CORPORA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "site"
    folder.mkdir()
    for name in "a.tsv", "cut.tsv":
        (folder / name).write_bytes(TEXT)
    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def sentences(path):
    return [doc.text.strip() for doc in DocBin().from_disk(path).get_docs(spacy.vocab.Vocab())]


def test_a_corpus_is_downloaded_and_converted_once(site, tmp_path, monkeypatch, capsys):
    url, folder = site
    parts = tuple(Part(f"turku/{split}.tsv", f"{url}/a.tsv", SHA256) for split in SPLITS)
    monkeypatch.setitem(CORPORA, "turku", replace(CORPORA["turku"], parts=parts))
    prepare_corpus("turku", None, tmp_path / "assets", tmp_path / "corpus")
    assert sentences(tmp_path / "corpus" / "test.spacy") == ["Ola bor", "her"]
    (folder / "a.tsv").unlink()
    prepare_corpus("turku", None, tmp_path / "assets", tmp_path / "corpus")
    assert "already converted" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "sha256", "member", "message"),
    [
        ("absent.tsv", None, None, "download failed.*404"),
        ("cut.tsv", None, None, "download failed"),
        ("a.tsv", "0" * 64, None, "wrong checksum"),
        ("a.tsv", None, "*.tsv", "not the archive expected"),
    ],
)
def test_a_bad_download_says_what_to_do_and_leaves_no_file(site, tmp_path, name, sha256, member, message):
    with pytest.raises(InputError, match=f"{message}.*set NER_GRAMMAR_CORPORA"):
        get_part(Part("x/train.tsv", f"{site[0]}/{name}", sha256, member), tmp_path / "assets")
    assert files(tmp_path / "assets") == []


@pytest.mark.parametrize(
    ("corpus", "split", "message"),
    [("dane", 0, "wrong size.*1,209,710"), ("genia", 1, "should be 18deb63b"), ("genia", 2, "be d20ea84b")],
)
def test_a_download_is_held_to_its_published_checksum(site, tmp_path, corpus, split, message):
    part = CORPORA[corpus].parts[split]._replace(url=f"{site[0]}/a.tsv")
    with pytest.raises(InputError, match=message):
        get_part(part, tmp_path / "assets")
    assert files(tmp_path / "assets") == []
    part = part._replace(member=None, download=Download("md5", hashlib.md5(TEXT).hexdigest(), len(TEXT)))
    assert get_part(part, tmp_path / "assets").read_bytes() == TEXT


def test_archives_give_a_file_or_a_share_of_a_folder(site, tmp_path):
    url, folder = site
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("ddt.dev.conllu", TEXT)
        for number in range(1, 21):
            archive.writestr(f"litbank-0/entities/tsv/{number}_book.tsv", TEXT)
    dane, litbank = (CORPORA[name].parts for name in ("dane", "litbank"))
    assert get_part(dane[1]._replace(url=f"{url}/all.zip", download=None), tmp_path).read_bytes() == TEXT
    shares = [files(get_part(part._replace(url=f"{url}/all.zip", sha256=None), tmp_path)) for part in litbank]
    assert len(shares[0]) == 16
    assert shares[1:] == [["19_book.tsv", "9_book.tsv"], ["10_book.tsv", "20_book.tsv"]]


def test_a_local_folder_is_checked_and_never_completed_from_the_network(site, tmp_path, monkeypatch):
    url, folder = site
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", str(folder))
    assert get_part(Part("a.tsv", f"{url}/absent", SHA256), tmp_path) == folder / "a.tsv"
    with pytest.raises(InputError, match=r"a\.tsv: wrong checksum"):
        get_part(Part("a.tsv", f"{url}/a.tsv", "0" * 64), tmp_path)
    with pytest.raises(InputError, match=r"b\.tsv: not found"):
        get_part(Part("b.tsv", f"{url}/a.tsv"), tmp_path)


def test_a_missing_pipeline_says_what_to_do(tmp_path, monkeypatch):
    def unreachable(name):
        raise requests.ConnectionError

    monkeypatch.setattr(spacy.cli, "download", unreachable)
    monkeypatch.setenv("NER_GRAMMAR_PIPELINES", str(tmp_path))
    with pytest.raises(InputError, match=r"^the spaCy pipeline.*spacy download xx_absent_md"):
        get_pipeline("xx_absent_md")
    monkeypatch.delenv("NER_GRAMMAR_PIPELINES")
    with pytest.raises(InputError, match=r"^the download failed.*spacy download xx_absent_md"):
        get_pipeline("xx_absent_md")


def test_a_licensed_corpus_comes_from_the_users_folder(tmp_path):
    with pytest.raises(InputError, match=r"licensed.*--vars\.source"):
        prepare_corpus("ace", None, tmp_path, tmp_path / "corpus")
    source = tmp_path / "ace"
    source.mkdir()
    for split in "Train", "dev", "test":
        with pytest.raises(InputError, match=f"{split.lower()!r} in its name"):
            prepare_corpus("ace", source, tmp_path, tmp_path / "corpus")
        record = {"tokens": [split, "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}
        (source / f"ace05_{split}.json").write_text(json.dumps([record]))
    prepare_corpus("ace", source, tmp_path, tmp_path / "corpus")
    assert sentences(tmp_path / "corpus" / "train.spacy") == ["Train left"]


@pytest.mark.parametrize("name", [name for name, corpus in CORPORA.items() if corpus.parts])
def test_the_catalogue_agrees_with_the_real_corpora(corpora, tmp_path, name):
    for part in CORPORA[name].parts:
        assert part.sha256 in (None, checksum(get_part(part, tmp_path)))


def test_litbank_is_split_as_its_checksums_expect(corpora, tmp_path, monkeypatch):
    (tmp_path / "litbank").mkdir()
    with zipfile.ZipFile(tmp_path / "litbank" / "archive.zip", "w") as archive:
        for path in corpora.glob("litbank/*/*.tsv"):
            archive.write(path, f"litbank-0/entities/tsv/{path.name}")
    monkeypatch.delenv("NER_GRAMMAR_CORPORA")
    parts = [part._replace(url="already downloaded") for part in CORPORA["litbank"].parts]
    assert [len(files(get_part(part, tmp_path))) for part in parts] == [80, 10, 10]
