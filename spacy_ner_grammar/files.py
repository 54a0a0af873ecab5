"""Writing results so that an interrupted run never leaves half of one, and two runs never mix theirs."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations, product
from pathlib import Path

from .errors import InputError

_LOCK = ".lock"
_IN_ANY_PIPELINE = "meta.json", "config.cfg", "tokenizer", "vocab", "cascade.png"


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder from which a rename to `path` is one step. A failed write names `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
            yield Path(folder)
    except OSError as error:
        if error.errno and (error.filename is None or ".partial-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file, and rename it to `path` if the block succeeds."""
    with scratch_beside(path) as folder:
        temporary = folder / path.name
        yield temporary
        temporary.replace(path)


def _is_within(path: Path, other: Path) -> bool:
    """Whether `path` is `other` or lies inside it, through links too, and on disks that ignore case."""
    path, other = path.resolve(), other.resolve()
    places = [place for place in (path, *path.parents) if place.exists()] if other.exists() else []
    return path.is_relative_to(other) or any(map(other.samefile, places))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """The rule for every command: no input is written to, and no output is read back as input.

    outputs: each file or folder that the command will write or replace.
    inputs: each file or folder that it reads. A model's name, which is neither, is passed over.
    """
    written = [path for path in outputs if path is not None]
    read = [path for path in inputs if path is not None and path.exists()]
    for output, source in product(written, read):
        if _is_within(source, output):
            raise InputError(f"writing this would overwrite the input {source}: name another output", output)
        # No reader takes a page from a folder.
        if _is_within(output, source) and output.suffix.lower() != ".html":
            raise InputError(f"this lies inside the input {source}: name an output outside it", output)
    for first, second in combinations(written, 2):
        if first.resolve() == second.resolve():
            raise InputError("this output would overwrite the other output", first)


def claim_folder(
    folder: Path, names: Sequence[str], inputs: Iterable[Path | None], *, replaced: Sequence[str] = ()
) -> None:
    """Refuse to write the files `names` into a folder where they are the user's own, or are inputs.

    The first name is a file that is written before the others, and so shows that an earlier run wrote them.
    `replaced` names further outputs, which the caller replaces only when asked to.
    """
    check_outputs([folder / name for name in (*names, *replaced)], inputs)
    if not (folder / names[0]).exists():
        for path in (folder / name for name in names):
            if path.exists():
                raise InputError("the run would replace this, and no run wrote it: name another folder", path)


def _pipeline_files(folder: Path) -> set[str]:
    """The names in a folder that belong to the pipeline there. Empty if it holds none."""
    try:
        components = json.loads((folder / "meta.json").read_bytes())["components"]
        # spaCy's sentencizer and entity ruler can be a single file.
        names = {name + suffix for name in components for suffix in ("", ".json", ".jsonl")}
        return names.union(_IN_ANY_PIPELINE) if (folder / "config.cfg").is_file() else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def check_pipeline_output(output: Path, inputs: Iterable[Path | None], *, overwrite: bool) -> None:
    """Refuse to write a pipeline to `output` where that would lose anything unasked."""
    check_outputs([output], inputs)
    if output.is_file():
        raise InputError("this is a file, and a folder is needed", output)
    if all(path.name == _LOCK for path in output.glob("*")):
        return
    if not _pipeline_files(output):
        raise InputError("this folder holds something other than a pipeline: name another", output)
    if not overwrite:
        raise InputError("there is a pipeline here already: pass --overwrite to replace it", output)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a pipeline's folder, which takes the place of `path` if the block succeeds.

    Only the old pipeline is deleted. Whatever else `path` holds is kept.
    """
    path = path.resolve()
    with scratch_beside(path) as scratch:
        new = scratch / "new"
        yield new
        old_pipeline = _pipeline_files(path)
        for kept in path.glob("*"):
            if kept.name not in old_pipeline and kept.name != _LOCK:
                _copy_beside(kept, new)
        if path.exists():
            path.replace(scratch / "old")
        new.replace(path)


def _copy_beside(kept: Path, pipeline: Path) -> None:
    """A copy, so that the original is still in its place if the run is killed."""
    copy = pipeline / kept.name
    if copy.exists():
        raise InputError("the new pipeline has a file of this name: move it, or name another folder", kept)
    if kept.is_dir() and not kept.is_symlink():
        shutil.copytree(kept, copy, symlinks=True)
    else:
        shutil.copy2(kept, copy, follow_symlinks=False)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, or refuse if one is there. One thread may nest this.

    The folder is made if need be, and removed again if nothing was written to it.
    """
    from filelock import FileLock, Timeout

    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder / _LOCK
    try:
        held = FileLock(lock.resolve(), is_singleton=True).acquire(timeout=0)
    except Timeout:
        raise InputError(
            "another run is writing this folder now: wait for it, or name another", folder
        ) from None
    with held:
        try:
            yield
        finally:
            if is_new and list(folder.glob("*")) == [lock]:
                shutil.rmtree(folder, ignore_errors=True)
