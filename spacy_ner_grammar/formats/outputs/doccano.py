"""JSONL as doccano imports it for sequence labelling."""

from .base import Annotated
from .jsonl import JsonlWriter


class DoccanoWriter(JsonlWriter):
    """Each entity is [start, end, label]. The fragments of a discontinuous one stand alone."""

    def __init__(self) -> None:
        super().__init__("label")

    def entities(self, row: Annotated) -> list:
        return [
            [start, end, span["label"]]
            for span in row.spans
            for start, end in span.get("fragments") or [(span["start"], span["end"])]
        ]
