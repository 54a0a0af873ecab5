import json
import shutil
import zipfile
from pathlib import Path

import pytest
import srsly

from scripts import distilling
from scripts.distilling import ARCHIVES, get_collection
from scripts.runs import Run
from spacy_ner_grammar.errors import InputError

SQUAD = json.dumps({"data": [{"paragraphs": [{"context": "En nyhet.", "qas": []}]}]})
FILES = {
    "NorQuAD": {"data/annotation/news/answers_1.json": SQUAD, "README.md": "no"},
    "NoReC": {"data/train/000001.txt": "En anmeldelse.\n"},
    "Leipzig Corpora Collection": {
        "dan_mixed_2014_10K-sentences.csv": ' number,valence,text\n1,0,"Ja, tak."\n'
    },
    "NCBI disease corpus": {"standoff/train/1.txt": "An abstract.", "standoff/train/1.ann": "no"},
    "BC2GM": {"combined-data/train/train.in": "P0001 A sentence.\n"},
}


@pytest.fixture
def served(serve):
    for credit, archive in ARCHIVES.items():
        with zipfile.ZipFile(serve(archive.asset), "w") as files:
            for name, content in FILES[credit.name].items():
                files.writestr(f"repository-0/{name}", content)


@pytest.fixture
def distilled_with(monkeypatch):
    """A function from a teacher's run to the arguments that `distill` gets. Nothing is trained."""
    calls = []
    monkeypatch.setattr(
        distilling,
        "distill",
        lambda teachers, texts, **more: calls.append(more | {"teachers": teachers, "texts": texts}),
    )

    def distilled_with(teacher, seed=0, text=Path("own.txt"), words=None):
        distilling.train_student(teacher, seed, text=text, words=words)
        return calls.pop()

    return distilled_with


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("nb", ["En nyhet.", "En anmeldelse.\n"]),
        ("da", ["Ja, tak."]),
        ("bio", ["An abstract.", "A sentence."]),
        ("zh", []),
    ],
)
def test_text_with_a_clear_licence_is_downloaded_once(served, name, wanted):
    files, sources = get_collection(name)
    assert [row["text"] for file in files for row in srsly.read_jsonl(file)] == wanted
    assert len(sources) == len(files)
    shutil.rmtree("site")
    assert get_collection(name)[0] == files


@pytest.mark.parametrize("content", [None, b"<html>"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(served, serve, tmp_path, content):
    archive = serve("unlabelled/lcc-sentiment.zip")
    archive.write_bytes(content) if content else archive.unlink()
    with pytest.raises(InputError, match=r"cannot get the text \(.*(404|not a zip).*--vars\.text"):
        get_collection("da")
    assert not list((tmp_path / "assets/unlabelled").iterdir())


def test_a_local_collection_is_used_with_all_its_credits(tmp_path, monkeypatch):
    (tmp_path / "unlabelled").mkdir()
    (tmp_path / "unlabelled/zh.jsonl.xz").touch()
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", str(tmp_path))
    files, sources = get_collection("zh")
    assert files == [tmp_path / "unlabelled/zh.jsonl.xz"] and len(sources) == 3
    assert get_collection("nb") == ([], [])


def test_a_students_seeds_share_the_text_and_credit_it(distilled_with, tmp_path, monkeypatch):
    (tmp_path / "unlabelled").mkdir()
    (tmp_path / "unlabelled/fi.jsonl.xz").touch()
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", str(tmp_path))
    teacher = Run("norg", "turku", "transformer")
    call = distilled_with(teacher, seed=2, text=None, words=500)
    assert (call["texts"], call["max_words"]) == ([tmp_path / "unlabelled/fi.jsonl.xz"], 500)
    assert (call["labels_folder"].name, call["output"].name) == (
        "norg-turku-distilled",
        "norg-turku-distilled-seed2",
    )
    assert "config" not in call and call["overrides"] == {"system.seed": 2}
    assert "FinCORE" in str(call["meta"]["sources"])
    call = distilled_with(teacher)
    assert call["texts"] == [Path("own.txt")] and "FinCORE" not in str(call["meta"]["sources"])


@pytest.mark.parametrize(
    ("teacher", "folders"),
    [
        (Run("tcaa", "genia", "transformer"), ["tcaa-genia-transformer", "tcaa-genia"]),
        (Run("tcaa", "genia", "paper"), ["tcaa-genia-paper"]),
        (Run("tcaa", "litbank", "transformer"), ["tcaa-litbank-transformer"]),
    ],
)
def test_genias_transformer_teaches_together_with_the_default_model(teacher, folders, distilled_with):
    assert [path.parent.name for path in distilled_with(teacher)["teachers"]] == folders


@pytest.mark.parametrize(
    ("model", "corpus", "grammar"),
    [("tcaa", "litbank", "pretrained"), ("norg", "dane", None), ("bem", "weibo", None)],
)
def test_only_litbanks_student_reads_the_parse(model, corpus, grammar, distilled_with):
    assert distilled_with(Run(model, corpus, "transformer"))["grammar"] == grammar
