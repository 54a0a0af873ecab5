"""Progress bars, for terminals only."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(
    description: str | None, unit: str, items: Iterable[Any] | None = None, **options: Any
) -> tqdm:
    """A log would keep every redraw, so it gets no bar. A bar over `items` shows only if they are slow."""
    delay = 0 if items is None else 1
    hidden = not sys.stderr.isatty()
    return tqdm(items, description, unit=unit, mininterval=0.5, delay=delay, disable=hidden, **options)
