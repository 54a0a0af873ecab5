"""Ray probes the network when it starts, so it runs only in a namespace that has nothing but loopback."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from annotation.helpers import CODE, SMALL_SHARDS, archive, in_namespace, read_jsonl, write_jsonl, written

from spacy_ner_grammar.annotation.workspace import Workspace
from spacy_ner_grammar.errors import InputError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")]

HERE = Path(__file__).parent


def run_isolated(folder, *arguments, status=0):
    """Run Python in its own process namespace too, which ends whatever Ray leaves running."""
    prefix = in_namespace(["--net", "--pid", "--kill-child", "--mount-proc"], "ip link set lo up")
    command = map(str, [*prefix, sys.executable, *arguments, "--code", CODE, *SMALL_SHARDS])
    # Ray's sockets need a shorter path than pytest gives.
    with tempfile.TemporaryDirectory() as temporary:
        settings = {
            "RAY_TMPDIR": temporary,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # By default its workers starve on a busy machine.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        done = subprocess.run(list(command), cwd=folder, env=os.environ | settings, timeout=900)
    assert done.returncode == status


@pytest.fixture(scope="module")
def runs(model, tmp_path_factory):
    """The folder in which on_ray.py ran."""
    folder = tmp_path_factory.mktemp("ray")
    (folder / "nodes").mkdir()
    (folder / "fuse").touch()
    meetings = dict.fromkeys(range(0, 160, 8), f"MEET {folder / 'nodes'}")
    write_jsonl(folder / "eventful.jsonl", archive(160, {**meetings, 100: f"KILL {folder / 'fuse'}"}))

    write_jsonl(folder / "fatal.jsonl", archive(30, {10: f"CRASH {folder / 'crashes'}"}))

    manual = (HERE.parents[1] / "docs" / "annotate.md").read_text(encoding="utf-8")
    (recipe,) = (
        code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "import ray" in code
    )
    (folder / "recipe.py").write_text(recipe, encoding="utf-8")
    (folder / "articles").mkdir()
    pq.write_table(pa.table({"id": [0, 1], "text": ["😀 Oslo", ""]}), folder / "articles" / "a.parquet")
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "Oslo"}])
    nlp.to_disk(folder / "model-best")

    run_isolated(folder, HERE / "on_ray.py", model)
    return folder


def test_a_local_ray_runs_an_ensemble_with_a_gazetteer_as_one_process_does(model, annotate, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", archive(30))
    (tmp_path / "names.csv").write_text("name,label\ntimes,WORD\n")
    ensemble = f"{model}+{tmp_path / 'names.csv'}"
    command = "-m", "spacy_ner_grammar", "annotate", ensemble, source, "ray.jsonl", "--ray", "--n-process", 1
    run_isolated(tmp_path, *command, status=3)
    annotate(source, tmp_path / "out.jsonl", *SMALL_SHARDS, model=ensemble)
    assert written(tmp_path / "ray.jsonl") == written(tmp_path / "out.jsonl")
    spans = read_jsonl(tmp_path / "ray.jsonl")[0]["spans"]
    assert [span["text"] for span in spans] == ["Kari", "times", "Oslo"]


def test_two_nodes_write_what_one_process_does_though_a_worker_is_killed(runs, annotate, tmp_path):
    assert not (runs / "fuse").exists()
    assert len(list((runs / "nodes").iterdir())) == 2
    (runs / "nodes").rename(runs / "met")
    annotate(runs / "eventful.jsonl", tmp_path / "out.jsonl", *SMALL_SHARDS)
    assert written(runs / "cluster.jsonl") == written(tmp_path / "out.jsonl")


def test_a_shard_that_always_kills_its_worker_is_named_and_the_rest_is_kept(runs):
    assert "died 3 times on shard 1 (fatal.jsonl:9 to fatal.jsonl:16)" in (runs / "abandoned.txt").read_text()
    assert (runs / "crashes").read_text() == "xxx"
    assert Workspace(runs / "abandoned.jsonl").finished() == {0, 2, 3}


def test_the_recipe_in_the_manual(runs):
    oslo = {
        "start": 2,
        "end": 6,
        "label": "LOC",
        "score": None,
        "text": "Oslo",
        "id": None,
        "fragments": None,
    }
    assert pq.read_table(runs / "annotated").sort_by("id")["spans"].to_pylist() == [[oslo], []]


def test_a_client_address_is_refused_before_ray_starts(annotate, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *args, **kwargs: pytest.fail("Ray was started"))
    with pytest.raises(InputError, match="give HOST:PORT or auto"):
        annotate("-", tmp_path / "out.jsonl", "--ray", "ray://localhost:10001", stdin="Oslo")
