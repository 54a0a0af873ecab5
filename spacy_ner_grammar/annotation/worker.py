"""From a shard of records to finished output, in whichever process the shard lands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from spacy.util import import_file

from ..errors import InputError
from ..formats.outputs.base import Annotated, Writer, to_json
from ..formats.texts.records import Reject, TextRecord
from .options import AnnotationOptions
from .predictor import Predictor
from .shards import Counts, Result, Shard


class Plan(NamedTuple):
    """All that a worker needs to start. `others` are the further members of an ensemble."""

    model: Path
    code: Path | None
    options: AnnotationOptions
    writer: Writer
    others: Sequence[Path] = ()
    gpu_id: int = -1


class Worker:
    def __init__(self, plan: Plan) -> None:
        if plan.code:
            try:
                import_file("python_code", plan.code)
            except Exception as error:
                raise InputError(f"importing it failed: {error!r}", plan.code) from error
        self._writer = plan.writer
        self._predictor = Predictor(
            [plan.model, *plan.others] if plan.others else plan.model, plan.options, plan.gpu_id
        )

    def __call__(self, shard: Shard) -> Result:
        records = [item for item in shard.items if isinstance(item, TextRecord)]
        failures: dict[int, Reject] = {}
        with self._predictor.forgetting():
            try:
                payload, counts = self._annotate(records)
            except MemoryError:
                raise
            except Exception:
                failures = {id(record): reject for record in records if (reject := self._failure(record))}
                payload, counts = self._annotate([record for record in records if id(record) not in failures])
        outcomes = (failures.get(id(item), item) for item in shard.items)
        rejects = [_reject_line(item) for item in outcomes if isinstance(item, Reject)]
        counts.rejects = len(rejects)
        return Result(shard.number, counts, payload, b"".join(rejects))

    def _annotate(self, records: list[TextRecord]) -> tuple[bytes, Counts]:
        found = self._predictor.annotate([record.text for record in records])
        rows = [Annotated(record, spans, doc) for record, (doc, spans) in zip(records, found, strict=True)]
        counts = Counts(len(rows), 0, sum(len(row.doc) for row in rows), sum(len(row.spans) for row in rows))
        return self._writer.encode(rows) if rows else b"", counts

    def _failure(self, record: TextRecord) -> Reject | None:
        try:
            self._annotate([record])
        except MemoryError:
            raise
        except Exception as error:
            reason = f"annotating it failed: {type(error).__name__}: {error}"
            return Reject(record.file, record.line, reason, record.fields)
        return None


def _reject_line(reject: Reject) -> bytes:
    line: dict[str, Any] = {"file": reject.file, "line": reject.line, "reason": reject.reason}
    # A byte that was not UTF-8 comes out as the JSON escape of the surrogate that stands for it.
    return to_json({**line, "record": reject.content}).encode(errors="backslashreplace") + b"\n"
