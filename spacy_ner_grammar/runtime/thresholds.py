"""A component's `threshold` setting: the least score of an entity, for all labels or for each.

It imports no spaCy, so that a command can check its argument at once.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..errors import InputError

ThresholdSetting = float | str | dict[str, float]
"""A number, a text such as "0.5,ORG=0.7", or a dict from labels to numbers."""


class Thresholds(NamedTuple):
    """The least score of each label in `by_label`, and `others` for the rest."""

    others: float
    by_label: Mapping[str, float]

    def of(self, label: str) -> float:
        """The least score of an entity with this label."""
        return self.by_label.get(label, self.others)

    @property
    def lowest(self) -> float:
        """The score under which no entity is kept."""
        return min([self.others, *self.by_label.values()])

    @property
    def setting(self) -> float | str:
        """The same as a config holds it: a number, or text if any label has its own."""
        own = [f"{label}={score}" for label, score in sorted(self.by_label.items())]
        return ",".join([str(self.others), *own]) if own else self.others

    def changed(self, setting: ThresholdSetting) -> "Thresholds":
        """These thresholds after a new setting. One that only names labels leaves the rest as they are."""
        if isinstance(setting, str):
            items = [item.rpartition("=") for item in setting.split(",")]
            pairs: list[tuple[str, float | str]] = [(label.strip(), score) for label, _, score in items]
        else:
            pairs = list(setting.items()) if isinstance(setting, dict) else [("", setting)]
        try:
            scores = {label: float(score) for label, score in pairs}
        except (TypeError, ValueError):
            scores = {}
        if len(scores) < len(pairs) or not all(0 <= score <= 1 for score in scores.values()):
            raise InputError(
                f"threshold is {setting}, but must be from 0 to 1, and given once for a label, "
                "as in 0.6 or 0.5,ORG=0.7"
            )
        if "" in scores:
            return Thresholds(scores.pop(""), scores)
        return Thresholds(self.others, {**self.by_label, **scores})

    def check_labels(self, labels: Collection[str]) -> None:
        """Refuse a threshold for a label that is not one of these."""
        for label in self.by_label:
            if label not in labels:
                raise InputError(f"threshold names {label!r}, but the labels are {', '.join(labels)}")


def read_thresholds(setting: ThresholdSetting, usual: float = 0.0) -> Thresholds:
    """The thresholds that a setting gives. If it has no number for all labels, the rest get `usual`."""
    if isinstance(setting, float) and 0 <= setting <= 1:  # The usual case, which is asked about for each Doc.
        return Thresholds(setting, {})
    return Thresholds(usual, {}).changed(setting)
