"""`--fail-under`: the least F1 that a user's CI accepts, in all or for a label."""

from typing import Any, NamedTuple

from ..errors import InputError


class Floor(NamedTuple):
    """`label` is None for all entities."""

    label: str | None
    percent: float


def parse_floor(text: str) -> Floor:
    """Read `80` or `ORG=55`."""
    label, _, number = text.rpartition("=")
    try:
        percent = float(number.strip().removesuffix("%"))
    except ValueError:
        raise InputError(f"--fail-under is {text!r}, but must be an F1 such as 80, or ORG=55") from None
    # As a percentage, a fraction such as 0.8 would let every model pass.
    if not (percent == 0 or 1 < percent <= 100):
        raise InputError(
            f"--fail-under is {text!r}, but must be a percentage above 1 and up to 100, as in 80"
        )
    return Floor(label.strip() or None, percent)


def shortfalls(figures: dict[str, Any], floors: list[Floor]) -> list[str]:
    """A sentence for each floor that the scores do not reach."""
    found = []
    for label, percent in floors:
        score = figures["overall"] if label is None else figures["by_label"].get(label)
        if score is None:
            found.append(f"The label {label} has no F1: the labels are {', '.join(figures['by_label'])}.")
        elif round(100 * score["f1"], 9) < percent:
            subject = "F1" if label is None else f"F1 of {label}"
            found.append(f"{subject} is {100 * score['f1']:.2f}, under {percent:g}.")
    return found
