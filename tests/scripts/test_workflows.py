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

from scripts import __main__ as commands
from scripts import ablations
from scripts.ablations import discontinuous_f1, inner_recall, paper_runs, write_paper
from scripts.papers import PAPERS, Ablation, SmallAblation, Table
from scripts.runs import Run
from scripts.writing import RECORDS
from spacy_ner_grammar.evaluation import evaluate_pipeline
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.models.table import MODELS
from spacy_ner_grammar.runtime.entities import Entity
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
    page = Path(shutil.copy(DOCS / "norg.md", checkout))
    runs = [run for run in PAPERS["norg"]["norg"].rows if run.name in ("whole", "lstm")]
    monkeypatch.setitem(PAPERS, "norg", {"norg": Table("dev", [runs])})
    train = Ablation.train

    def stop_at_the_second(run, gpu_id):
        if run.output == runs[1].output:
            raise KeyboardInterrupt
        train(run, gpu_id)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ablation, "train", stop_at_the_second)
        commands.ablate("norg", 0, page)
    assert [bool(row["Strict"]) for row in table(page, "norg")] == [True, False]
    assert not (checkout / "norg-curves.png").exists()

    commands.ablate("norg", 0, page)
    for run, row in zip(runs, table(page, "norg"), strict=True):
        found = figures(run, "dev")
        expected = (f"{100 * found[group]['f1']:.1f}" for group in ("boundary_only", "overall"))
        assert list(row.values())[:4] == [run.title, f"{run.published:.2f}", *expected]
    assert re.match(r"[+-]\d+\.\d \[", table(page, "norg")[1]["Difference"])
    assert (checkout / "norg-curves.png").read_bytes().startswith(b"\x89PNG")

    # A record spares the training only at the commit that made it.
    monkeypatch.setattr(Ablation, "train", stop_at_the_second)
    ablations.measure_row(runs[1], "dev", RECORDS)
    monkeypatch.setattr(ablations, "current_commit", lambda: "later")
    with pytest.raises(KeyboardInterrupt):
        ablations.measure_row(runs[1], "dev", RECORDS)


def test_a_row_on_a_small_corpus_reads_that_corpus_in_its_language(checkout):
    folder = checkout / "corpora/small/tweets"
    folder.mkdir(parents=True)
    (folder / "dev.jsonl").write_text(
        '{"text": "Ask Eva", "spans": [{"start": 4, "end": 7, "label": "PER"}]}'
    )
    run = SmallAblation("norg", "tweets", grammar="pretrained")
    assert [len(sentence.entities) for sentence in run.sentences("dev")] == [1]
    assert (run.options()["base"], run.grammar_source) == ("en_core_web_md", "pretrained")


def test_a_row_on_a_small_corpus_that_the_user_lacks_is_passed_over(checkout, capsys):
    ablations.measure_row(SmallAblation("norg", "science", grammar="none"), "dev", RECORDS)
    assert "Passing over norg-science-none: the small corpora have no download" in capsys.readouterr().out
    assert not RECORDS.exists()


def test_no_two_rows_share_a_folder_and_the_grammar_table_has_three_seeds():
    runs = [run for model in PAPERS for run, _ in paper_runs(model, 5)]
    assert len({run.output for run in runs}) == len(runs)
    assert [run.seed for run in runs if run.title == "`turku`, none"] == [5, 6, 7]


def config_and_settings(run):
    """The run's config, and the settings that its component gets once spaCy has merged in the defaults."""
    config, name = override(shipped_config(run.model, run.config), run.overrides()), MODELS[run.model].factory
    pipe = spacy.blank("xx").add_pipe(name, config={"model": config["components"][name]["model"]})
    return config, pipe.model.settings


@pytest.mark.parametrize("model", PAPERS)
def test_every_ablation_is_a_valid_model_of_its_own(model):
    runs = PAPERS[model][model].rows
    assert len({(repr(config_and_settings(run)[1]), run.options()["base"]) for run in runs}) == len(runs)


@pytest.mark.parametrize("model", ["norg", "bem"])
def test_a_flat_models_ablations_are_the_published_architecture_on_plain_sentences(model):
    for run in PAPERS[model][model].rows:
        config, settings = config_and_settings(run)
        assert config["components"][MODELS[model].factory]["model"]["@architectures"].endswith(".v1")
        assert not settings.whole_documents
        assert model == "bem" or not (settings.words.pieces or settings.words.normalise)
        assert not any(
            map(config["corpora"]["train"].get, ["augmenter", "passage_tokens", "upstream_dropout"])
        )
        assert run.output.parent.name == "ablations" or (run.config == "paper" and not run.settings)


def test_tcaas_ablations_vary_the_default_for_one_length_and_never_replace_the_usual_run():
    whole, *variants = PAPERS["tcaa"]["tcaa"].rows
    assert not whole.settings
    for run in whole, *variants:
        assert (
            run.config == "default" and run.output.parent.name == "ablations" and run.others == whole.others
        )


def test_inner_and_discontinuous_entities_are_scored_apart():
    outer, inner, missed = (Entity((edges,), "DNA") for edges in ((0, 9), (0, 4), (5, 9)))
    parts, spurious = Entity(((10, 11), (16, 20)), "DNA"), Entity(((12, 13), (16, 20)), "DNA")
    found, gold = [{outer, inner}, {parts, spurious}], [{outer, inner, missed}, {parts}]
    assert (inner_recall(found, gold), discontinuous_f1(found, gold)) == (50.0, 66.67)
    assert inner_recall(found, [{outer}, set()]) is discontinuous_f1(found, [{outer}, set()]) is None


def test_table_7_of_bem_ner_fuses_only_the_named_features_and_learns_no_weight():
    rows = {run.published: run for run in PAPERS["bem"]["bem"].rows}
    for published, tasks in (63.81, {"start"}), (63.65, {"end"}), (64.03, {"start", "end"}):
        sizes = {"n_labels": 1, "vector_width": 2, "encoded_width": 0}
        head = config_and_settings(rows[published])[1].network(sizes).head
        assert set(head.fusion) == {"attention", *tasks} and set(head.encoders) == {"start", "end"}
        assert not any(weight.requires_grad for weight in head.fusion.values())


@pytest.mark.parametrize("model", PAPERS)
def test_a_papers_tables_have_its_rows_and_are_what_the_records_give(model, table, tmp_path):
    original = DOCS / f"{MODELS[model].factory}.md"
    for name, wanted in PAPERS[model].items():
        assert [row["Model"] for row in table(original, name)] == [row.title for row in wanted.rows]
    page = Path(shutil.copy(original, tmp_path))
    write_paper(model, DOCS.parent / RECORDS, page)
    assert page.read_text("utf-8") == original.read_text("utf-8")
