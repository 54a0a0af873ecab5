"""`spacy_ner_grammar.audit`: every sentence is checked by a model that never saw it."""

import os
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spacy.tokens import Doc

from ..annotation.teachers.loading import blank_pipeline
from ..errors import InputError
from ..evaluation.gold import (
    GoldCorpus,
    GoldSource,
    Sentence,
    entity_columns,
    gold_entities,
    gold_sentences,
    read_gold,
    sentence_docs,
)
from ..evaluation.predicting import Prediction, run_pipeline
from ..evaluation.report.page import in_frame, render_audit
from ..evaluation.report.text import counted, percent
from ..evaluation.suspects import Suspect, find_suspects
from ..files import check_outputs
from ..formats.docs import as_annotated
from ..formats.labels import Labels, parse_labels
from ..formats.outputs.base import json_lines
from ..formats.outputs.tasks import choose_tool, write_tasks
from ..runtime.scoring import Counts
from .train import train

if TYPE_CHECKING:
    import pandas

N_PRINTED = 10


class AuditResult:
    """`suspects` are likely annotation errors, the likeliest first. A notebook shows them as a page."""

    def __init__(
        self,
        suspects: list[Suspect],
        sentences: list[Sentence],
        *,
        data: str,
        method: str,
        warnings: list[str],
    ) -> None:
        self.suspects = suspects
        self.warnings = warnings
        self._sentences = sentences
        self._data = data
        self._method = method

    def to_jsonl(self) -> str:
        """A line of JSON for each suspect."""
        return json_lines(suspect.to_json() for suspect in self.suspects).decode()

    def to_html(self) -> str:
        """One page that needs no network."""
        return render_audit(
            self.suspects, self._sentences, data=self._data, method=self._method, warnings=self.warnings
        )

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each suspect. This needs pandas to be installed."""
        import pandas

        rows = [
            each._asdict() | entity_columns(each.text, annotated=each.annotated, suggested=each.suggested)
            for each in self.suspects
        ]
        columns = [*Suspect._fields, *entity_columns("", annotated=None, suggested=None)]
        return pandas.DataFrame(rows, columns=columns).drop(columns=["annotated", "suggested"])

    def __str__(self) -> str:
        counts = Counter(suspect.kind.replace("_", " ") for suspect in self.suspects)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        lines = [self._method, f"Suspects: {kinds or 'none'}."]
        lines += [f"  {suspect}" for suspect in self.suspects[:N_PRINTED]]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])

    def __repr__(self) -> str:
        return f"<AuditResult: suspects: {len(self.suspects):,}>"

    def _repr_html_(self) -> str:
        return in_frame(self.to_html())


def audit(
    data: GoldSource,
    *,
    lang: str,
    tasks: str | os.PathLike[str] | None = None,
    tool: str | None = None,
    folds: int = 3,
    model: str | None = None,
    config: str | os.PathLike[str] = "default",
    base: str | os.PathLike[str] | None = None,
    grammar: str | None = None,
    format: str | None = None,
    labels: Labels = None,
    overrides: Mapping[str, Any] | None = None,
    gpu_id: int = -1,
    quiet: bool = False,
) -> AuditResult:
    """Rank likely annotation errors, from cross-validated predictions and names labelled in different ways.

    data: a file or folder that `ner-grammar convert` reads, or other gold that `evaluate` takes.
    lang: spaCy's code for the language.
    tasks: a new file for an annotation tool, to hold each document that has a suspect.
    tool: "label-studio" (.json), "prodigy" or "doccano" (.jsonl). By default the first that fits `tasks`.
    folds: how many models to train, each on all folds but one. With 0, only the names are compared.
    model: "norg", "bem" or "tcaa". By default `train` chooses the one that suits the data.
    The other arguments are those of `train`.
    """
    if folds < 2 and folds != 0:
        raise InputError(f"--folds is {folds}, but must be at least 2, or 0 to compare only the names")
    if tool and not tasks:
        raise InputError("--tool is the format of --tasks, which is missing")
    gold = read_gold(data, blank_pipeline(lang), format=format)
    if tasks:
        tool = _check_tasks(Path(tasks), tool, gold)
    mapping = parse_labels(labels)
    sentences = gold_sentences(gold.docs, mapping)
    n_entities = sum(len(sentence.entities) for sentence in sentences)
    checked = f"{counted(n_entities, 'entity', 'entities')} in {counted(len(sentences), 'sentence')}"
    method = f"Checked {checked} against the other occurrences of each name"
    predictions = None
    if folds:
        options = {"config": config, "base": base, "grammar": grammar, "overrides": overrides}
        docs = sentence_docs(gold.docs)
        predictions = _cross_validate(
            sentences,
            docs,
            folds,
            quiet=quiet,
            model=model,
            lang=lang,
            labels=mapping,
            gpu_id=gpu_id,
            **options,
        )
        f1 = percent(Counts.total(prediction.counts for prediction in predictions).f1)
        method += f", and against a model in {folds} folds, which agrees with the annotation at F1 {f1}"
    suspects = find_suspects(sentences, predictions, gold.origins)
    if tasks:
        _write_tasks(suspects, sentences, Path(tasks), tool)
    return AuditResult(suspects, sentences, data=gold.name, method=f"{method}.", warnings=gold.warnings)


def _check_tasks(path: Path, tool: str | None, gold: GoldCorpus) -> str:
    """Refuse, before any training, tasks that would lose something. Returns the tool."""
    check_outputs([path], gold.paths)
    tool = choose_tool(path, tool)
    if path.exists():
        raise InputError("this file exists, and may hold corrections: name another", path)
    if tool != "label-studio" and any(len(e.fragments) > 1 for doc in gold.docs for e in gold_entities(doc)):
        raise InputError(
            f"{tool} cannot keep discontinuous entities: name a .json file, for Label Studio", path
        )
    return tool


def _write_tasks(suspects: list[Suspect], sentences: list[Sentence], path: Path, tool: str | None) -> None:
    """A task is a whole document as it is annotated, so that its corrected copy can replace it."""
    changes: defaultdict[Doc, list[str]] = defaultdict(list)
    for suspect in suspects:
        changes[sentences[suspect.sentence - 1].span.doc].append(suspect.change)
    rows = []
    for number, (doc, suggested) in enumerate(changes.items(), 1):
        row, note = as_annotated(doc, number), {"suspects": "; ".join(suggested)}
        # Prodigy shows only what is under "meta".
        row.record.fields.update({"meta": note} if tool == "prodigy" else note)
        rows.append(row)
    write_tasks(rows, path, tool, "ner-grammar audit")


def _assign_folds(sentences: list[Sentence], n_folds: int) -> list[int]:
    """A fold for each sentence. Copies of a text share one, and every fold has about as many entities."""
    n_entities: dict[str, int] = {}
    for sentence in sentences:
        n_entities[sentence.text] = max(len(sentence.entities), n_entities.get(sentence.text, 0))
    n_useful = sum(count > 0 for count in n_entities.values())
    if n_useful < n_folds:
        raise InputError(
            f"{n_folds} folds need as many different sentences with entities, and the data has {n_useful}. "
            "With --folds 0, only the names are compared."
        )
    texts = list(n_entities)
    random.Random(0).shuffle(texts)
    texts.sort(key=n_entities.__getitem__, reverse=True)
    fold_of = {text: index % n_folds for index, text in enumerate(texts)}
    return [fold_of[sentence.text] for sentence in sentences]


def _cross_validate(
    sentences: list[Sentence], docs: list[Doc], n_folds: int, *, quiet: bool, **options: Any
) -> list[Prediction]:
    """Predict each sentence from the other folds. `docs` has a Doc for each, and `options` go to `train`."""
    folds = list(zip(sentences, docs, _assign_folds(sentences, n_folds), strict=True))
    predictions = []
    for current in range(n_folds):
        held_out = [sentence for sentence, _, fold in folds if fold == current]
        rest = [doc for _, doc, fold in folds if fold != current]
        if not quiet:
            print(f"Fold {current + 1} of {n_folds}: training on {len(rest):,} sentences.", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            # As dev, the fold chooses only the epoch and the calibration, and all the rest is trained on.
            dev = [doc for _, doc, fold in folds if fold == current]
            nlp = train(rest, dev, output=folder, refit=False, quiet=True, **options).load()
            predictions += run_pipeline(nlp, held_out).predictions
    return sorted(predictions, key=lambda prediction: prediction.sentence.number)
