"""`evaluate`, which the command of that name calls too."""

import os
from collections.abc import Iterable
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..errors import InputError
from ..formats import read_docs
from ..formats.labels import Labels
from ..pipeline.loading import load_pipeline
from .figures import run_evaluation
from .result import EvaluationResult

Model = Language | str | Path
Gold = str | Path | Doc | Iterable[str | Path | Doc | Example]


def evaluate(
    model: Model,
    data: Gold,
    *,
    given: str = "text",
    documents: bool = False,
    labels: Labels = None,
    train: Gold | None = None,
    compare: Model | None = None,
    robustness: bool = False,
    spans_key: str | None = None,
) -> EvaluationResult:
    """Score a pipeline against gold entities. The result holds the errors, and is a report in a notebook.

    model: a spaCy pipeline, or its name or folder.
    data: a file or folder that `ner-grammar convert` reads, or several, or gold Docs or Examples.
    given: what the pipeline gets of each sentence: "text", "tokens" or "grammar".
    documents: give it whole documents as raw text, and not one sentence at a time.
    labels: rename, merge and keep only these, in gold and predictions, as in "PERSON=PER,GPE=LOC,ORG".
    train: the training data, to score seen and unseen names apart, and a look-up of its names.
    compare: a second pipeline, whose scores are subtracted from the first's.
    robustness: also score untidy copies of the data.
    spans_key: the span group that holds the predictions, or "ents"; by default found from the components.
    """
    nlp = _pipeline(model)
    other = None if compare is None else _pipeline(compare)
    docs, warnings = _read_gold(data, nlp, sentences=not documents)
    evaluation = run_evaluation(
        nlp,
        docs,
        given=given,
        documents=documents,
        labels=labels,
        train_docs=None if train is None else _read_gold(train, nlp, sentences=False)[0],
        compare=other,
        robustness=robustness,
        spans_key=spans_key,
    )
    evaluation.figures["warnings"] += warnings
    return EvaluationResult(
        evaluation,
        model=_name(model),
        data=str(data) if isinstance(data, str | os.PathLike) else "the gold data",
        other=None if compare is None else _name(compare),
    )


def _pipeline(model: Model) -> Language:
    return model if isinstance(model, Language) else load_pipeline(model)


def _name(model: Model) -> str:
    return f"{model.meta['lang']}_{model.meta['name']}" if isinstance(model, Language) else str(model)


def _read_gold(data: Gold, nlp: Language, *, sentences: bool) -> tuple[list[Doc], list[str]]:
    """The gold Docs, and a warning for each file or folder that needed repairs."""
    docs, warnings = [], []
    for item in [data] if isinstance(data, str | os.PathLike | Doc | Example) else data:
        if isinstance(item, Doc):
            docs.append(item)
        elif isinstance(item, Example):
            docs.append(item.reference)
        elif isinstance(item, str | os.PathLike):
            found, report = read_docs(Path(item), nlp, sentences=sentences)
            docs += found
            if report.repairs:
                warnings.append(
                    f"Repairs and losses in reading the gold: {len(report.repairs):,}, which "
                    f"`ner-grammar convert --sentences` lists. The first: {report.repairs[0]}"
                )
        else:
            raise InputError(f"gold data is paths, Docs or Examples, and this has a {type(item).__name__}")
    return docs, warnings
