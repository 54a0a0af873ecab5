"""Running a pipeline over a collection. Only `Annotator` is public."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .annotator import Annotator

__all__ = ["Annotator"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the readers work without the seconds that spaCy takes to import.
    if name == "Annotator":
        from .annotator import Annotator

        return Annotator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
