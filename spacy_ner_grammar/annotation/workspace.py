"""What lets a job resume: its shards, its fingerprint, and the folder that keeps both."""

import hashlib
import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import IO, NamedTuple

from filelock import FileLock, Timeout

from ..errors import InputError
from ..formats.collection import Collection, Item, TextRecord
from ..formats.label_files import GlinerFile, is_label_file, read_label_file
from ..formats.outputs.base import Writer
from .options import AnnotationOptions

SHARD_BATCHES = 8
SHARD_CHARACTERS = 100_000


class Shard(NamedTuple):
    """Consecutive records, good and bad: what a worker takes at a time, and a resumed job skips."""

    number: int
    items: list[Item]


@dataclass
class Counts:
    """How many records were annotated and rejected, and what the annotated ones held."""

    records: int = 0
    rejects: int = 0
    tokens: int = 0
    entities: int = 0

    @property
    def items(self) -> int:
        """The number of records, good and bad."""
        return self.records + self.rejects

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{name: value + getattr(other, name) for name, value in vars(self).items()})


class Result(NamedTuple):
    """A finished shard. `payload` is encoded for the output's writer, and `rejects` is JSONL."""

    number: int
    counts: Counts
    payload: bytes
    rejects: bytes


def cut_shards(items: Iterable[Item], batch_size: int, *, skip: Container[int] = ()) -> Iterator[Shard]:
    """Cut the records into shards, at places that depend on nothing but the input and the batch size.

    A network's last digits depend on what shares a batch, so this is what makes the output the same
    however many workers there are and wherever a job was interrupted.
    """
    shard, size = Shard(0, []), 0
    for item in items:
        shard.items.append(item)
        size += len(item.text if isinstance(item, TextRecord) else str(item.content))
        if size >= SHARD_CHARACTERS or len(shard.items) >= SHARD_BATCHES * batch_size:
            if shard.number not in skip:
                yield shard
            shard, size = Shard(shard.number + 1, []), 0
    if shard.items and shard.number not in skip:
        yield shard


def model_files(model: Path) -> dict[str, Path]:
    """The files of a model, by their names within it. A gazetteer is one file."""
    if model.is_file():
        return {model.name: model}
    return {path.relative_to(model).as_posix(): path for path in sorted(model.rglob("*")) if path.is_file()}


def _digest(files: Iterable[tuple[str, Path]]) -> str:
    digest = hashlib.sha256()
    for name, path in files:
        with path.open("rb") as stream:
            digest.update(ascii(name).encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def model_digest(members: Iterable[Path]) -> str:
    """A digest of the files of a model, or of an ensemble's members. GLiNER's own folder counts too."""
    paths = list(members)
    files = [read_label_file(path) for path in paths if is_label_file(path)]
    paths += [Path(file.gliner) for file in files if isinstance(file, GlinerFile)]
    return _digest(item for path in paths for item in model_files(path).items())


def collection_digest(collection: Collection) -> str:
    """A digest of the names and contents of a collection's files."""
    return _digest((file.name, file.path) for file in collection.files)


def text_digest(texts: list[str]) -> str:
    """A digest of these strings, in this order."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def fingerprint(members: list[Path], collection: Collection, options: AnnotationOptions) -> dict[str, object]:
    """What a resumed job must have in common with the interrupted one, under the names that messages use.

    Contents count, so a copied or touched file is the same.
    """
    return {
        "the model": model_digest(members),
        "the input": collection_digest(collection),
        "the --code file": options.code and _digest([("", options.code)]),
        **{f"the version of {name}": version(name) for name in ("spacy", "spacy-ner-grammar")},
        **options.shaping_output(),
    }


class Workspace:
    """The folder beside the output in which a job keeps its finished shards until it has them all.

    Every file gets its final name by a rename, so a shard that exists is whole.
    """

    def __init__(self, output: Path) -> None:
        self.output = output
        self.rejects = output.with_name(f"{output.name}.rejects.jsonl")
        self.folder = output.with_name(f"{output.name}.unfinished")
        self.written_paths = [self.output, self.rejects, self.folder]
        self.has_started = False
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
        """Whether an unfinished job has left any shards here."""
        return self._job.exists() and any(self._shards.glob("*"))

    def keep_copy(self, stream: IO[bytes]) -> Path:
        """Input that can be read only once is read from a copy."""
        with self.input_copy.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return self.input_copy

    def start(self, fingerprint: dict[str, object]) -> None:
        """Begin a new job, or check that the unfinished one has the same fingerprint."""
        if self._resume and self._job.exists():
            before = json.loads(self._job.read_bytes())
            if changed := [name for name, value in fingerprint.items() if before.get(name) != value]:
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
        self.has_started = True

    def save(self, result: Result) -> None:
        """Keep a finished shard."""
        header = json.dumps([vars(result.counts), len(result.rejects)]).encode()
        self._write(self._shards / str(result.number), header, b"\n", result.rejects, result.payload)

    def finished(self) -> set[int]:
        """The numbers of the shards that are kept."""
        return {int(path.name) for path in self._shards.iterdir() if path.name.isdecimal()}

    def results(self) -> Iterator[Result]:
        """The shards that are kept, in the input's order."""
        for number in sorted(self.finished()):
            with (self._shards / str(number)).open("rb") as stream:
                counts, size = json.loads(stream.readline())
                rejects = stream.read(size)
                yield Result(number, Counts(**counts), stream.read(), rejects)

    def counts(self) -> Counts:
        """The sum over the shards that are kept."""
        return sum((result.counts for result in self.results()), Counts())

    def publish(self, writer: Writer, *, has_rejects: bool) -> None:
        """Join the shards into the output and the file of rejects, and put those in place."""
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


def _empty(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
