"""How unsure a model is of a text: the one measure behind `select`, `distill` and the cascade."""

from collections.abc import Iterable


def doubt(probabilities: Iterable[float], n_tokens: int) -> float:
    """The sum of p(1 - p) over a text's candidate spans, for each of its tokens."""
    return sum(p * (1 - p) for p in probabilities) / max(n_tokens, 1)
