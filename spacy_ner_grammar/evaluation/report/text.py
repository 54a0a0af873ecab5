"""The figures in words: the printed summary, and the titles and notes that the HTML page shares with it."""

import json
from typing import Literal

from wasabi import table

from ...formats.labels import LabelMap
from ...runtime.scoring import METRICS
from ...runtime.thresholds import Thresholds, read_thresholds
from ..scores import Figures

INPUTS = {
    "text": "from raw text",
    "tokens": "on gold tokens",
    "grammar": "on gold grammar (gold tokens, lemmas, parts of speech, morphology and dependencies)",
}
KIND_MEANINGS = {
    "missed": "in the gold, not predicted",
    "spurious": "predicted, not in the gold",
    "wrong_label": "the right words, another label",
    "wrong_boundary": "overlaps the gold, edges differ",
}
NOISY_COPIES = {
    "as_written": "As written",
    "lower_case": "All lower case",
    "capitals": "All capitals",
    "decomposed": "Decomposed accents (NFD)",
    "rewrapped": "Re-wrapped lines",
    "names_on_lines": "Five names, one a line",
    "names_with_tabs": "Five names, with tabs",
}
_HEADER = ("Precision", "Recall", "F1")
_BREAKDOWNS = {
    "by_suffix": "Label suffix",
    "by_seen": "Name in training",
    "by_depth": "Depth of nesting",
    "by_entity_length": "Entity length (tokens)",
    "by_sentence_length": "Sentence length (tokens)",
    "boundary_heads": "Boundary head",
}


def percent(value: float, sign: str = "") -> str:
    """A fraction in percent, with one decimal. With the `sign` "+", a positive one has a sign too."""
    return f"{100 * value:{sign}z.1f}"


def interval(bounds: list[float] | None, sign: str = "") -> str:
    """An interval in percent, as in `[78.9, 83.4]`, or the empty string if there is none."""
    return "" if bounds is None else f"[{percent(bounds[0], sign)}, {percent(bounds[1], sign)}]"


def counted(count: int, singular: str, plural: str = "") -> str:
    """A number and its noun, as in `1 sentence` and `1,200 sentences`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def setting(figures: Figures) -> str:
    """What the pipeline was given, to follow the word "Scored"."""
    if documents := figures["documents"]:
        return f"from raw text, in {counted(documents['count'], 'whole document')}"
    return INPUTS[figures["given"]]


def breakdowns(figures: Figures) -> dict[str, Figures]:
    """The tables beyond the one by label, without those that say nothing about this data."""
    shown: Figures = figures if figures["nested"]["gold"] else {**figures, "by_depth": None}
    tables = {title: shown[key] for key, title in _BREAKDOWNS.items() if shown[key]}
    if figures["discontinuous"]["gold"] or figures["discontinuous"]["predicted"]:
        return {"Shape": {name: figures[name] for name in ("contiguous", "discontinuous")}} | tables
    return tables


def notes(figures: Figures) -> list[str]:
    """A sentence for each thing that was left out of the scores, or done in an unusual way."""
    lines = []
    if figures.get("held_out"):
        lines.append(
            "The model was refitted on this dev data, so the scores are those of its first run, which held "
            "the data out."
        )
    if length := (figures["documents"] or {}).get("run_length"):
        lines.append(f"The data marks no documents, so each run of {length} sentences stands for one.")
    if labels := figures["labels"]:
        lines.append(f"Only these labels are scored: {LabelMap(labels)}.")
    if count := figures["skipped_sentences"]:
        lines.append(f"Skipped for lack of gold grammar: {counted(count, 'sentence')}.")
    if count := figures["unreachable_gold"]:
        entities = counted(count, "gold entity", "gold entities")
        lines.append(
            f"With an edge inside one of the pipeline's tokens, and so not found: {entities}. "
            "Each is a wrong boundary if a prediction overlaps it, and missed if none does."
        )
    if count := figures["ignored_predictions"]:
        lines.append(f"On tokens of unknown annotation, and not counted: {counted(count, 'prediction')}.")
    if figures["sentences"] == 1:
        lines.append("There are no intervals: they need two or more sentences to resample.")
    return lines


def verdict(comparison: Figures) -> str:
    """Which model is better, and the labels on which the first is worse."""
    bounds = comparison["difference"]["intervals"]["f1"]
    if bounds is None:
        return "One sentence cannot tell the two models apart."
    if bounds[0] <= 0 <= bounds[1]:
        text = (
            "The interval of the F1 difference includes zero: this data does not tell the two models apart."
        )
    else:
        better = "first" if bounds[0] > 0 else "second"
        text = f"The interval of the F1 difference excludes zero: the {better} model is better on this data."
    losses = [
        f"{label} ({percent(pair['difference']['f1'], '+')})"
        for label, pair in comparison["by_label"].items()
        if direction(pair["difference"]) == "worse"
    ]
    return f"{text} The first model is worse on {', '.join(losses)}." if losses else text


def direction(difference: Figures) -> str:
    """Whether F1 is "better" or "worse", or the empty string if its interval includes zero."""
    low, high = difference["intervals"]["f1"] or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else ""


def threshold_advice(thresholds: Figures) -> str:
    """How to use the table by threshold. `threshold_code` follows it."""
    advice = "Choose a threshold on dev data, not on test."
    if count := thresholds.get("unscored"):
        entities = counted(count, "entity", "entities")
        advice = f"The table leaves out {entities} with no score, which no threshold affects. {advice}"
    if thresholds["setting"] is None:
        return f"{advice} This pipeline has no one setting for it, so filter its entities by their scores."
    return f"{advice} This line, after spacy.load, sets the one with the best F1 here:"


def threshold_code(thresholds: Figures) -> str:
    """The line of Python that sets the threshold with the best F1, or the empty string if none does.

    It changes the loaded component, since spaCy's `spancat` ignores a threshold in `spacy.load`'s config.
    """
    if thresholds["setting"] is None:
        return ""
    component = thresholds["setting"].removeprefix("components.").removesuffix(".threshold")
    best = max(thresholds["rows"], key=lambda row: row["f1"])["threshold"]
    # A row only leaves entities out, so a label whose own threshold is higher keeps it.
    others, by_label = read_thresholds(thresholds["value"])
    raised = Thresholds(max(others, best), {label: max(own, best) for label, own in by_label.items()})
    return f'nlp.get_pipe({json.dumps(component)}).cfg["threshold"] = {json.dumps(raised.setting)}'


def format_figures(figures: Figures) -> str:
    """What `ner-grammar evaluate` prints for the result of `evaluate_pipeline`."""
    summary = {"Strict": figures["overall"], "Boundaries only": figures["boundary_only"]}
    if figures["nested"]["gold"]:
        summary["Inside another"] = figures["nested"]
    if lookup := figures["lookup"]:
        summary["Look-up baseline"] = lookup["other"]
    parts = [
        f"Scored {setting(figures)}: {counted(figures['sentences'], 'sentence')}.\n"
        "Percentages, with bootstrap 95% intervals.",
        _scores("", summary),
        _scores("Label", figures["by_label"]),
        *(_scores(title, rows) for title, rows in breakdowns(figures).items()),
    ]
    if thresholds := figures["thresholds"]:
        parts.append(_thresholds(thresholds))
    if figures["robustness"]:
        parts.append(_robustness(figures))
    if figures["comparison"]:
        parts += _comparison(figures)
    errors = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in figures["errors"].items())
    lines = [f"Errors: {errors}."]
    if calibration := figures["calibration"]:
        scored = counted(calibration["predicted"], "scored prediction")
        lines.append(f"Expected calibration error: {calibration['ece']:.3f}, over {scored}.")
    lines += notes(figures) + [f"Warning: {warning}" for warning in figures["warnings"]]
    return "\n\n".join([*parts, "\n".join(lines)])


def _thresholds(thresholds: Figures) -> str:
    rows = [
        [f"{row['threshold']:g}", *(f"{percent(row[metric]):>5}" for metric in METRICS)]
        for row in thresholds["rows"]
    ]
    advice = f"{threshold_advice(thresholds)}\n    {threshold_code(thresholds)}".rstrip()
    return _table(["Threshold", *_HEADER], rows) + "\n" + advice


def _robustness(figures: Figures) -> str:
    header = ["Noisy text", "F1", "F1, boundaries only"]
    rows = []
    for name, scores in figures["robustness"].items():
        row = [NOISY_COPIES[name], _cell(scores["overall"], "f1"), _cell(scores["boundary_only"], "f1")]
        if figures["comparison"]:
            row.append(_cell(figures["comparison"]["robustness"][name]["overall"], "f1"))
        rows.append(row)
    return _table([*header, "F1, second model"] if figures["comparison"] else header, rows)


def _comparison(figures: Figures) -> list[str]:
    comparison = figures["comparison"]
    rows = [
        ["First model", *_cells(figures["overall"])],
        ["Second model", *_cells(comparison["other"])],
        ["First minus second", *_cells(comparison["difference"], "+")],
    ]
    overall = _table(["Comparison", *_HEADER], rows) + "\n" + verdict(comparison)
    rows = []
    for label, pair in comparison["by_label"].items():
        first = _cell(figures["by_label"][label], "f1") if label in figures["by_label"] else ""
        rows.append([label, first, _cell(pair["other"], "f1"), _cell(pair["difference"], "f1", "+")])
    by_label = _table(["F1 by label", "First model", "Second model", "First minus second"], rows)
    changes = f"fixed {comparison['fixed']:,} and broke {comparison['broke']:,}"
    return [overall, f"{by_label}\nAgainst the second, the first model {changes}."]


def _cell(score: Figures, metric: str, sign: str = "") -> str:
    return f"{percent(score[metric], sign):>5} {interval(score['intervals'][metric], sign)}"


def _cells(score: Figures, sign: str = "") -> list[str]:
    return [_cell(score, metric, sign) for metric in METRICS]


def _scores(title: str, scores: Figures) -> str:
    rows = [[name, *_cells(s), f"{s['gold']:,}", f"{s['predicted']:,}"] for name, s in scores.items()]
    return _table([title, *_HEADER, "Gold", "Predicted"], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    # Least widths, so that the columns of one table lie under those of the next.
    least = [24, 20, 20, 20, 6, 9]
    widths = [max(width, *(len(row[i]) for row in rows)) for i, width in enumerate(least[: len(header)])]
    aligns: list[Literal["l", "r"]] = ["l", "l", "l", "l", "r", "r"]
    text = table(rows, header=header, divider=True, widths=widths, aligns=aligns[: len(header)], spacing=1)
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())
