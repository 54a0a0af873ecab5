"""The folder beside the output in which a job keeps its finished shards until it has them all."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from ..errors import InputError
from ..formats.outputs.base import Writer
from .shards import Counts, Result


class Workspace:
    """Every file gets its final name by a rename, so a shard that exists is whole."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.rejects = output.with_name(f"{output.name}.rejects.jsonl")
        self.folder = output.with_name(f"{output.name}.unfinished")
        self._job = self.folder / "job.json"
        self._shards = self.folder / "shards"
        self._scratch = self.folder / "scratch"
        self.input_copy = self._scratch / "input"
        # Present if the user allowed overwriting, or if the output in place is this job's own.
        self._may_replace = self.folder / "may-replace"

    @contextmanager
    def opened(self, *, resume: bool, overwrite: bool) -> Iterator[None]:
        """Hold the folder for one run. It stays afterwards only if there is something to resume."""
        self._resume, self._overwrite = resume, overwrite
        self._check_vacant()
        lock = self.folder / "lock"
        own = {lock, self._job, self._shards, self._scratch, self._may_replace}
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(path not in own and not path.name.startswith(".") for path in self.folder.iterdir()):
            raise InputError(
                "the job needs this name for its work, but the folder has other files.", self.folder
            )
        try:
            held = FileLock(lock).acquire(timeout=2)
        except Timeout:
            raise InputError("another job is writing it now.", self.output) from None
        try:
            with held:
                if self._job.exists() and not (resume or overwrite):
                    raise InputError(
                        "its job is unfinished. Finish it with --resume, or start again with --overwrite.",
                        self.output,
                    )
                _empty(self._scratch)
                try:
                    yield
                finally:
                    shutil.rmtree(self._scratch, ignore_errors=True)
        finally:
            if not self.is_resumable():
                shutil.rmtree(self.folder, ignore_errors=True)

    def _check_vacant(self) -> None:
        if self._overwrite or (self._resume and self._job.exists() and self._may_replace.exists()):
            return
        for path in (self.output, self.rejects):
            if path.exists():
                finished = (
                    " and no job for it is unfinished" if self._resume and not self._job.exists() else ""
                )
                raise InputError(f"already exists{finished}. Pass --overwrite to replace it.", path)

    def is_resumable(self) -> bool:
        return self._job.exists() and any(self._shards.glob("*"))

    def keep_copy(self, stream: IO[bytes]) -> Path:
        """Input that can be read only once is read from a copy."""
        with self.input_copy.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return self.input_copy

    def start(self, fingerprint: dict[str, Any]) -> None:
        if self._resume and self._job.exists():
            before = json.loads(self._job.read_bytes())
            if changed := [name for name, value in fingerprint.items() if _differs(before, name, value)]:
                raise InputError(
                    f"cannot resume: {' and '.join(changed)} changed since the job began. "
                    "Undo that, or start again with --overwrite in place of --resume.",
                    self.output,
                )
        else:
            self._job.unlink(missing_ok=True)
            self._may_replace.unlink(missing_ok=True)
            _empty(self._shards)
            self._write(self._job, json.dumps(fingerprint, indent=2).encode())
        if self._overwrite:
            self._may_replace.touch()

    def save(self, result: Result) -> None:
        header = json.dumps([vars(result.counts), len(result.rejects)]).encode()
        self._write(self._shards / str(result.number), header, b"\n", result.rejects, result.payload)

    def finished(self) -> set[int]:
        return {int(path.name) for path in self._shards.iterdir() if path.name.isdecimal()}

    def results(self) -> Iterator[Result]:
        for number in sorted(self.finished()):
            with (self._shards / str(number)).open("rb") as stream:
                counts, size = json.loads(stream.readline())
                rejects = stream.read(size)
                yield Result(number, Counts(**counts), stream.read(), rejects)

    def publish(self, writer: Writer, *, has_rejects: bool) -> None:
        output, rejects = self._scratch / self.output.name, self._scratch / self.rejects.name
        writer.join(lambda: (result.payload for result in self.results() if result.payload), output)
        if has_rejects:
            with rejects.open("wb") as stream:
                stream.writelines(result.rejects for result in self.results())
        for path in [*(output.iterdir() if output.is_dir() else [output]), *[rejects] * has_rejects]:
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        self._check_vacant()
        self._may_replace.touch()
        if has_rejects:
            rejects.replace(self.rejects)
        else:
            self.rejects.unlink(missing_ok=True)
        if self.output.exists() and (output.is_dir() or self.output.is_dir()):
            self.output.replace(self._scratch / "replaced")
        output.replace(self.output)
        self._job.unlink()

    def _write(self, path: Path, *parts: bytes) -> None:
        temporary = self._scratch / "writing"
        with temporary.open("wb") as stream:
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(path)


def _differs(before: dict[str, Any], name: str, value: Any) -> bool:
    """A job that began before an option existed ran without it."""
    return before[name] != value if name in before else bool(value)


def _empty(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
