"""The kinds of file that hold raw text."""

from enum import StrEnum


class InputFormat(StrEnum):
    """`text` is one document a file, and `lines` one a line."""

    text = "text"
    lines = "lines"
    jsonl = "jsonl"
    csv = "csv"
    tsv = "tsv"
    parquet = "parquet"
