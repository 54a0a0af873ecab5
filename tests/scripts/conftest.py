import http.server
import shutil
import threading
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from scripts import assets, runs

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        content = source.read()
        target.write(content[:5] if content.startswith(b"cut") else content)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Moves every address to a server on loopback. Returns a function from an asset to its file there."""
    site = tmp_path / "site"
    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        project = assets.PROJECT.read_text("utf-8")
        loopback = project.replace("https://", f"http://127.0.0.1:{server.server_port}/")
        (tmp_path / "project.yml").write_text(loopback, "utf-8")
        monkeypatch.setattr(assets, "PROJECT", tmp_path / "project.yml")
        monkeypatch.delenv("NER_GRAMMAR_CORPORA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assets.read_assets.cache_clear()
        assert {urlsplit(each["url"]).hostname for each in assets.read_assets().values()} == {"127.0.0.1"}

        def served_file(name):
            path = site / urlsplit(assets.read_assets()[name]["url"]).path[1:]
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        yield served_file
        server.shutdown()
    assets.read_assets.cache_clear()


@pytest.fixture
def project(tmp_path):
    """The current folder, with what `spacy project run` needs of a checkout."""
    shutil.copy(ROOT / "project.yml", tmp_path)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    return tmp_path


@pytest.fixture
def trained_with(monkeypatch):
    """A function from a run to the arguments that it gives `train`. Nothing is fetched or trained."""
    calls = []

    def train(data, **options):
        calls.append(options)
        options["output"].mkdir(parents=True, exist_ok=True)

    monkeypatch.setattr(runs, "train", train)
    monkeypatch.setattr(runs, "prepare_corpus", lambda *arguments: None)
    monkeypatch.setattr(runs, "get_pipeline", lambda name: None)

    def trained_with(run):
        run.train()
        return calls.pop()

    return trained_with


@pytest.fixture
def table():
    """A function from a page and a table's marker to its rows, each by the columns' titles."""

    def table(page, name):
        lines = page.read_text("utf-8").split(f"<!-- {name} -->\n")[1].split("\n\n")[0].splitlines()
        head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return [dict(zip(head, row, strict=True)) for row in rows]

    return table
