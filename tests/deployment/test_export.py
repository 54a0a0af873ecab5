"""The command and its checks. Where the graphs do not matter, one that is already traced stands in."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import spacy
import tiny
from typer.testing import CliRunner

from spacy_ner_grammar import export
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.deployment import assembly
from spacy_ner_grammar.deployment.card import model_card
from spacy_ner_grammar.deployment.export import find_fault
from spacy_ner_grammar.deployment.held_out import Predictions
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import locked_folder
from spacy_ner_grammar.formats import write_docs
from spacy_ner_grammar.pipeline.provenance import read_provenance
from spacy_ner_grammar.runtime.learned import Calibration

pytestmark = pytest.mark.slow


@pytest.fixture
def source(export_of):
    return export_of("norg")[0]


@pytest.fixture
def gold():
    """Four sentences, of which the first three have two entities each."""
    return [tiny.gold_doc(spacy.blank("nb"), text, found) for text, found in tiny.CORPORA["norg"]]


def card_of(result):
    return model_card(result.load(), result.path)


def test_the_dev_split_beside_the_model_is_checked_on(export_of, factory):
    check = export_of(factory)[1].check
    assert (check.trained_f1, check.f1, check.agreement) == (1, 1, 1)


def test_the_command_prints_the_check(source, damaged, tmp_path):
    result = CliRunner().invoke(app, ["export", str(source), str(tmp_path / "out"), "--name", "mine"])
    for line in "F1: 100.00 trained, 100.00 exported.", "Agreement: 100.00%", "Speed-up: ", "out (int8)":
        assert line in result.output
    assert spacy.load(tmp_path / "out").meta["name"] == "mine"


def test_a_lossy_export_is_refused_and_leaves_the_old_one(source, damaged, exported_copy):
    damaged.add(True)
    before = (exported_copy / "norg" / "tables.npz").read_bytes()
    with pytest.raises(InputError, match=r"F1 falls from 100\.00 to 0\.00.*--precision float"):
        export(source, exported_copy, precision="int8", overwrite=True)
    assert (exported_copy / "norg" / "tables.npz").read_bytes() == before


def test_auto_turns_to_floats_where_integers_lose(source, damaged, tmp_path):
    damaged.add(True)
    result = export(source, tmp_path / "out")
    assert (result.precision, result.check.f1) == ("float", 1)
    assert "in int8 F1 falls from 100.00 to 0.00, so the export is in floats" in str(result)


@pytest.mark.parametrize(
    ("n_entities", "n_lost", "has_gold", "fault"),
    [
        (160, 8, True, None),  # 2.6 F1, all one way.
        (5000, 250, True, "F1 falls from 100.00 to 97.44"),
        (5000, 20, True, None),
        (6, 1, True, None),
        (12, 8, True, "only 50% of the entities"),
        (1, 1, True, "only 0% of the entities"),
        (5000, 250, False, None),
        (160, 80, False, "only 67% of the entities"),
    ],
)
def test_only_a_loss_beyond_noise_or_a_broken_export_is_a_fault(n_entities, n_lost, has_gold, fault):
    # Where the trained pipeline is always wrong, F1 cannot fall, and only agreement shows a fault.
    wanted = "other" if "only" in (fault or "") else "found"
    sentences = [SimpleNamespace(entities=[wanted])] * n_entities
    trained = Predictions(sentences, [{"found": 1.0}] * n_entities, 1)
    exported = trained._replace(entities=[{}] * n_lost + trained.entities[n_lost:])
    found = find_fault(exported, trained, 0.005, has_gold=has_gold)
    assert found is None if fault is None else fault in found


def test_sentences_that_were_trained_on_are_never_scored(source, damaged, as_run, gold, tmp_path):
    nlp = spacy.blank("nb")
    as_one_text = tiny.gold_doc(nlp, "KARI HOLM bor i Bodø nå. Ola reiste til Mo i Rana igjen.", [])
    model = as_run(source, tmp_path / "run", train=[as_one_text], dev=gold[2:])
    wrong = tiny.gold_doc(nlp, gold[2].text, [("PER", "Ola"), ("LOC", "Kari Holm")])
    result = export(model, tmp_path / "out", check=iter([*gold[:2], wrong]))
    assert result.f1 == result.check.trained_f1 == 0.5
    assert "2 of the 3 sentences of the gold data were trained on" in str(result)
    assert read_provenance(result.path).train == tmp_path / "run" / "corpus" / "train.spacy"
    with pytest.raises(InputError, match="trained on the data to check on"):
        export(model, tmp_path / "none", check=gold[:2])


def test_after_a_refit_the_check_is_agreement_and_the_card_has_the_held_out_score(
    source, damaged, as_run, gold, tmp_path
):
    performance = {"ents_p": 0.4, "ents_r": 0.6, "ents_f": 0.48}
    model = as_run(
        source, tmp_path / "run", train=gold[:1], dev=gold[1:], is_refitted=True, performance=performance
    )
    damaged.add(True)
    result = export(model, tmp_path / "out")
    assert (result.precision, result.check.agreement, result.check.f1, result.f1) == ("float", 1, None, 0.48)
    assert "F1 on dev, before the refit: 48.00" in str(result)
    for card in card_of(result), card_of(export(result.path, tmp_path / "copy")):
        assert "| dev | raw text | 40.0 | 60.0 | 48.0 |" in card and "100.0" not in card
        assert "then refitted" in card and "before export" in card


@pytest.mark.parametrize("is_gold", [True, False])
def test_without_gold_a_card_claims_agreement_and_no_calibration(export_of, as_run, gold, tmp_path, is_gold):
    nlp = export_of("norg")[1].load()
    nlp.get_pipe("norg").learned.calibration = Calibration(1.0, 0.5)
    nlp.meta["measurements"] = []
    nlp.to_disk(tmp_path / "calibrated")
    model = as_run(tmp_path / "calibrated", tmp_path / "run", train=gold[:1], dev=gold[1:], is_gold=is_gold)
    for number, check in enumerate([True, tmp_path / "run" / "corpus" / "dev.spacy"]):
        card = card_of(export(model, tmp_path / str(number), check=check))
        split = "dev" if is_gold else "dev, agreement with its teacher"
        assert f"| {split} | raw text | 100.0 | 100.0 | 100.0 |" in card
        assert ("are calibrated" if is_gold else "are not calibrated") in card


def test_beside_spacys_own_ner_the_card_is_of_the_whole_pipeline(source, damaged, gold, tmp_path):
    nlp = spacy.blank("nb")
    nlp.add_pipe("ner").add_label("DATE")
    nlp.initialize()
    # The ruler takes every token that is left, so the untrained `ner` has none to guess at.
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "WORD", "pattern": [{"ENT_TYPE": ""}]}])
    trained = spacy.load(source)
    nlp.vocab.vectors = trained.vocab.vectors
    nlp.add_pipe("norg", source=trained, first=True)
    stock = {"name": "core_news_sm", "version": "3.8.0", "description": "For CPU", "license": "MIT"}
    nlp.meta.update(stock, performance={"ents_p": 0.85, "ents_r": 0.85, "ents_f": 0.85})

    result = export(nlp, tmp_path / "out", check=gold)
    assert {entity.label_ for entity in result.load()(gold[0].text).ents} == {"LOC", "PER", "WORD"}
    card = card_of(result)
    assert card.startswith("# nb_core_news_sm_norg 1.0.0\n") and "For CPU" not in card
    assert "| nb\\_core\\_news\\_sm 3.8.0 | not recorded | MIT |" in card
    assert "- `norg`: LOC, PER\n- `entity_ruler`: WORD\n- `ner`: DATE" in card
    assert "| 100.0 | 100.0 | 100.0 |" in card and "cover only LOC, PER" in card
    assert "None was measured" in card_of(export(nlp, tmp_path / "unchecked", check=False))
    assert stock.items() <= nlp.meta.items()


def test_the_version_and_threshold_are_saved_and_the_scores_follow(source, damaged, export_of, tmp_path):
    nlp = spacy.load(source)
    dev = source.parent / "corpus" / "dev.spacy"
    for number, model in enumerate([nlp, export_of("norg")[1].path]):
        result = export(model, tmp_path / str(number), version="v2.1", threshold=1.0, check=dev)
        loaded = result.load()
        assert (loaded.meta["version"], loaded.get_pipe("norg").cfg["threshold"], result.f1) == ("2.1", 1, 0)
    assert nlp.get_pipe("norg").cfg["threshold"] == nlp.get_pipe_config("norg")["threshold"] == 0
    card = card_of(export(export_of("norg")[1].path, tmp_path / "unchecked", threshold=0.9, check=False))
    assert "at a threshold of 0.0, and this pipeline's is 0.9" in card


def test_a_label_gets_its_own_threshold_and_the_others_keep_theirs(export_of, tmp_path):
    first = export(export_of("norg")[1].path, tmp_path / "first", threshold="0.1,PER=0.2", check=False)
    second = export(first.path, tmp_path / "second", threshold={"LOC": 1}, check=False)
    assert [span.label_ for span in second.load()(tiny.texts("norg")[0]).ents] == ["PER"]
    assert "score under 0.1 (1.0 for LOC, 0.2 for PER)." in card_of(second)
    with pytest.raises(InputError, match="threshold names 'PERSON'"):
        export(first.path, tmp_path / "third", threshold="PERSON=0.5")


def test_an_export_is_copied_and_measured(export_of, factory, tmp_path):
    first = export_of(factory)[1]
    result = export(first.path, tmp_path / "copy")
    assert (result.precision, result.check, result.f1) == (first.precision, None, 1)
    assert result.words_per_second > 0 and result.warnings == []
    text = tiny.texts(factory)[0]
    assert tiny.found(result.load()(text), factory, 6) == tiny.found(first.load()(text), factory, 6) != []
    with pytest.raises(InputError, match="exported already"):
        export(first.path, tmp_path / "other", precision="int8" if first.precision == "float" else "float")


def test_no_word_of_the_text_is_saved_and_the_users_files_stay(source, damaged, exported_copy, tmp_path):
    nlp = spacy.load(source)
    nlp.add_pipe("doc_cleaner")  # It keeps the trained pipeline's vocabulary.
    check = tmp_path / "check.spacy"
    write_docs([tiny.gold_doc(spacy.blank("nb"), "Quorvathine bor i Bodø .", [("LOC", "Bodø")])], check)
    shutil.copy(source / "config.cfg", exported_copy / "notes.txt")
    export(nlp, exported_copy, check=check, overwrite=True)
    assert "Quorvathine" in nlp.vocab.strings
    files = [path for path in exported_copy.rglob("*") if path.is_file()]
    assert exported_copy / "notes.txt" in files
    assert not [path for path in files if b"uorvathine" in path.read_bytes()]


def test_a_wrong_argument_is_reported_before_pytorch_loads(source, tmp_path):
    program = """
import sys
from spacy_ner_grammar.cli import app
for line in sys.argv[1:]:
    try:
        app(line.split("|"), standalone_mode=False)
    except ValueError as error:
        print(error)
print("torch" in sys.modules)
"""
    new = tmp_path / "new"
    mistakes = {
        f"export|{tmp_path}/missing|{new}": "no such folder",
        f"export|{source}|{new}|--check|missing.jsonl": "missing.jsonl: there is no such file",
        f"export|{source}|{new}|--version|first": "such as 1.0.0",
        f"export|{source}|{new}|--threshold|60": "from 0 to 1",
        f"cascade|{source}|{source}|--output|{source}": "would overwrite the input",
        f"cascade|{source}|{source}|--output|{new}|--dev|missing.jsonl": "there is no such file",
    }
    *messages, has_torch = tiny.python("-c", program, *mistakes).splitlines()
    assert all(part in message for part, message in zip(mistakes.values(), messages, strict=True))
    assert has_torch == "False"


def test_with_no_dev_split_it_says_that_it_is_unchecked(source, damaged, tmp_path):
    spacy.load(source).to_disk(tmp_path / "model")
    result = export(tmp_path / "model", tmp_path / "out")
    assert result.check is None and "unchecked" in str(result)


def test_no_output_replaces_what_it_should_not(source, exported_copy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in tmp_path / "gold" / "a.jsonl", exported_copy / "gold.jsonl", tmp_path / "other" / "meta.json":
        path.parent.mkdir(exist_ok=True)
        path.write_text("{}")
    refusals = [
        (source, {"overwrite": True}, "would overwrite the input"),
        (source.parent, {"overwrite": True}, "would overwrite the input"),
        (tmp_path, {"overwrite": True}, "something other than a pipeline"),
        (tmp_path / "notes.txt", {}, "this is a file"),
        (exported_copy, {}, "--overwrite"),
        (tmp_path / "new", {"wheel": tmp_path / "new" / "dist"}, "cannot go inside"),
        (tmp_path / "new", {"wheel": source / "dist"}, "inside the input"),
        (tmp_path / "new", {"wheel": tmp_path / "gold", "check": tmp_path / "gold"}, "inside the input"),
        (tmp_path / "gold" / "new", {"check": [tmp_path / "gold"]}, "inside the input"),
        (exported_copy, {"check": exported_copy / "gold.jsonl", "overwrite": True}, "overwrite the input"),
        (tmp_path / "other", {"overwrite": True}, "something other than a pipeline"),
    ]
    for output, options, message in refusals:
        with pytest.raises(InputError, match=message):
            export(source, output, **options)


def test_a_folder_that_another_run_is_writing_is_refused(source, tmp_path):
    output = tmp_path / "out"
    with (
        locked_folder(output),
        ThreadPoolExecutor(1) as other,
        pytest.raises(InputError, match="another run"),
    ):
        other.submit(export, source, output, check=False).result()


def test_a_pipeline_with_nothing_to_export_is_refused(tmp_path):
    with pytest.raises(InputError, match="no trained norg, bem_ner or tcaa"):
        export(spacy.blank("nb"), tmp_path / "out")


def test_upstream_components_stay_only_if_something_may_read_them(source, damaged):
    nlp = spacy.load(source)
    nlp.add_pipe("sentencizer", first=True)
    assert assembly.export_pipeline(nlp, int8=True).pipe_names == ["norg"]
    nlp.add_pipe("entity_ruler", before="norg").add_patterns([{"label": "CITY", "pattern": "Bodø"}])
    exported = assembly.export_pipeline(nlp, int8=True)
    assert exported.pipe_names == ["sentencizer", "entity_ruler", "norg"]
    assert [span.label_ for span in exported(tiny.texts("norg")[0]).ents] == ["PER", "CITY"]


def test_a_model_that_reads_by_sentence_keeps_the_sentence_marks(damaged):
    nlp = tiny.untrained("norg", {"grammar": False}, version=1)
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    nlp.add_pipe("sentencizer", first=True)
    assert assembly.export_pipeline(nlp, int8=True).pipe_names == ["sentencizer", "norg"]
