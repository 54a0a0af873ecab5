"""The command and its checks. Where the graphs do not matter, one that is already traced stands in."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy
import tiny
from typer.testing import CliRunner

from spacy_ner_grammar import export
from spacy_ner_grammar.cli import app
from spacy_ner_grammar.deployment import assembly
from spacy_ner_grammar.deployment.export import int8_tolerance
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.files import locked_folder

pytestmark = pytest.mark.slow


@pytest.fixture
def source(export_of):
    return export_of("norg")[0]


@pytest.fixture
def damaged(export_of, monkeypatch):
    """The set of precisions, by `int8`, at which an export finds no entity."""
    result, precisions = export_of("norg")[1], set()

    def traced(pipe, *, int8, own_vectors):
        parts = result.load().get_pipe("norg").exported.parts
        if int8 in precisions:
            parts.tables["crf_transitions"][:, 1:] = parts.tables["crf_start"][1:] = -100
        return parts

    monkeypatch.setattr(assembly, "export_component", traced)
    return precisions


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
    assert "int8 lost 100.00 F1" in str(result)


@pytest.mark.parametrize(("n_entities", "tolerance"), [(5, 0.5), (500, 0.4), (5000, 0.2)])
def test_auto_forgives_two_entities_but_nothing_that_would_be_refused(n_entities, tolerance):
    assert int8_tolerance(n_entities) == pytest.approx(tolerance)


def test_with_no_dev_split_it_says_that_it_is_unchecked(source, damaged, tmp_path):
    spacy.load(source).to_disk(tmp_path / "model")
    result = export(tmp_path / "model", tmp_path / "out")
    assert result.check is None and "unchecked" in str(result)


def test_no_output_replaces_what_it_should_not(source, exported_copy, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    refusals = [
        (source, {"overwrite": True}, "would replace the trained pipeline"),
        (source.parent, {"overwrite": True}, "would replace the trained pipeline"),
        (tmp_path, {"overwrite": True}, "something other than a pipeline"),
        (tmp_path / "notes.txt", {}, "this is a file"),
        (exported_copy, {}, "--overwrite"),
        (tmp_path / "new", {"wheel": tmp_path / "new" / "dist"}, "cannot go inside"),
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


def test_a_pipeline_with_nothing_to_export_is_refused(exported_copy, tmp_path):
    for model in spacy.blank("nb"), exported_copy:
        with pytest.raises(InputError, match="no trained norg, bem_ner or tcaa"):
            export(model, tmp_path / "out")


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
