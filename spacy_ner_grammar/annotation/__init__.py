"""Running any model over a collection of texts, and choosing the texts that are most worth labelling.

`api` is the way in. It cuts the texts into shards (`workspace`), and gives them to `workers`, here or on a
`cluster`. Each worker has a `predictor`, which runs one of the `teachers`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .predictor import Annotator

__all__ = ["Annotator"]


def __getattr__(name: str) -> type:
    # Imported on demand, so that a wrong argument is reported without the seconds that spaCy takes to import.
    if name == "Annotator":
        from .predictor import Annotator

        return Annotator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
