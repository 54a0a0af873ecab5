"""What a workflow's variables mean: the folders, and the arguments of `train`."""

from pathlib import Path

import pytest

from scripts.runs import Run


def test_only_a_runs_own_finished_seeds_count():
    for name in "genia", "genia-seed10", "genia-seed2", "genia-stock-seed3", "genia-discontinuous":
        Path(f"training/tcaa-{name}").mkdir(parents=True)
        Path(f"training/tcaa-{name}/history.json").touch()
    Path("training/tcaa-genia-seed1").mkdir()
    assert [run.seed for run in Run("tcaa", seed=5).finished_seeds()] == [0, 2, 10]


def test_the_default_results_are_where_the_docs_say():
    assert [Run(model).output.name for model in ("norg", "bem", "tcaa")] == [
        "norg-norne-nob",
        "bem-weibo",
        "tcaa-genia",
    ]
    assert Run("norg", "dane", "paper", "gold", 1).output == Path("training/norg-dane-paper-gold-seed1")


def test_a_corpus_trains_one_parser_for_all_its_configs_and_seeds(trained_with):
    runs = Run("norg", "norne-nno"), Run("norg", "norne-nno", "paper", "treebank", 2)
    assert {trained_with(run)["parser"] for run in runs} == {Path("training/norg-norne-nno/grammar")}


def test_a_transformer_learns_both_written_standards_and_names_its_encoder(trained_with):
    run = Run("norg", "norne-nno", "transformer", encoder="FacebookAI/xlm-roberta-large")
    assert run.output == Path("training/norg-norne-nno-transformer-xlm-roberta-large")
    options = trained_with(run)
    assert options["output"] == Path("training/norg-norne-nob-transformer-xlm-roberta-large")
    assert (options["extra"], options["grammar"]) == ([Path("corpus/norne-nno/train.spacy")], "none")
    assert (options["encoder"], options["overrides"]["training.max_epochs"]) == (run.encoder, 2)
    alone = trained_with(Run("norg", "dane", "transformer", "pretrained"))
    assert (alone["extra"], alone["grammar"], alone["overrides"]["training.max_epochs"]) == (
        [],
        "pretrained",
        4,
    )


def test_nynorsk_takes_the_finished_transformer_of_bokmal_without_its_scores(trained_with):
    bokmal, nynorsk = (Run("norg", name, "transformer") for name in ("norne-nob", "norne-nno"))
    (bokmal.output / "model-best").mkdir(parents=True)
    for name in "history.json", "model-best/meta.json", "test-text.json":
        (bokmal.output / name).write_text("{}")
    trained_with(nynorsk)
    assert {file.name for file in nynorsk.output.rglob("*.json")} == {"history.json", "meta.json"}


@pytest.mark.parametrize(
    ("corpus", "grammar", "epochs"), [("genia", "none", 1), ("litbank", "pretrained", 3)]
)
def test_a_transformer_reads_the_parse_where_mentions_are_phrases(trained_with, corpus, grammar, epochs):
    options = trained_with(Run("tcaa", corpus, "transformer"))
    assert (options["grammar"], options["overrides"]["training.max_epochs"]) == (grammar, epochs)
    assert (options["output"].name, options["base"]) == (f"tcaa-{corpus}-transformer", "en_core_web_md")
