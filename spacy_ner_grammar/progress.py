"""Progress bars that suit both a terminal and a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(
    description: str | None, unit: str, items: Iterable[Any] | None = None, **options: Any
) -> tqdm:
    """A log keeps every redraw, so it gets one a minute. A bar over `items` shows only if they are slow."""
    interval = 0.5 if sys.stderr.isatty() else 60
    delay = 0 if items is None else max(1, interval)
    return tqdm(items, description, unit=unit, mininterval=interval, maxinterval=60, delay=delay, **options)
