"""One `annotate` job, from the checks before it to the finished output."""

import importlib.util
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from ..formats.outputs.choice import check_extension, choose_writer
from ..formats.outputs.jsonl import JsonlWriter
from ..formats.texts.collection import Collection, count_records, from_file, from_folder, from_memory
from ..formats.texts.files import suffix_of
from ..progress import progress_bar
from .fingerprint import fingerprint
from .options import AnnotationOptions
from .shards import Counts, Result, cut_shards
from .summary import ProgressLog, Summary
from .workspace import Workspace

if TYPE_CHECKING:
    from .worker import Plan


class AnnotationJob(NamedTuple):
    """The arguments of `annotate()`. `source` is a path, or texts in memory."""

    model: str | Path | Sequence[str | Path]
    source: Path | Iterable[Any]
    output: Path
    options: AnnotationOptions
    code: Path | None = None
    n_process: int | None = None
    gpu_id: int = -1
    ray: bool = False
    address: str | None = None
    resume: bool = False
    overwrite: bool = False


def run_job(job: AnnotationJob) -> Summary:
    """Run the job, or what is left of it."""
    started = time.perf_counter()
    _check(job)
    workspace = Workspace(job.output)
    with workspace.opened(resume=job.resume, overwrite=job.overwrite):
        collection = _collect(job, workspace)
        with progress_bar("Reading", " records", collection) as items:
            total = count_records(items, job.options.text_field)

        # Only now is spaCy imported, so that a mistake in the input shows at once.
        from .teachers import find_teachers
        from .worker import Plan

        members = find_teachers(job.model)
        if job.ray and (len(members) > 1 or members[0].is_file()):
            raise InputError("--ray takes one model's folder, not an ensemble or a list of names.")
        identity = fingerprint(members, job.code, collection, job.options)
        workspace.start(identity)
        writer = choose_writer(job.output, collection, identity["the model"][:12])
        if job.options.candidates:
            writer = JsonlWriter("candidates")
        plan = Plan(members[0], job.code, job.options, writer, members[1:], job.gpu_id)
        resumed = _sum(workspace.results())
        try:
            if (done := resumed.records + resumed.rejects) < total:
                results = _results(job, plan, collection, workspace.finished())
                bar = progress_bar("Annotating", " records", total=total, initial=done)
                log = ProgressLog(total, done)
                with closing(results), bar:
                    for result in results:
                        workspace.save(result)
                        bar.update(result.counts.records + result.counts.rejects)
                        log.update(result.counts.records + result.counts.rejects)
            counts = _sum(workspace.results())
            if counts.records + counts.rejects != total:
                raise InputError("the input changed while the job ran. Start again with --overwrite.")
            workspace.publish(writer, has_rejects=counts.rejects > 0)
        except (OSError, InputError, KeyboardInterrupt):
            if workspace.is_resumable():
                print(f"The work so far is in {workspace.folder}; --resume continues it.", file=sys.stderr)
            raise
    return Summary(collection, counts, resumed, job.output, workspace.rejects, time.perf_counter() - started)


def _check(job: AnnotationJob) -> None:
    check_extension(job.output)
    if job.options.candidates and suffix_of(job.output) != ".jsonl":
        raise InputError("--candidates writes JSONL: name a .jsonl or .jsonl.gz file.", job.output)
    if job.gpu_id >= 0 and (job.ray or (job.n_process or 1) > 1):
        raise InputError("--gpu-id runs in one process: leave out --n-process and --ray.")
    if isinstance(job.source, Path):
        if str(job.source) != "-" and not job.source.exists():
            raise InputError("no such file or folder.", job.source)
        if job.source.resolve().is_relative_to(job.output.resolve()):
            raise InputError("the output would replace the input; choose another name.", job.output)
    if job.output.is_dir() and any(path.suffix != ".spacy" for path in job.output.iterdir()):
        raise InputError("is a folder with other files in it; name a file.", job.output)
    if job.ray and not all(map(importlib.util.find_spec, ("ray", "pandas"))):
        raise InputError('--ray needs the ray extra: `pip install ".[ray]"` in the project\'s folder.')


def _collect(job: AnnotationJob, workspace: Workspace) -> Collection:
    source, reading = job.source, (job.options.text_field, job.options.input_format)
    if not isinstance(source, Path):
        return from_memory(source, workspace.input_copy, job.options.text_field)
    if str(source) == "-":
        return from_file(workspace.keep_copy(sys.stdin.buffer), "<stdin>", *reading)
    if source.is_dir():
        return from_folder(source, *reading, exclude=[job.output, workspace.rejects, workspace.folder])
    if source.is_file():
        return from_file(source, source.name, *reading)
    with source.open("rb") as pipe:
        return from_file(workspace.keep_copy(pipe), source.name, *reading)


def _results(
    job: AnnotationJob, plan: "Plan", collection: Collection, skip: set[int]
) -> Generator[Result, None, None]:
    if job.ray:
        from .cluster import run_on_ray

        yield from run_on_ray(plan, collection, skip, address=job.address, n_process=job.n_process)
    else:
        from .local import run_locally

        shards = cut_shards(collection, job.options.batch_size, skip=skip)
        yield from run_locally(plan, shards, job.n_process or 1)


def _sum(results: Iterable[Result]) -> Counts:
    return sum((result.counts for result in results), Counts())
