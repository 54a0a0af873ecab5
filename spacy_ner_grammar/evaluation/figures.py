"""From a pipeline and gold Docs to all the figures."""

from collections import Counter
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError, check_choice
from ..formats.labels import Labels, parse_labels
from .given import INPUT_NAMES, usable_sentences
from .gold import Sentence, gold_sentences
from .lookup import lookup_pipeline, training_names
from .passages import in_documents, passages
from .predicting import Run, run_pipeline
from .report.caveats import caveats, label_advice, lookup_advice
from .robustness import robustness_table
from .scoring.calibration import calibration
from .scoring.comparison import Changes, find_changes, paired_scores
from .scoring.counting import ENTITY_LENGTHS, SENTENCE_LENGTHS, count_sentence, label_suffix
from .scoring.mistakes import KINDS, Mistake, find_mistakes
from .scoring.tally import Scores, Tally
from .scoring.thresholds import threshold_table


class Evaluation(NamedTuple):
    """`changes` are against the second pipeline, and empty if there is none."""

    figures: dict[str, Any]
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
) -> dict[str, Any]:
    """Score a pipeline against gold Docs, and return what `ner-grammar evaluate --json` writes.

    given: what the pipeline gets of each sentence: "text", "tokens" or "grammar".
    documents: give it whole documents as raw text, and not one sentence at a time.
    spans_key: the span group that holds the predictions, or "ents"; by default found from the components.
    train_docs: the training data, to score seen and unseen names apart, and a look-up of its names.
    compare: a second pipeline, whose scores are subtracted from the first's.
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
    """The figures and the mistakes behind them. `evaluate` explains the arguments."""
    check_choice("given", given, tuple(INPUT_NAMES))
    if (documents or robustness) and given != "text":
        raise InputError(f"whole documents and robustness are scored from raw text, but given is {given!r}")
    mapping = parse_labels(labels)
    all_sentences = gold_sentences(gold_docs, mapping)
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
    figures: dict[str, Any] = {
        "given": given,
        "input": INPUT_NAMES[given],
        "documents": about_documents,
        "labels": mapping.names,
        "sentences": len(sentences),
        "skipped_sentences": len(all_sentences) - len(sentences),
        **_run_figures(run, mistakes, names),
        "robustness": robustness_table(run, predict) if robustness else None,
        "lookup": None,
        "comparison": None,
    }
    n_nested = figures["nested"]["gold"]
    figures["warnings"] = [*label_advice(run, mapping), *caveats(run, n_nested, "model")]
    if names:
        figures["lookup"] = paired_scores(
            run, run_pipeline(lookup_pipeline(names, nlp), sentences, "text", None)
        )
        figures["warnings"] += lookup_advice(figures["lookup"])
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
        figures["warnings"] += caveats(other, n_nested, "second model")
    return Evaluation(figures, mistakes, changes)


def _run_figures(run: Run, mistakes: list[Mistake], names: Container[str] | None) -> dict[str, Any]:
    tally = Tally(len(run.predictions))
    for index, prediction in enumerate(run.predictions):
        count_sentence(tally, index, prediction, names)
    return {
        "unreachable_gold": sum(len(prediction.unreachable) for prediction in run.predictions),
        "ignored_predictions": sum(prediction.ignored for prediction in run.predictions),
        **_score_tables(Scores(tally)),
        "errors": {kind: sum(mistake.kind == kind for mistake in mistakes) for kind in KINDS},
        "confusion": [
            {"kind": kind, "gold": gold, "predicted": predicted, "count": count}
            for (kind, gold, predicted), count in Counter(m.cell for m in mistakes).most_common()
        ],
        "calibration": calibration(run.predictions),
        "thresholds": threshold_table(run),
    }


def _score_tables(scores: Scores) -> dict[str, Any]:
    def met(table: str) -> list[str]:
        return sorted(group[1] for group in scores.groups if isinstance(group, tuple) and group[0] == table)

    def rows(table: str, order: Iterable[str]) -> dict[str, Any]:
        return {name: scores.score((table, name)) for name in order if (table, name) in scores.groups}

    by_label = rows("label", met("label"))
    suffixed = all(label_suffix(label) for label, score in by_label.items() if score["gold"])
    groups = ("overall", "boundary_only", "contiguous", "discontinuous", "nested")
    return {group: scores.score(group) for group in groups} | {
        "by_label": by_label,
        "by_suffix": rows("suffix", met("suffix")) if suffixed else None,
        "by_depth": rows("depth", sorted(met("depth"), key=int)),
        "by_entity_length": rows("entity_length", ENTITY_LENGTHS),
        "by_sentence_length": rows("sentence_length", SENTENCE_LENGTHS),
        "by_seen": rows("seen", ["seen", "unseen"]) or None,
        "boundary_heads": rows("head", ["start", "end"]) or None,
    }
