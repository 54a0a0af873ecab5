"""From a shard of records to its part of the output, in this process or in a pool of processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, as_completed, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

import torch

from ..errors import InputError
from ..formats.collection import Reject, TextRecord
from ..formats.outputs.base import Writer, to_json
from ..process import find_codecs_once
from .options import AnnotationOptions
from .predictor import Predictor
from .workspace import Counts, Result, Shard

# Forked workers share the loaded model and start at once. Elsewhere fork is unsafe or missing.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class WorkerSettings(NamedTuple):
    """All that a worker needs to start. `members` is one model, or the several of an ensemble."""

    members: list[Path]
    options: AnnotationOptions
    writer: Writer


class Worker:
    """Loads the model once, and then annotates and encodes one shard at a time."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._writer = settings.writer
        self._redacts = settings.options.redact
        self._predictor = Predictor(settings.members, settings.options)

    def __call__(self, shard: Shard) -> Result:
        """If the shard fails, each record is tried alone, and those that fail again are rejected."""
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
        rejects = [self._reject_line(item) for item in outcomes if isinstance(item, Reject)]
        counts.rejects = len(rejects)
        return Result(shard.number, counts, payload, b"".join(rejects))

    def _annotate(self, records: list[TextRecord]) -> tuple[bytes, Counts]:
        rows = self._predictor.annotate(records)
        counts = Counts(len(rows), 0, sum(len(row.doc) for row in rows), sum(len(row.spans) for row in rows))
        return self._writer.encode(rows) if rows else b"", counts

    def _failure(self, record: TextRecord) -> Reject | None:
        try:
            self._annotate([record])
        except MemoryError:
            raise
        except Exception as error:
            # An error's message may quote the text.
            cause = type(error).__name__ if self._redacts else f"{type(error).__name__}: {error}"
            return Reject(record.file, record.line, f"annotating it failed: {cause}", record.fields)
        return None

    def _reject_line(self, reject: Reject) -> bytes:
        """A rejected record has not been redacted, so with `redact` only its place is written."""
        line = {"file": reject.file, "line": reject.line, "reason": reject.reason}
        line["record"] = None if self._redacts else reject.content
        # A byte that was not UTF-8 comes out as the JSON escape of the surrogate that stands for it.
        return to_json(line).encode(errors="backslashreplace") + b"\n"


_worker: Worker | None = None
"""In a process of the pool, its worker."""


def run_locally(settings: WorkerSettings, shards: Iterable[Shard]) -> Iterator[Result]:
    """Annotate the shards in this process or in a pool of processes. The results come in any order."""
    n_process = settings.options.n_process or 1
    if n_process == 1:
        yield from map(Worker(settings), shards)
        return
    # A child forked after torch has started its threads hangs.
    torch.set_num_threads(1)
    loaded = Worker(settings) if START_METHOD == "fork" else None
    pool = ProcessPoolExecutor(n_process, multiprocessing.get_context(START_METHOD), _start, (loaded,))
    pending: set[Future[Result]] = set()
    try:
        for shard in shards:
            pending.add(pool.submit(_run, None if loaded else settings, shard))
            if len(pending) >= 2 * n_process:
                done, pending = wait(pending, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(pending))
    except BrokenProcessPool:
        raise InputError("a worker process died. If memory ran out, lower --n-process.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(loaded: Worker | None) -> None:
    global _worker
    _worker = loaded
    find_codecs_once()
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(settings: WorkerSettings | None, shard: Shard) -> Result:
    global _worker
    if _worker is None:
        assert settings is not None
        _worker = Worker(settings)
    return _worker(shard)
