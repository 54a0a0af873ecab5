"""Writing results so that an interrupted run never leaves half of one, and two runs never mix theirs."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

_LOCK = ".lock"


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


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a folder, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    with scratch_beside(path) as scratch:
        yield scratch / "new"
        if path.exists():
            path.replace(scratch / "old")
        (scratch / "new").replace(path)


def check_pipeline_output(output: Path, sources: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse to write a pipeline that is made from `sources` where that would lose anything unasked."""
    if any(source.resolve().is_relative_to(output.resolve()) for source in sources):
        raise InputError("the output would replace the trained pipeline: name another folder", output)
    if output.is_file():
        raise InputError("this is a file, and a folder is needed", output)
    if all(path.name == _LOCK for path in output.glob("*")):
        return
    if not (output / "meta.json").is_file():
        raise InputError("this folder holds something other than a pipeline: name another", output)
    if not overwrite:
        raise InputError("there is a pipeline here already: pass --overwrite to replace it", output)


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
