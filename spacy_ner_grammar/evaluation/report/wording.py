"""The titles, numbers and notes that the printed summary and the HTML page share."""

from typing import Any

from ...formats.labels import LabelMap

Rows = dict[str, dict[str, Any]]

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
UNTIDY = {
    "as_written": "As written",
    "lower_case": "All lower case",
    "capitals": "All capitals",
    "decomposed": "Decomposed accents (NFD)",
    "rewrapped": "Re-wrapped lines",
    "names_on_lines": "Five names, one a line",
    "names_with_tabs": "Five names, with tabs",
}
_BREAKDOWNS = {
    "by_suffix": "Label suffix",
    "by_seen": "Name in training",
    "by_depth": "Depth of nesting",
    "by_entity_length": "Entity length (tokens)",
    "by_sentence_length": "Sentence length (tokens)",
    "boundary_heads": "Boundary head",
}


def percent(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}z.1f}"


def interval(bounds: list[float] | None, sign: str = "") -> str:
    return "" if bounds is None else f"[{percent(bounds[0], sign)}, {percent(bounds[1], sign)}]"


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def setting(figures: dict[str, Any]) -> str:
    """What the pipeline was given, to follow the word "Scored"."""
    # Figures that an earlier version wrote lack the newer keys.
    if documents := figures.get("documents"):
        return f"from raw text, in {counted(documents['count'], 'whole document')}"
    return INPUTS[figures["given"]]


def breakdowns(figures: dict[str, Any]) -> dict[str, Rows]:
    """The tables beyond the one by label, without those that say nothing about this data."""
    shown: dict[str, Any] = figures if figures["nested"]["gold"] else {**figures, "by_depth": None}
    tables = {title: shown[key] for key, title in _BREAKDOWNS.items() if shown[key]}
    if figures["discontinuous"]["gold"] or figures["discontinuous"]["predicted"]:
        return {"Shape": {name: figures[name] for name in ("contiguous", "discontinuous")}} | tables
    return tables


def notes(figures: dict[str, Any]) -> list[str]:
    lines = []
    if length := (figures.get("documents") or {}).get("run_length"):
        lines.append(f"The data marks no documents, so each run of {length} sentences stands for one.")
    if labels := figures.get("labels"):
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


def verdict(comparison: dict[str, Any]) -> str:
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
        for label, pair in comparison.get("by_label", {}).items()
        if direction(pair["difference"]) == "worse"
    ]
    return f"{text} The first model is worse on {', '.join(losses)}." if losses else text


def direction(difference: dict[str, Any]) -> str:
    """Whether F1 is "better" or "worse", or the empty string if its interval includes zero."""
    low, high = difference["intervals"]["f1"] or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else ""


def threshold_advice(thresholds: dict[str, Any]) -> str:
    """How to use the table by threshold."""
    advice = "Choose a threshold on dev data, not on test."
    if thresholds["setting"] is None:
        return f"{advice} This pipeline has no setting for it, so filter its entities by their scores."
    current = thresholds["rows"][0]["threshold"]
    return (
        f"{advice} The setting is {thresholds['setting']}, now {current:g}: pass it in spacy.load's config."
    )
