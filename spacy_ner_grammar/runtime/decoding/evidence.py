"""Weighing the matches of a list of names against a network's scores, which are changed in place."""

import numpy as np

from ..names import Matches
from .tags import TagScheme

# Beyond this, the odds overflow in single precision.
_MOST_LOG_ODDS = 80.0
# ONNX Runtime's sigmoid rounds a smaller probability towards 0, which no factor would raise.
_LEAST_LINK = 1e-6


def _units_of(matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Each unit of each match, and which match that is."""
    lengths = matches.stops - matches.starts
    match = np.arange(len(lengths)).repeat(lengths)
    return np.arange(len(match)) + (matches.stops - lengths.cumsum())[match], match


def favour_tags(emissions: np.ndarray, scheme: TagScheme, matches: Matches, weight: float) -> None:
    """Add `weight` to each unit's tag in a match. Matches that share a tag count once."""
    units, match = _units_of(matches)
    labels = matches.labels[match]
    is_first, is_last = units == matches.starts[match], units == matches.stops[match] - 1
    opening = np.where(is_last, scheme.single[labels], scheme.begin[labels])
    following = np.where(is_last, scheme.end[labels], scheme.middle[labels])
    emissions[units, np.where(is_first, opening, following)] += weight


def favour_cells(types: np.ndarray, links: np.ndarray, matches: Matches, weight: float) -> None:
    """Raise the log-odds of each match's label, and of its links, by `weight` for each of its units."""
    fits = matches.stops - matches.starts <= types.shape[1]
    matches = Matches(*(column[fits] for column in matches))
    lengths = matches.stops - matches.starts
    factors = np.exp(np.minimum(weight * lengths, _MOST_LOG_ODDS))

    cells = matches.stops - 1, lengths - 1
    nothing = (1 - types[cells].sum(axis=1)).clip(0)
    types[*cells, matches.labels] *= factors
    types[cells] /= (nothing + types[cells].sum(axis=1))[:, None]

    units, match = _units_of(matches)
    linked = units < matches.stops[match] - 1
    link_factors = np.ones(len(links))
    np.maximum.at(link_factors, units[linked], factors[match[linked]])
    links[units[linked], 0] = links[units[linked], 0].clip(_LEAST_LINK)
    raised = links[:, 0] * link_factors
    links[:, 0] = raised / (raised + (1 - links[:, 0]))
