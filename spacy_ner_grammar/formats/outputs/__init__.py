"""Writers of annotated text, and the choice among them by the output's extension."""

from pathlib import Path

from ...errors import InputError
from ..collection import Collection
from ..streams import suffix_of
from .base import EntityTableWriter, JsonlWriter, Writer
from .tasks import LabelStudioWriter


def check_extension(output: Path) -> None:
    """Refuse an output whose extension names no format that can be written."""
    is_text = suffix_of(output) in (".jsonl", ".csv", ".json") and output.suffix.lower() != ".xz"
    if not is_text and output.suffix.lower() not in (".parquet", ".spacy"):
        raise InputError(
            "the output's extension sets its format: .jsonl, .csv (a row an entity), .json (Label Studio), "
            "any of those with .gz, .parquet or .spacy.",
            output,
        )


def choose_writer(output: Path, collection: Collection, model_version: str) -> Writer:
    """The writer for the output's extension. Label Studio shows `model_version` beside each prediction."""
    match suffix_of(output):
        case ".csv":
            return EntityTableWriter()
        case ".json":
            return LabelStudioWriter(model_version)
        case ".parquet":
            from .parquet import ParquetWriter, known_types

            return ParquetWriter(collection.text_field, known_types(collection))
        case ".spacy":
            from .docbin import DocBinWriter

            return DocBinWriter()
    return JsonlWriter()
