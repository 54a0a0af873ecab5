"""`evaluate`, which the command of that name calls too, and the result that it returns."""

import filecmp
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from spacy.language import Language
from spacy.util import load_meta

from ..annotation.teachers import Teacher, load_teacher
from ..errors import check_choice
from ..formats.labels import Labels
from ..pipeline.provenance import read_provenance
from ..runtime.entities import Entity
from .figures import Evaluation, run_evaluation
from .gold import GoldSource, entity_columns, entity_text, read_gold
from .mistakes import Mistake
from .report.page import in_frame, render_report
from .report.text import format_figures
from .scores import Figures

if TYPE_CHECKING:
    import pandas


class EntityError(NamedTuple):
    """One wrong or missing entity. The offsets of `gold` and `predicted` count characters of `text`.

    `kind` is "missed", "spurious", "wrong_label" or "wrong_boundary". `sentence` counts from 1.
    """

    kind: str
    sentence: int
    text: str
    gold: Entity | None
    gold_text: str | None
    predicted: Entity | None
    predicted_text: str | None
    score: float | None


class EvaluationResult:
    """A pipeline's scores and errors. `print` gives the summary, and a notebook shows the report.

    precision, recall, f1: the strict scores, as fractions.
    figures: every figure, as `ner-grammar evaluate --json` writes them.
    errors: every error, in the order of the data.
    fixed, broke: with `compare`, the errors that only the second pipeline makes, and only the first.
    """

    def __init__(self, evaluation: Evaluation, *, model: str, data: str, other: str | None) -> None:
        self.figures: Figures = evaluation.figures
        self.precision: float = self.figures["overall"]["precision"]
        self.recall: float = self.figures["overall"]["recall"]
        self.f1: float = self.figures["overall"]["f1"]
        self.errors = [_error(mistake) for mistake in evaluation.mistakes]
        self.fixed = [_error(mistake) for mistake in evaluation.changes.fixed]
        self.broke = [_error(mistake) for mistake in evaluation.changes.broke]
        self._evaluation = evaluation
        self._names = model, data, other

    def to_html(self) -> str:
        """The report: one page that needs no network."""
        model, data, other = self._names
        return render_report(self._evaluation, model=model, data=data, other=other)

    def to_pandas(self, table: Literal["scores", "errors"] = "scores") -> "pandas.DataFrame":
        """A row for each label's scores, with `f1_low` and `f1_high`, or with "errors" a row for each error.

        This needs pandas to be installed.
        """
        import pandas

        check_choice("table", table, ("scores", "errors"))
        if table == "errors":
            rows = [
                error._asdict() | entity_columns(error.text, gold=error.gold, predicted=error.predicted)
                for error in self.errors
            ]
            entities = entity_columns("", gold=None, predicted=None)
            return pandas.DataFrame(rows, columns=["kind", "sentence", "text", *entities, "score"])
        rows = []
        for label, score in self.figures["by_label"].items():
            low, high = score["intervals"]["f1"] or (None, None)
            rows.append({"label": label, **score, "f1_low": low, "f1_high": high})
        return pandas.DataFrame(rows).drop(columns="intervals").set_index("label")

    def __str__(self) -> str:
        return format_figures(self.figures)

    def __repr__(self) -> str:
        return f"<EvaluationResult: F1 {100 * self.f1:.1f}, errors: {len(self.errors):,}>"

    def _repr_html_(self) -> str:
        return in_frame(self.to_html())


def _error(mistake: Mistake) -> EntityError:
    text = mistake.prediction.text
    return EntityError(
        kind=mistake.kind,
        sentence=mistake.prediction.sentence.number,
        text=text,
        gold=mistake.gold,
        gold_text=None if mistake.gold is None else entity_text(text, mistake.gold),
        predicted=mistake.predicted,
        predicted_text=None if mistake.predicted is None else entity_text(text, mistake.predicted),
        score=mistake.score,
    )


def evaluate(
    model: Teacher,
    data: GoldSource,
    *,
    given: str = "text",
    documents: bool = False,
    labels: Labels = None,
    train: GoldSource | None = None,
    compare: Teacher | None = None,
    robustness: bool = False,
    spans_key: str | None = None,
    lang: str | None = None,
    gpu_id: int = -1,
) -> EvaluationResult:
    """Score a pipeline against gold entities. The result holds the errors, and is a report in a notebook.

    model: a spaCy pipeline or its name or folder, or any other model that `annotate` runs.
    data: a file or folder that `ner-grammar convert` reads, or several; or Docs, Examples, dicts or
        `(text, {"entities": [(start, end, label)]})` pairs.
    given: what the pipeline gets of each sentence: "text", "tokens" or "grammar".
    documents: give it whole documents as raw text, and not one sentence at a time.
    labels: rename, merge and keep only these, in gold and predictions, as in "PERSON=PER,GPE=LOC,ORG".
    train: the training data, to score seen and unseen names apart, and a look-up of its names.
    compare: a second pipeline, whose scores are subtracted from the first's.
    robustness: also score noisy copies of the data.
    spans_key: the span group that holds the predictions, or "ents"; by default found from the components.
    lang: the language, for a model that is no spaCy pipeline and so brings no tokenizer.
    gpu_id: the GPU that spaCy and PyTorch are to use from now on, or -1 for the CPU.
    """
    first, second = _held_out_pipeline(model, data), _held_out_pipeline(compare, data)
    model, compare = first or model, second or compare
    nlp = load_teacher(model, lang=lang, gpu_id=gpu_id)
    other = None if compare is None else load_teacher(compare, lang=lang or nlp.lang, gpu_id=gpu_id)
    gold = read_gold(data, nlp, sentences=not documents)
    evaluation = run_evaluation(
        nlp,
        gold.docs,
        given=given,
        documents=documents,
        labels=labels,
        train_docs=None if train is None else read_gold(train, nlp).docs,
        compare=other,
        robustness=robustness,
        spans_key=spans_key,
    )
    evaluation.figures["held_out"] = bool(first or second)
    evaluation.figures["warnings"] += gold.warnings
    return EvaluationResult(
        evaluation,
        model=_name(model),
        data=gold.name,
        other=None if compare is None else _name(compare),
    )


def _held_out_pipeline(model: Teacher | None, data: GoldSource) -> Path | None:
    """If `model` was refitted on the dev file `data`, the pipeline of its first run, which held that out."""
    if not (isinstance(model, str | Path) and isinstance(data, str | Path)):
        return None
    if not (Path(model, "meta.json").is_file() and Path(model, "config.cfg").is_file()):
        return None
    if "cascade" in load_meta(Path(model, "meta.json")):
        return None  # Its record is that of its first stage, which is only a part of it.
    provenance = read_provenance(Path(model))
    dev = provenance.held_out_dev
    is_dev = dev and dev.is_file() and Path(data).is_file() and filecmp.cmp(dev, data, shallow=False)
    return provenance.held_out if is_dev else None


def _name(model: Teacher) -> str:
    return f"{model.meta['lang']}_{model.meta['name']}" if isinstance(model, Language) else str(model)
