"""Running shards on Ray Data. The nodes need the package, but no shared file system.

A read task on the driver's node streams shards to a pool of actors, and the driver takes their results.
Each row of the dataset is one pickled shard or result.
"""

import logging
import pickle
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata

from ..errors import InputError
from ..formats.texts.collection import Collection
from ..formats.texts.files import allow_long_cells
from ..process import find_codecs_once, keep_few_kernels
from .fingerprint import model_files
from .ray_session import ray_session
from .shards import Result, cut_shards
from .worker import Plan, Worker


def run_on_ray(
    plan: Plan, collection: Collection, skip: set[int], *, address: str | None, n_process: int | None
) -> Iterator[Result]:
    """Yield the results in any order."""
    files = {f"model/{name}": path for name, path in model_files(plan.model).items()}
    if plan.code:
        files["code.py"] = plan.code
    with ray_session(address, n_process, sum(path.stat().st_size for path in files.values())):
        _configure(DataContext.get_current())
        shipped = ray.put({name: path.read_bytes() for name, path in files.items()})
        source = _Shards(collection, plan.options.batch_size, skip)
        # The reader takes no CPU from the actors, and the block size keeps it a step of its own.
        results = ray.data.read_datasource(source, num_cpus=0, override_num_blocks=1).map_batches(
            _Actor,
            fn_constructor_args=(plan, [shipped]),
            batch_size=None,
            batch_format="pyarrow",
            compute=ActorPoolStrategy(size=n_process or max(1, int(ray.cluster_resources().get("CPU", 0)))),
            num_cpus=1,
        )
        try:
            for table in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for result in _unpack(table):
                    if isinstance(result, InputError):
                        raise result
                    yield result
        except ray.exceptions.RayError as error:
            raise InputError(f"the Ray job failed: {error}") from error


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


class _Actor:
    def __init__(self, plan: Plan, shipped: list[ray.ObjectRef]) -> None:
        self._worker: Worker | InputError
        find_codecs_once()
        keep_few_kernels()
        with tempfile.TemporaryDirectory(prefix="ner-grammar-") as folder:
            for name, content in ray.get(shipped[0]).items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            code = Path(folder, "code.py") if plan.code else None
            try:
                self._worker = Worker(plan._replace(model=Path(folder, "model"), code=code))
            except InputError as error:
                # Sent back as a result, it reaches the user without Ray's tracebacks.
                message = str(error).replace(str(Path(folder, "model")), str(plan.model))
                self._worker = InputError(message.replace(str(Path(folder, "code.py")), str(plan.code)))

    def __call__(self, table: pa.Table) -> Iterator[pa.Table]:
        for shard in _unpack(table):
            yield _pack(self._worker if isinstance(self._worker, InputError) else self._worker(shard))
