import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from spacy_ner_grammar.distillation.texts import read_texts
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.workflows import distilling, unlabelled
from spacy_ner_grammar.workflows.experiments import Experiment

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
def served(tmp_path, monkeypatch):
    """A stand-in for GitHub on loopback. Returns its folder."""
    root = tmp_path / "served"
    for source in {source for sources in unlabelled.COLLECTIONS.values() for source in sources}:
        if source.repository:
            path = root / source.repository / "archive" / f"{source.commit}.zip"
            path.parent.mkdir(parents=True)
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in FILES[source.title].items():
                    archive.writestr(f"repository-{source.commit}/{name}", content)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(unlabelled, "GITHUB", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.delenv("NER_GRAMMAR_CORPORA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield root
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("nb", ["En nyhet.", "En anmeldelse.\n"]),
        ("da", ["Ja, tak."]),
        ("bio", ["An abstract.", "A sentence."]),
        ("zh", []),
    ],
)
def test_text_with_a_clear_licence_is_downloaded_once(served, tmp_path, name, wanted):
    files, sources = unlabelled.get_collection(name, tmp_path / "assets")
    assert [text for file in files for text in read_texts(file)] == wanted
    assert len(sources) == len(files)
    served.rename(tmp_path / "gone")
    assert unlabelled.get_collection(name, tmp_path / "assets")[0] == files


@pytest.mark.parametrize("content", [None, b"<html>"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(served, tmp_path, content):
    (archive,) = served.glob("fnielsen/*/archive/*")
    archive.write_bytes(content) if content else archive.unlink()
    with pytest.raises(InputError, match=r"cannot get the text \(.*(404|not a zip).*--vars\.text"):
        unlabelled.get_collection("da", tmp_path / "assets")
    assert not list((tmp_path / "assets/unlabelled").iterdir())


def test_a_local_collection_is_used_with_all_its_credits(tmp_path, monkeypatch):
    (tmp_path / "unlabelled").mkdir()
    (tmp_path / "unlabelled/zh.jsonl.xz").touch()
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", str(tmp_path))
    files, sources = unlabelled.get_collection("zh", tmp_path)
    assert files == [tmp_path / "unlabelled/zh.jsonl.xz"] and len(sources) == 3
    assert unlabelled.get_collection("nb", tmp_path) == ([], [])


def test_a_students_seeds_share_the_text_and_credit_it(tmp_path, monkeypatch):
    (tmp_path / "unlabelled").mkdir()
    (tmp_path / "unlabelled/fi.jsonl.xz").touch()
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", str(tmp_path))
    monkeypatch.setattr(distilling, "run_distillation", lambda plan, job: (plan, job))
    teacher = Experiment("norg", "turku", "transformer")
    plan, job = distilling.distil(teacher, 2, text=None, words=500, gpu_id=-1)
    assert (plan.sources, plan.max_words) == ([tmp_path / "unlabelled/fi.jsonl.xz"], 500)
    assert (plan.folder.name, job.output.name) == ("norg-turku-distilled", "norg-turku-distilled-seed2")
    assert (job.config, job.overrides) == ("default", {"system.seed": 2})
    assert "FinCORE" in str(job.meta["sources"])
    plan, job = distilling.distil(teacher, 0, text=tmp_path / "own.txt", words=None, gpu_id=-1)
    assert plan.sources == [tmp_path / "own.txt"] and "FinCORE" not in str(job.meta["sources"])


@pytest.mark.parametrize(
    ("teacher", "folders"),
    [
        (Experiment("tcaa", "genia", "transformer"), ["tcaa-genia-transformer", "tcaa-genia"]),
        (Experiment("tcaa", "genia", "frozen"), ["tcaa-genia-frozen"]),
        (Experiment("tcaa", "litbank", "transformer"), ["tcaa-litbank-transformer"]),
    ],
)
def test_genias_transformer_teaches_together_with_the_default_model(teacher, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(distilling, "run_distillation", lambda plan, job: plan)
    plan = distilling.distil(teacher, 0, text=tmp_path / "own.txt", words=None, gpu_id=-1)
    assert [path.parent.name for path in plan.teachers] == folders


@pytest.mark.parametrize(
    ("model", "corpus", "grammar"),
    [("tcaa", "litbank", "pretrained"), ("norg", "dane", None), ("bem", "weibo", None)],
)
def test_only_litbanks_student_reads_the_parse(model, corpus, grammar, tmp_path, monkeypatch):
    monkeypatch.setattr(distilling, "run_distillation", lambda plan, job: job)
    teacher = Experiment(model, corpus, "transformer")
    job = distilling.distil(teacher, 0, text=tmp_path / "own.txt", words=None, gpu_id=-1)
    assert job.grammar == grammar
