"""The workflows that train several models, on the sample corpus and for a few steps each."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
import spacy
import srsly
from spacy.tokens import DocBin
from spacy.util import registry

from scripts import __main__ as commands
from scripts.ablations import PAPERS, Ablation, paper_runs
from scripts.runs import Run
from scripts.writing import write_rows
from spacy_ner_grammar.evaluation import evaluate_pipeline
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.models.table import MODELS
from spacy_ner_grammar.training.config import override, shipped_config

pytestmark = pytest.mark.slow
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def checkout(tmp_path, monkeypatch, sample, base):
    files = {"nob/train": "dev", "nob/dev": "test", "nob/test": "test"}
    files |= {"nno/train": "train", "nno/dev": "test", "nno/test": "test"}
    for name, split in files.items():
        path = tmp_path / "corpora" / f"norne-{name}.conllu.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress((sample / f"{split}.conllu").read_bytes()))
    (tmp_path / "pipelines/nb_core_news_md").mkdir(parents=True)
    (tmp_path / "pipelines/nb_core_news_md/nb_core_news_md-0").symlink_to(base)
    for name in "corpora", "pipelines":
        monkeypatch.setenv(f"NER_GRAMMAR_{name.upper()}", str(tmp_path / name))
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", "--training.max_steps 20")
    commands.prepare("norg", "norne-nob", "none")
    return tmp_path


def figures(run, split):
    nlp = spacy.load(run.output / "model-best")
    return evaluate_pipeline(nlp, read_docs(run.data(split), nlp)[0], given=run.inputs[0])


def test_the_benchmark_gives_the_scorers_figures_for_every_finished_model(checkout, table):
    page = Path(shutil.copy(DOCS / "results.md", checkout))
    commands.distill("norg", "norne-nob", "paper", "default", 0)
    commands.benchmark("norne-nob", "none", 1, page)
    row, documents = table(page, "benchmark")
    assert (row["Input"], documents["Input"]) == ("raw text", "whole documents")
    nlp = spacy.load(Run("norg").output / "model-best")
    whole = evaluate_pipeline(nlp, read_docs(Run("norg").data("test"), nlp)[0], documents=True)
    assert documents["Default"].split("<br>")[0] == f"{100 * whole['overall']['f1']:.1f}"
    assert len(list(checkout.glob("benchmarks/records/norne-nob/*.json"))) == 3
    for config, title in ("stock", "Baseline"), ("default", "Default"), ("distilled", "Distilled"):
        f1 = 100 * figures(Run("norg", config=config), "test")["overall"]["f1"]
        assert row[title].split("<br>")[0] == f"{f1:.1f}"
    assert not row["Default"].startswith("0.0")

    student = Run("norg", config="distilled").output
    assert "NorNE Nynorsk" in str(json.loads((student / "model-best/meta.json").read_bytes())["sources"])
    vocab = spacy.blank("nb").vocab
    taught = {row["text"] for row in srsly.read_jsonl(student / "silver.jsonl")}
    related, test = (
        {doc.text.strip() for path in paths for doc in DocBin().from_disk(path).get_docs(vocab)}
        for paths in (
            [Path("corpus/norne-nno/train.spacy")],
            [Path("corpus/norne-nob/test.spacy")],
        )
    )
    # The related text is larger than the gold, so the teacher gets no copies with swapped names.
    assert taught and taught <= related and not taught & test


def test_a_paper_gets_each_row_as_it_ends_and_then_its_plots(checkout, table, monkeypatch):
    page = Path(shutil.copy(DOCS / "papers.md", checkout))
    (runs,), (_, grammars) = PAPERS["norg"].values()
    runs = [run for run in runs if run.name in ("whole", "lstm")]
    monkeypatch.setitem(PAPERS, "norg", {"norg": [runs], "grammar": [grammars[::2]]})
    write_rows(page, "norg", [[run.title, "", "earlier", "earlier", ""] for run in runs])
    train = Ablation.train

    def stop_at_the_second(run, gpu_id):
        if run.output == runs[1].output:
            raise KeyboardInterrupt
        train(run, gpu_id)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ablation, "train", stop_at_the_second)
        commands.ablate("norg", 0, page)
    assert [row["Strict"] == "earlier" for row in table(page, "norg")] == [False, True]
    assert not (checkout / "norg-curves.png").exists()

    commands.ablate("norg", 0, page)
    for run, row in zip(runs, table(page, "norg"), strict=True):
        found = figures(run, "dev")
        expected = (f"{100 * found[group]['f1']:.1f}" for group in ("boundary_only", "overall"))
        assert list(row.values())[:4] == [run.title, f"{run.published:.2f}", *expected]
    assert re.match(r"[+-]\d+\.\d \[", table(page, "grammar")[1]["Difference"])
    assert (checkout / "norg-curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("model", PAPERS)
def test_every_ablation_is_a_valid_model_of_its_own(model):
    runs, seen, name = paper_runs(model, 0), set(), MODELS[model].factory
    for run in runs:
        block = override(shipped_config(model, run.config), run.overrides())["components"][name]["model"]
        settings = registry.resolve({"model": block})["model"].settings
        seen.add((repr(settings), run.grammar))
    assert len(seen) == len(runs)


def test_every_ablation_of_norg_is_the_first_architecture_as_the_page_says():
    for run in paper_runs("norg", 0):
        config = override(shipped_config("norg", run.config), run.overrides())
        model, reader = config["components"]["norg"]["model"], config["corpora"]["train"]
        assert model["@architectures"].endswith("NorG.v1") and model["words"]["@misc"].endswith("Words.v1")
        assert not model["words"].get("pieces")
        assert not any(map(reader.get, ["augmenter", "passage_tokens", "upstream_dropout"]))
        assert run.output.parent.name == "ablations"


def test_a_run_in_two_tables_is_plotted_under_its_first_title():
    assert [run.title for run in paper_runs("norg", 0) if run.name == "whole"] == ["NorG"]
