"""From a pipeline and gold Docs to all the figures."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError, check_choice
from ..formats.labels import Labels, parse_labels
from .advice import caveats, label_advice, lookup_advice, trained_on
from .gold import Sentence, gold_sentences, in_documents, training_names
from .mistakes import KINDS, Changes, Mistake, find_changes, find_mistakes
from .predicting import INPUT_NAMES, Run, passages, run_pipeline, usable_sentences
from .robustness import robustness_table
from .scores import Figures, calibration, paired_scores, score_tables, threshold_table


class Evaluation(NamedTuple):
    """The figures and the mistakes behind them. `changes` are empty if there is no second pipeline."""

    figures: Figures
    mistakes: list[Mistake]
    changes: Changes


def evaluate_pipeline(
    nlp: Language,
    gold_docs: Iterable[Doc],
    *,
    given: str = "text",
    documents: bool = False,
    spans_key: str | None = None,
    train_docs: Iterable[Doc] | None = None,
    compare: Language | None = None,
) -> Figures:
    """Score a pipeline against gold Docs, and return what `ner-grammar evaluate --json` writes.

    `train_docs` are the Docs of the training data. The other arguments are as for `evaluate`.
    """
    return run_evaluation(
        nlp,
        gold_docs,
        given=given,
        documents=documents,
        spans_key=spans_key,
        train_docs=train_docs,
        compare=compare,
    ).figures


def run_evaluation(
    nlp: Language,
    gold_docs: Iterable[Doc],
    *,
    given: str = "text",
    documents: bool = False,
    labels: Labels = None,
    spans_key: str | None = None,
    train_docs: Iterable[Doc] | None = None,
    compare: Language | None = None,
    robustness: bool = False,
) -> Evaluation:
    """Score loaded pipelines against gold Docs. `evaluate` explains the arguments."""
    check_choice("given", given, tuple(INPUT_NAMES))
    if (documents or robustness) and given != "text":
        raise InputError(f"whole documents and robustness are scored from raw text, but given is {given!r}")
    mapping, docs = parse_labels(labels), list(gold_docs)
    all_sentences = gold_sentences(docs, mapping)
    sentences = usable_sentences(all_sentences, given)
    about_documents = None
    if documents:
        sentences, run_length = in_documents(sentences, spaced=nlp.lang not in ("zh", "ja"))
        about_documents = {"count": sum(1 for _ in passages(sentences)), "run_length": run_length}
    names = None if train_docs is None else training_names(train_docs, mapping)

    run_any = partial(run_pipeline, given=given, spans_key=spans_key, labels=mapping)
    predict: Callable[[list[Sentence]], Run] = partial(run_any, nlp)
    run = predict(sentences)
    mistakes = [mistake for prediction in run.predictions for mistake in find_mistakes(prediction)]
    figures: Figures = {
        "given": given,
        "input": INPUT_NAMES[given],
        "documents": about_documents,
        "labels": mapping.names,
        "sentences": len(sentences),
        "skipped_sentences": len(all_sentences) - len(sentences),
        "held_out": False,
        "unreachable_gold": sum(len(prediction.unreachable) for prediction in run.predictions),
        "ignored_predictions": sum(prediction.ignored for prediction in run.predictions),
        **score_tables(run, names),
        "errors": {kind: sum(mistake.kind == kind for mistake in mistakes) for kind in KINDS},
        "confusion": [
            {"kind": kind, "gold": gold, "predicted": predicted, "count": count}
            for (kind, gold, predicted), count in Counter(m.cell for m in mistakes).most_common()
        ],
        "calibration": calibration(run),
        "thresholds": threshold_table(run),
        "robustness": robustness_table(run, predict) if robustness else None,
        "lookup": None,
        "comparison": None,
    }
    n_nested = figures["nested"]["gold"]
    warnings = [*trained_on(nlp, docs, mapping, "model"), *label_advice(run, mapping)]
    warnings += caveats(run, n_nested, "model")
    if names:
        figures["lookup"] = paired_scores(run, run_pipeline(_lookup_pipeline(names, nlp), sentences))
        warnings += lookup_advice(figures["lookup"])
    changes = Changes([], [])
    if compare is not None:
        predict = partial(run_any, compare, key_required=False)
        other = predict(sentences)
        changes = find_changes(run, other)
        figures["comparison"] = paired_scores(run, other) | {
            "fixed": len(changes.fixed),
            "broke": len(changes.broke),
            "robustness": robustness_table(other, predict) if robustness else None,
        }
        warnings += trained_on(compare, docs, mapping, "second model")
        warnings += caveats(other, n_nested, "second model")
    return Evaluation(figures | {"warnings": warnings}, mistakes, changes)


def _lookup_pipeline(names: dict[str, str], like: Language) -> Language:
    """The baseline that a model has to beat: an `entity_ruler` of the names, in the language of `like`."""
    nlp = spacy.blank(like.lang or "xx")
    nlp.max_length = like.max_length
    patterns = [{"label": label, "pattern": name} for name, label in names.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)  # type: ignore[attr-defined]
    return nlp
