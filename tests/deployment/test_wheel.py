import errno
import io
import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
import spacy
import tiny

import spacy_ner_grammar
from spacy_ner_grammar.deployment import wheel as wheels

pytestmark = pytest.mark.slow
RELEASED = Path(__file__).parent / "released" / "exports" / "format-1"
DOCS = Path(__file__).parents[2] / "docs"

# To this program, the training libraries and our own package are not installed.
ALONE = """
import importlib.metadata, json, multiprocessing, sys
for name in "torch", "transformers", "tokenizers", "safetensors", "onnx", "spacy_ner_grammar":
    sys.modules[name] = None
installed = importlib.metadata.Distribution.entry_points.fget
importlib.metadata.Distribution.entry_points = property(
    lambda package: [each for each in installed(package) if each.value.startswith(("spacy.", "nb_", "zh_"))]
)
sys.path[:0] = sys.argv[1:]
multiprocessing.set_start_method("fork")
import spacy

results = []
for name, text in ("nb_norg", "Kari Holm bor i Bodø nå ."), ("zh_bem_ner", "王小明住在北京。"):
    nlp = spacy.load(name, config={f"components.{name[3:]}.n_threads": 2})
    # The first call starts a pool of threads, which the forked workers do not inherit.
    for doc in nlp(text), *nlp.pipe([text] * 2, n_process=2, batch_size=1):
        results.append([[span.text, span._.ner_score > 0.5] for span in doc.ents])
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The folder of each of two wheels, by factory."""
    output = tmp_path_factory.mktemp("wheels")
    for factory in "norg", "bem_ner":
        result = spacy_ner_grammar.export(
            RELEASED / factory, output / f"{factory}-copy", wheel=output, version="2.0"
        )
        with zipfile.ZipFile(result.wheel) as wheel:
            wheel.extractall(output / factory)
    return {factory: output / factory for factory in ("norg", "bem_ner")}


def test_two_wheels_run_side_by_side_with_no_torch_and_survive_a_fork(unpacked):
    results = json.loads(tiny.python("-c", ALONE, *unpacked.values()))
    assert results == 3 * [[["Kari Holm", True], ["Bodø", True]]] + 3 * [[["王小明", True], ["北京", True]]]


def test_a_wheel_has_the_runtime_unchanged_and_requires_little(unpacked):
    source, copy = Path(spacy_ner_grammar.__file__).parent, unpacked["norg"] / "nb_norg"
    for path in (source / "runtime").rglob("*.py"):
        assert (copy / path.relative_to(source)).read_bytes() == path.read_bytes()
    metadata = (unpacked["norg"] / "nb_norg-2.0.dist-info" / "METADATA").read_text(encoding="utf-8")
    assert sorted(re.findall(r"Requires-Dist: ([\w-]+)", metadata)) == ["numpy", "onnxruntime", "spacy"]
    assert "| dev | raw text | 100.0 | 100.0 | 100.0 |" in metadata


def test_a_wheel_loads_beside_this_package(unpacked, monkeypatch):
    monkeypatch.syspath_prepend(unpacked["norg"])
    ours, theirs = spacy.load(RELEASED / "norg"), spacy.load("nb_norg")
    assert type(theirs.get_pipe("norg")).__module__.startswith("nb_norg.")
    text = tiny.texts("norg")[0]
    assert tiny.found(theirs(text), "norg", 6) == tiny.found(ours(text), "norg", 6) != []


def test_the_web_service_in_the_docs(unpacked, monkeypatch):
    monkeypatch.syspath_prepend(unpacked["norg"])
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "export.md").read_text(encoding="utf-8"), re.DOTALL)
    service = {"__name__": "service"}
    exec(next(block for block in blocks if "start_response" in block), service)

    app = service["make_app"]("nb_norg")

    def post(body):
        statuses = []
        request = {"CONTENT_LENGTH": str(len(body)), "wsgi.input": io.BytesIO(body)}
        answer = app(request, lambda status, headers: statuses.append(status[:3]))
        return statuses, json.loads(b"".join(answer))

    statuses, entities = post("Kari Holm bor i Bodø nå .".encode())
    assert statuses == ["200"]
    assert [(each["start"], each["end"], each["label"]) for each in entities] == [
        (0, 9, "PER"),
        (16, 20, "LOC"),
    ]
    assert post(b"a " * 100_000)[0] == ["413"]


def test_a_pipeline_for_shipping_has_no_path_of_this_machine(tmp_path):
    nlp = tiny.overfit("norg")
    nlp.config["paths"].update(train="/home/kari/train.spacy", dev=r"C:\Users\kari\dev.spacy")
    nlp.meta.update(training={"corpus": "/home/kari", "gold": True}, sources=[{"name": "/home/kari/teacher"}])
    wheels.save_for_shipping(nlp, tmp_path)
    assert not [path for path in tmp_path.rglob("*.*") if b"kari" in path.read_bytes()]
    loaded = spacy.load(tmp_path)
    assert (loaded.meta["training"], loaded.meta["sources"]) == ({"gold": True}, [{"name": "teacher"}])
    assert tiny.found(tiny.run(loaded, tiny.texts("norg")[0]), "norg")


@pytest.mark.parametrize("step", ["copying", "building"])
def test_a_full_disk_gives_a_plain_error_and_leaves_nothing(step, tmp_path, monkeypatch):
    def copy(source, destination):
        raise OSError(errno.ENOSPC, "No space left on device")

    def run(command, **options):
        raise subprocess.CalledProcessError(1, command, b"running build\nerror: No space left on device\n")

    if step == "copying":
        monkeypatch.setattr(wheels.shutil, "copyfile", copy)
    else:
        monkeypatch.setattr(wheels, "quiet_subprocess_runner", run)
    with pytest.raises(OSError, match="No space left on device") as caught:
        spacy_ner_grammar.export(RELEASED / "norg", tmp_path / "out", wheel=tmp_path / "wheels")
    assert str(tmp_path / "wheels") in str(caught.value) and "\n" not in str(caught.value)
    assert [path.name for path in tmp_path.rglob("*")] == ["wheels"]


def test_a_cascade_is_exported_and_runs_from_its_wheel_with_no_torch(export_of, tmp_path):
    trained, exported = export_of("norg")
    made = spacy_ner_grammar.cascade(exported.path, trained, tmp_path / "cascade", share=1)
    result = spacy_ner_grammar.export(
        made.path, tmp_path / "exported", wheel=tmp_path, check=trained.parent / "corpus" / "dev.spacy"
    )
    assert result.check.agreement == result.check.f1 == 1
    assert result.load().get_pipe("cascade").cfg["doubt_threshold"] == 0
    with zipfile.ZipFile(result.wheel) as wheel:
        wheel.extractall(tmp_path / "site")
        folders = [bytes(each) for each in (tmp_path.parent, Path(spacy_ner_grammar.__file__).parent)]
        assert not [name for name in wheel.namelist() if any(each in wheel.read(name) for each in folders)]
    script = f"""
import importlib.metadata, sys
sys.modules["torch"] = sys.modules["spacy_ner_grammar"] = None
importlib.metadata.Distribution.entry_points = importlib.metadata.EntryPoints()
sys.path.insert(0, {str(tmp_path / "site")!r})
import nb_norg
nlp = nb_norg.load()
print([entity.text for entity in nlp("Kari Holm bor i Bodø nå .").ents], nlp.get_pipe("cascade").share)
"""
    assert tiny.python("-c", script).strip() == "['Kari Holm', 'Bodø'] 1.0"


def test_a_cascade_of_refitted_exports_gets_a_wheel_with_its_held_out_score(
    export_of, damaged, as_run, tmp_path
):
    trained, exported = export_of("norg")
    gold = [tiny.gold_doc(spacy.blank("nb"), text, found) for text, found in tiny.CORPORA["norg"]]
    splits = {"train": gold[:1], "dev": gold[1:]}
    stage = as_run(exported.path, tmp_path / "run", **splits, is_refitted=True)
    as_run(trained, tmp_path / "run" / "held-out", **splits)
    damaged.add(True)  # So the twin finds nothing, if it is exported as the stage was.
    made = spacy_ner_grammar.cascade(stage, stage, tmp_path / "cascade", curve=())
    (made.path / "notes.txt").write_text("mine")

    result = spacy_ner_grammar.export(made.path, tmp_path / "copy", wheel=tmp_path / "wheels")
    assert made.f1 == result.f1 == 0 and len(result.load()(gold[0].text).ents) == 2
    card = (tmp_path / "wheels" / "nb_norg-1.0.0.md").read_text(encoding="utf-8")
    assert "| dev | raw text | 0.0 | 0.0 | 0.0 |" in card and "then refitted" in card
    with zipfile.ZipFile(result.wheel) as wheel:
        assert not [
            name for name in wheel.namelist() if "notes" in name or bytes(tmp_path) in wheel.read(name)
        ]
