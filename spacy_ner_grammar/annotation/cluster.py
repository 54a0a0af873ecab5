"""Running shards on Ray Data. The nodes need the package, but no shared file system.

A read task on the driver's node streams shards to a pool of actors, and the driver takes their results.
Each row of the dataset is one pickled shard or result.
"""

import logging
import os
import pickle
import socket
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..errors import InputError
from ..formats.collection import Collection, allow_long_cells
from ..process import find_codecs_once, keep_few_kernels
from .workers import Worker, WorkerSettings
from .workspace import Result, Shard, cut_shards, model_files

MAX_TRIES = 3
# Past this many, the fault is not in the shards, and trying each of the rest would take very long.
MAX_ABANDONED = 5
# Ray reads ahead until its object store is full, and by default that is a third of the machine's memory.
LOCAL_STORE_BYTES = 100 << 20


def run_on_ray(settings: WorkerSettings, collection: Collection, skip: set[int]) -> Iterator[Result]:
    """Annotate the collection's shards, except those numbered in `skip`. The results come in any order."""
    options, files = settings.options, _files_to_ship(settings)
    address, n_process = options.ray if isinstance(options.ray, str) else None, options.n_process
    with _session(address, n_process, sum(path.stat().st_size for path in files.values())):
        _configure(DataContext.get_current())
        shipped = ray.put({name: path.read_bytes() for name, path in files.items()})
        # On the driver's node, the count outlasts any other node.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        tries = ray.remote(_Tries).options(num_cpus=0, scheduling_strategy=here).remote()
        source = _Shards(collection, options.batch_size, skip)
        # The reader takes no CPU from the actors, and the block size keeps it a step of its own.
        results = ray.data.read_datasource(source, num_cpus=0, override_num_blocks=1).map_batches(
            _Actor,
            fn_constructor_args=(settings, [shipped], tries),
            batch_size=None,
            batch_format="pyarrow",
            compute=ActorPoolStrategy(size=n_process or max(1, int(ray.cluster_resources().get("CPU", 0)))),
            num_cpus=1,
        )
        try:
            tables = results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
            yield from _finished(outcome for table in tables for outcome in _unpack(table))
        except ray.exceptions.RayError as error:
            raise InputError(f"the Ray job failed: {error}") from error


@contextmanager
def _session(address: str | None, n_process: int | None, model_bytes: int) -> Iterator[None]:
    """Join the cluster at this address, or start a local Ray with its usage statistics and dashboard off."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        size = LOCAL_STORE_BYTES + 2 * model_bytes
        ray.init(
            "local",
            num_cpus=n_process,
            object_store_memory=size,
            include_dashboard=False,
            logging_level=logging.ERROR,
        )
    else:
        try:
            _check_reachable(address)
            ray.init(address, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray retries a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("give HOST:PORT or auto, and run the command on one of the cluster's nodes.")
    socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()


class _Abandoned(NamedTuple):
    """A shard that killed every worker that took it."""

    place: str

    @classmethod
    def of(cls, shard: Shard) -> "_Abandoned":
        first, last = shard.items[0], shard.items[-1]
        return cls(f"shard {shard.number} ({first.file}:{first.line} to {last.file}:{last.line})")


def _finished(outcomes: Iterable[Result | _Abandoned | InputError]) -> Iterator[Result]:
    """The results. An abandoned shard fails the job only once the others are done."""
    abandoned = []
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise outcome
        if isinstance(outcome, Result):
            yield outcome
            continue
        abandoned.append(outcome.place)
        if len(abandoned) == MAX_ABANDONED:
            break
    if abandoned:
        raise InputError(
            f"a worker died {MAX_TRIES} times on {' and on '.join(abandoned)}. "
            "If memory ran out, lower --n-process."
        )


class _Tries:
    """How often each piece of work has begun since it last ended.

    Ray reruns the work of a dead worker for ever. Its own limit would not name the shard, and would count
    the deaths against the innocent shards that were waiting for the same worker.
    """

    def __init__(self) -> None:
        self._begun: Counter[int | str] = Counter()

    def may_begin(self, work: int | str) -> bool:
        self._begun[work] += 1
        return self._begun[work] <= MAX_TRIES

    def end(self, work: int | str) -> None:
        del self._begun[work]


def _configure(context: DataContext) -> None:
    context.target_max_block_size = context.target_min_block_size = 1  # One shard a block.
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # For a small input, Ray advises a setting that the command does not have.
    warnings.filterwarnings("ignore", "The minimum number of concurrent actors")


def _pack(value: Any) -> pa.Table:
    return pa.table({"pickle": pa.array([pickle.dumps(value)], pa.large_binary())})


def _unpack(table: pa.Table) -> list[Any]:
    return [pickle.loads(value) for value in table["pickle"].to_pylist()] if len(table) else []


class _Shards(Datasource):
    def __init__(self, collection: Collection, batch_size: int, skip: set[int]) -> None:
        super().__init__()
        self._collection, self._batch_size, self._skip = collection, batch_size, skip

    @property
    def supports_distributed_reads(self) -> bool:
        return False

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *args: Any, **kwargs: Any) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ReadTask(self._read, unknown)]

    def _read(self) -> Iterator[pa.Table]:
        allow_long_cells()
        return map(_pack, cut_shards(self._collection, self._batch_size, skip=self._skip))


def _places(settings: WorkerSettings) -> dict[Path, str]:
    """Where each model, and the file of code, lies within a worker's temporary folder."""
    paths = filter(None, [*settings.members, settings.options.code])
    return {path: f"{number}/model{path.suffix}" for number, path in enumerate(paths)}


def _files_to_ship(settings: WorkerSettings) -> dict[str, Path]:
    """Each file that a worker needs, by its name within that folder."""
    return {
        place if path.is_file() else f"{place}/{name}": file
        for path, place in _places(settings).items()
        for name, file in model_files(path).items()
    }


def _load(settings: WorkerSettings, files: dict[str, bytes]) -> Worker | InputError:
    with tempfile.TemporaryDirectory(prefix="ner-grammar-") as folder:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        copies = {path: Path(folder, place) for path, place in _places(settings).items()}
        options = copy(settings.options)
        options.code = options.code and copies[options.code]
        try:
            return Worker(
                WorkerSettings([copies[path] for path in settings.members], options, settings.writer)
            )
        except InputError as error:
            # Sent back as a result, it reaches the user without Ray's tracebacks.
            message = str(error)
            for original, copied in copies.items():
                message = message.replace(str(copied), str(original))
            return InputError(message)


class _Actor:
    def __init__(self, settings: WorkerSettings, shipped: list[ray.ObjectRef], tries: Any) -> None:
        find_codecs_once()
        keep_few_kernels()
        self._tries = tries
        self._worker: Worker | InputError = InputError(
            f"a worker died {MAX_TRIES} times loading it", "+".join(map(str, settings.members))
        )
        name = str(ray.get_runtime_context().get_actor_id())  # It stays the same when Ray restarts the actor.
        if ray.get(tries.may_begin.remote(name)):
            self._worker = _load(settings, ray.get(shipped[0]))
            ray.get(tries.end.remote(name))

    def __call__(self, table: pa.Table) -> Iterator[pa.Table]:
        for shard in _unpack(table):
            yield _pack(self._outcome(shard))

    def _outcome(self, shard: Shard) -> Result | _Abandoned | InputError:
        if isinstance(self._worker, InputError):
            return self._worker
        if not ray.get(self._tries.may_begin.remote(shard.number)):
            return _Abandoned.of(shard)
        result = self._worker(shard)
        ray.get(self._tries.end.remote(shard.number))
        return result
