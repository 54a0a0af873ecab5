"""The annotation step for a Ray Data job of one's own."""

from pathlib import Path

import pyarrow as pa

from ..errors import InputError
from ..formats.outputs.parquet import SPANS
from ..formats.texts.records import free_name
from .options import BATCH_SIZE, AnnotationOptions
from .predictor import Predictor


class Annotator:
    """Adds a `spans` column to Arrow tables; made for `ray.data.Dataset.map_batches`.

    `model` is a pipeline's folder or name. The other arguments are those of `ner-grammar annotate`.
    """

    def __init__(
        self,
        model: str | Path,
        *,
        text_field: str = "text",
        spans_key: str | None = None,
        min_score: float = 0.0,
        batch_size: int = BATCH_SIZE,
    ) -> None:
        self._text_field = text_field
        options = AnnotationOptions(spans_key=spans_key, min_score=min_score, batch_size=batch_size)
        self._predictor = Predictor(model, options)

    def __call__(self, table: pa.Table) -> pa.Table:
        """A row whose text is null gets null spans."""
        names = table.column_names
        if self._text_field not in names:
            raise InputError(f"no column {self._text_field!r}. The columns are {names}.")
        texts = table[self._text_field].to_pylist()
        with self._predictor.forgetting():
            found = iter(self._predictor.annotate([text for text in texts if text is not None]))
            spans = [None if text is None else next(found)[1] for text in texts]
        table = table.rename_columns([free_name(name, names) if name == "spans" else name for name in names])
        return table.append_column("spans", pa.array(spans, SPANS))
