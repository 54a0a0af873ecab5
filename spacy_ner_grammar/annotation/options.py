"""The options that decide what a job writes. A job resumes only with the same ones."""

from typing import NamedTuple

from ..formats.texts.kinds import InputFormat

BATCH_SIZE = 128


class AnnotationOptions(NamedTuple):
    text_field: str = "text"
    input_format: InputFormat | None = None
    spans_key: str | None = None
    min_score: float = 0.0
    batch_size: int = BATCH_SIZE
    labels: str | None = None
    candidates: bool = False
    lang: str | None = None
