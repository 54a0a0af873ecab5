"""Getting, checking and converting corpora. Every download is from a server on loopback."""

import gzip
import hashlib
import json
import zipfile
from pathlib import Path

import pytest
import spacy
from weasel.cli.assets import convert_asset_url, project_assets

from scripts.assets import get_asset, get_pipeline, read_assets
from scripts.corpora import CORPORA, SPLITS, prepare_corpus
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

TEXT = b"Ola\tB-PER\nbor\tO\n\nher\tO\n"
MD5 = hashlib.md5(TEXT).hexdigest()


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def sentences(path):
    return read_docs(Path(path), spacy.blank("xx"), sentences=True)[0]


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def treebank(n_sentences, n_entities):
    tags = ["B-PER"] * n_entities + ["O"] * (n_sentences - n_entities)
    return "".join(f"# text = Bo\n1\tBo\tBo\tPROPN\t_\t_\t0\troot\t_\tname={tag}\n\n" for tag in tags)


def test_a_corpus_is_downloaded_and_converted_once(serve, capsys):
    names = [f"turku/{split}.tsv" for split in SPLITS]
    for name in names:
        serve(name).write_bytes(TEXT)
        read_assets()[name]["checksum"] = MD5
    prepare_corpus("turku")
    assert [doc.text.strip() for doc in sentences("corpus/turku/test.spacy")] == ["Ola bor", "her"]
    for name in names:
        serve(name).unlink()
    prepare_corpus("turku")
    assert "already converted" in capsys.readouterr().out


def test_spacy_fetches_the_assets_and_a_workflow_refuses_a_wrong_one_that_it_left(serve):
    wanted = [name for name, each in read_assets().items() if each["dest"] == f"assets/{name}"]
    for name in wanted:
        serve(name).write_bytes(TEXT)
    project_assets(Path.cwd(), extra=True)
    assert files("assets") == sorted(wanted)
    assert get_asset("genia/train.jsonl").read_bytes() == TEXT
    for name in "turku/dev.tsv", "genia/dev.jsonl":
        with pytest.raises(InputError, match=r"wrong checksum.*Delete it"):
            get_asset(name)


def test_spacy_leaves_every_address_as_it_is():
    urls = [asset["url"] for asset in read_assets().values()]
    assert urls and list(map(convert_asset_url, urls)) == urls


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("genia/train.jsonl", None, "download failed.*404"),
        ("genia/train.jsonl", b"cut off on the way", "download failed"),
        ("turku/dev.tsv", TEXT, "wrong checksum: MD5.*should be ef35a52d"),
        ("genia/dev.jsonl", TEXT, "wrong checksum: SHA256.*should be 18deb63b"),
        ("genia/test.jsonl", TEXT, "wrong checksum: SHA256.*should be d20ea84b"),
        ("dane/dev.conllu", TEXT, "not the archive expected"),
    ],
)
def test_a_bad_download_says_what_to_do_and_leaves_no_file(serve, name, content, message):
    if content:
        serve(name).write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*set NER_GRAMMAR_CORPORA"):
        get_asset(name)
    assert files("assets") == []


@pytest.mark.parametrize("counts", [(563, 480), (564, 479)])
def test_dane_is_held_to_its_counts_and_to_no_checksum(serve, counts):
    zipped(serve("dane/archive.zip"), {"ddt.dev.conllu": treebank(*counts)})
    with pytest.raises(InputError, match=f"{counts[0]} sentences and {counts[1]} entities.* 564 and 480"):
        get_asset("dane/dev.conllu")
    assert files("assets") == []
    zipped(serve("dane/archive.zip"), {"ddt.dev.conllu": treebank(564, 480)})
    assert get_asset("dane/dev.conllu").read_text() == treebank(564, 480)


def test_the_real_dane_passes(corpora, serve):
    members = {f"ddt.{split}.conllu": (corpora / f"dane/{split}.conllu").read_bytes() for split in SPLITS[1:]}
    (train,) = corpora.glob("dane/train.conllu*")
    content = gzip.decompress(train.read_bytes()) if train.suffix == ".gz" else train.read_bytes()
    zipped(serve("dane/archive.zip"), members | {"ddt.train.conllu": content})
    assert [get_asset(f"dane/{split}.conllu").read_bytes() for split in SPLITS] == [
        content,
        *members.values(),
    ]


def test_the_ninth_of_ten_books_is_dev_and_the_tenth_test(serve):
    zipped(serve("litbank/archive.zip"), {f"litbank-0/entities/tsv/{n}_book.tsv": TEXT for n in range(1, 21)})
    for split in SPLITS:
        del read_assets()[f"litbank/{split}"]["checksum"]
    train, *others = (files(get_asset(f"litbank/{split}")) for split in SPLITS)
    assert len(train) == 16
    assert others == [["19_book.tsv", "9_book.tsv"], ["10_book.tsv", "20_book.tsv"]]


def test_litbank_is_split_as_its_checksums_expect(corpora, serve):
    books = {f"litbank-0/entities/tsv/{path.name}": path.read_bytes() for path in corpora.glob("litbank/*/*")}
    zipped(serve("litbank/archive.zip"), books)
    assert [len(files(get_asset(f"litbank/{split}"))) for split in SPLITS] == [80, 10, 10]


def test_a_local_folder_is_checked_and_never_completed_from_the_network(serve, monkeypatch):
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", "local")
    for name in "turku/dev.tsv", "turku/test.tsv", "genia/dev.jsonl":
        Path("local", name).parent.mkdir(parents=True, exist_ok=True)
        Path("local", name).write_bytes(TEXT)
    read_assets()["turku/dev.tsv"]["checksum"] = MD5
    for name in "turku/dev.tsv", "genia/dev.jsonl":
        assert get_asset(name) == Path("local", name)
    with pytest.raises(InputError, match=r"test\.tsv: wrong checksum"):
        get_asset("turku/test.tsv")
    serve("genia/train.jsonl").write_bytes(TEXT)
    with pytest.raises(InputError, match=r"train\.jsonl: not found"):
        get_asset("genia/train.jsonl")


@pytest.mark.parametrize("name", [name for name, corpus in CORPORA.items() if corpus.files])
def test_the_real_corpora_pass_their_checks(corpora, name):
    corpus = CORPORA[name]
    for asset in filter(None, [corpus.xml, *map(corpus.files.format, SPLITS)]):
        assert get_asset(asset).is_relative_to(corpora)


def test_a_missing_pipeline_says_what_to_do(tmp_path, monkeypatch):
    def unreachable(name):
        raise ConnectionError

    monkeypatch.setattr(spacy.cli, "download", unreachable)
    monkeypatch.setenv("NER_GRAMMAR_PIPELINES", str(tmp_path))
    with pytest.raises(InputError, match=r"^the spaCy pipeline.*spacy download xx_absent_md"):
        get_pipeline("xx_absent_md")
    monkeypatch.delenv("NER_GRAMMAR_PIPELINES")
    with pytest.raises(InputError, match=r"^the download failed.*spacy download xx_absent_md"):
        get_pipeline("xx_absent_md")


def test_a_licensed_corpus_comes_from_the_users_folder(tmp_path):
    with pytest.raises(InputError, match=r"licensed.*--vars\.source"):
        prepare_corpus("ace")
    for split in "Train", "dev", "test":
        with pytest.raises(InputError, match=f"{split.lower()!r} in its name"):
            prepare_corpus("ace", tmp_path)
        record = {"tokens": [split, "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}
        Path(f"ace05_{split}.json").write_text(json.dumps([record]))
    prepare_corpus("ace", tmp_path)
    assert [doc.text.strip() for doc in sentences("corpus/ace/train.spacy")] == ["Train left"]


def test_ace_keeps_its_seven_types_and_no_values_or_times(tmp_path):
    labels = ["PER:Individual", "GPE:Nation", "TIM:time", "Numeric:Money", "Job-Title", "WEA"]
    entities = [{"start": i, "end": i + 1, "type": label} for i, label in enumerate(labels)]
    for split in SPLITS:
        Path(f"{split}.jsonl").write_text(json.dumps({"tokens": list("abcdef"), "entities": entities}))
    prepare_corpus("ace", tmp_path)
    (doc,) = sentences("corpus/ace/test.spacy")
    assert {span.text: span.label_ for span in doc.spans["sc"]} == {"a": "PER", "b": "GPE", "f": "WEA"}
