"""The options that decide what a job writes. A job resumes only with the same ones."""

from enum import StrEnum
from typing import NamedTuple

BATCH_SIZE = 128


class InputFormat(StrEnum):
    text = "text"
    lines = "lines"
    jsonl = "jsonl"
    csv = "csv"
    tsv = "tsv"
    parquet = "parquet"


class Options(NamedTuple):
    text_field: str = "text"
    input_format: InputFormat | None = None
    spans_key: str | None = None
    min_score: float = 0.0
    batch_size: int = BATCH_SIZE
