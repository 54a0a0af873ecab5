"""Running shards in this process, or in a pool of processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, as_completed, wait
from concurrent.futures.process import BrokenProcessPool

import torch

from ..errors import InputError
from ..process import find_codecs_once
from .shards import Result, Shard
from .worker import Plan, Worker

# Forked workers share the loaded model and start at once. Elsewhere fork is unsafe or missing.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

_worker: Worker | None = None


def run_locally(plan: Plan, shards: Iterable[Shard], n_process: int) -> Iterator[Result]:
    """Yield the results in any order."""
    if n_process == 1:
        yield from map(Worker(plan), shards)
        return
    # A child forked after torch has started its threads hangs.
    torch.set_num_threads(1)
    loaded = Worker(plan) if START_METHOD == "fork" else None
    pool = ProcessPoolExecutor(n_process, multiprocessing.get_context(START_METHOD), _start, (loaded,))
    pending: set[Future[Result]] = set()
    try:
        for shard in shards:
            pending.add(pool.submit(_run, None if loaded else plan, shard))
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


def _run(plan: Plan | None, shard: Shard) -> Result:
    global _worker
    if _worker is None:
        assert plan is not None
        _worker = Worker(plan)
    return _worker(shard)
