"""`spacy_ner_grammar.audit`: every sentence is checked by a model that never saw it."""

import json
import os
import random
import tempfile
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..annotation.teachers.loading import blank_pipeline
from ..errors import InputError
from ..evaluation.gold import GoldSource, Sentence, entity_columns, gold_sentences, read_gold
from ..evaluation.mistakes import depths
from ..evaluation.predicting import Prediction, run_pipeline
from ..evaluation.report.page import in_frame, render_audit
from ..evaluation.report.text import counted, percent
from ..evaluation.suspects import Suspect, find_suspects
from ..formats.labels import Labels, parse_labels
from ..runtime.scoring import Counts
from ..training.api import train

if TYPE_CHECKING:
    import pandas

N_PRINTED = 10
# With a larger share of nested or discontinuous entities, a flat model would suspect too many of them.
_FEW_NESTED = 0.02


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
        return "".join(json.dumps(suspect.to_json(), ensure_ascii=False) + "\n" for suspect in self.suspects)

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

    data: a file or folder that `ner-grammar convert` reads, or several, or gold Docs or Examples.
    lang: spaCy's code for the language.
    folds: how many models to train, each on all folds but one. With 0, only the names are compared.
    model: "norg", "bem" or "tcaa". By default tcaa for nested data, or else bem for Chinese, or else norg.
    The other arguments are those of `train`.
    """
    if folds < 2 and folds != 0:
        raise InputError(f"--folds is {folds}, but must be at least 2, or 0 to compare only the names")
    gold = read_gold(data, blank_pipeline(lang), sentences=True, format=format)
    mapping = parse_labels(labels)
    sentences = gold_sentences(gold.docs, mapping)
    n_entities = sum(len(sentence.entities) for sentence in sentences)
    checked = f"{counted(n_entities, 'entity', 'entities')} in {counted(len(sentences), 'sentence')}"
    method = f"Checked {checked} against the other occurrences of each name"
    predictions = None
    if folds:
        model = model or _suitable_model(sentences, lang)
        options = {"config": config, "base": base, "grammar": grammar, "overrides": overrides}
        predictions = _cross_validate(
            sentences, folds, quiet=quiet, model=model, lang=lang, labels=mapping, gpu_id=gpu_id, **options
        )
        f1 = percent(Counts.total(prediction.counts for prediction in predictions).f1)
        method += f", and against {model} in {folds} folds, which agrees with the annotation at F1 {f1}"
    suspects = find_suspects(sentences, predictions, gold.origins)
    return AuditResult(suspects, sentences, data=gold.name, method=f"{method}.", warnings=gold.warnings)


def _suitable_model(sentences: list[Sentence], lang: str) -> str:
    not_flat = [
        depth > 0 or len(entity.fragments) > 1
        for sentence in sentences
        for entity, depth in depths((), set(sentence.entities)).items()
    ]
    if sum(not_flat) > _FEW_NESTED * len(not_flat):
        return "tcaa"
    return "bem" if lang == "zh" else "norg"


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
    sentences: list[Sentence], n_folds: int, *, quiet: bool, **options: Any
) -> list[Prediction]:
    """Predict each sentence, which is a Doc of its own, from the other folds. `options` go to `train`."""
    folds = list(zip(sentences, _assign_folds(sentences, n_folds), strict=True))
    predictions = []
    for current in range(n_folds):
        held_out = [sentence for sentence, fold in folds if fold == current]
        rest = [sentence.span.doc for sentence, fold in folds if fold != current]
        if not quiet:
            print(f"Fold {current + 1} of {n_folds}: training on {len(rest):,} sentences.", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            # As dev, the fold chooses only the epoch and the calibration, and all the rest is trained on.
            dev = [sentence.span.doc for sentence in held_out]
            nlp = train(rest, dev, output=folder, refit=False, quiet=True, **options).load()
            predictions += run_pipeline(nlp, held_out).predictions
    return sorted(predictions, key=lambda prediction: prediction.sentence.number)
