"""Tag schemes: flat entities as one tag a unit."""

from collections.abc import Iterable

import numpy as np

from ...errors import check_choice

# Each scheme's prefixes for an entity's only, first, middle and last unit.
SCHEMES = {"BIO": "BBII", "BIOS": "SBII", "BMESO": "SBME"}
OUTSIDE = 0


class TagScheme:
    """Tag 0 is outside. Each label's tags follow in one block, so a new label leaves old tags in place."""

    def __init__(self, name: str, n_labels: int) -> None:
        check_choice("scheme", name, tuple(SCHEMES))
        self.name = name
        prefixes = list(dict.fromkeys(SCHEMES[name]))
        self.n_tags = 1 + len(prefixes) * n_labels
        first_tags = 1 + len(prefixes) * np.arange(n_labels)
        self.single, self.begin, self.middle, self.end = (
            first_tags + prefixes.index(prefix) for prefix in SCHEMES[name]
        )
        self.label = (np.arange(self.n_tags) - 1) // len(prefixes)
        self.can_start = np.isin(np.arange(self.n_tags), [OUTSIDE, *self.single, *self.begin])
        self.can_end = np.isin(np.arange(self.n_tags), [OUTSIDE, *self.single, *self.end])
        self.can_follow = np.outer(self.can_end, self.can_start)
        for before in (self.begin, self.middle):
            for after in (self.middle, self.end):
                self.can_follow[before, after] = True

    def allowed(self, free: np.ndarray, entities: Iterable[tuple[int, int, int]]) -> np.ndarray:
        """The tags each unit may take, (n_units, n_tags), given (start, end, label) entities.

        free: (n_units,), true where a unit that no entity covers may take any tag, and not just outside.
        """
        allowed = np.repeat(free[:, None], self.n_tags, axis=1)
        allowed[:, OUTSIDE] = True
        for start, end, label in entities:
            allowed[start:end] = False
            if end - start == 1:
                allowed[start, self.single[label]] = True
            else:
                allowed[start, self.begin[label]] = True
                allowed[start + 1 : end - 1, self.middle[label]] = True
                allowed[end - 1, self.end[label]] = True
            allowed[end : end + 1] &= self.can_start
        return allowed

    def entities(self, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts, exclusive ends and labels in legal tag sequences laid end to end."""
        inside, opens = tags != OUTSIDE, self.can_start[tags]
        starts = (inside & opens).nonzero()[0]
        ends = (inside & np.concatenate([opens[1:], [True]])).nonzero()[0] + 1
        return starts, ends, self.label[tags[starts]]
