"""`annotate()`: finding the entities of a collection, in memory or as a job that writes a file.

spaCy takes seconds to import, so the modules that need it are imported only once the arguments and the
input have been checked.
"""

import importlib.util
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from ..files import check_outputs
from ..formats.collection import (
    SUFFIXES,
    Collection,
    InputFormat,
    TextRecord,
    Texts,
    count_records,
    from_file,
    from_folder,
    from_memory,
    open_texts,
)
from ..formats.label_files import is_label_file
from ..formats.outputs import check_extension, choose_writer
from ..formats.outputs.base import JsonlWriter, Writer
from ..formats.source import counted
from ..formats.streams import suffix_of
from ..progress import progress_bar
from .display import HtmlWriter, TextWriter
from .options import AnnotationOptions, takes_options
from .teachers.loading import Teacher, ask_ahead, check_teachers, find_teachers
from .workspace import Counts, Result, Workspace, cut_shards, fingerprint

if TYPE_CHECKING:
    from .workers import WorkerSettings

STANDARD_STREAM = "-"
_LOG_SECONDS = 60
_READ_AS = {
    InputFormat.text: "one document a file",
    InputFormat.lines: "one document a line",
    InputFormat.jsonl: "JSONL",
    InputFormat.csv: "CSV",
    InputFormat.tsv: "TSV",
    InputFormat.parquet: "Parquet",
}


class Annotation(NamedTuple):
    """A text and its entities, each a dict of `start`, `end`, `label`, `score` and `text`, as in JSONL."""

    text: str
    spans: list[dict[str, Any]]


class Summary(NamedTuple):
    """What a job did. `resumed` is the part of `counts` that earlier runs did."""

    collection: Collection
    counts: Counts
    resumed: Counts
    output: Path
    rejects: Path
    seconds: float

    def __str__(self) -> str:
        collection, counts, resumed, output, rejects, seconds = self
        formats = Counter(file.format for file in collection.files)
        read = ", ".join(f"{counted(n, 'file')} as {_READ_AS[kind]}" for kind, n in formats.items())
        lines = [f"Read {read}."]
        if skipped := collection.skipped:
            names = ", ".join(skipped[:3]) + (", …" if len(skipped) > 3 else "")
            lines.append(f"Skipped {counted(len(skipped), 'file')} of unknown format: {names}")
        if resumed.records:
            lines.append(f"Resumed after {counted(resumed.records, 'record')}.")
        speed = (counts.tokens - resumed.tokens) / seconds
        lines.append(
            f"Annotated {counted(counts.records, 'record')} ({counted(counts.tokens, 'token')}) "
            f"in {seconds:,.1f} s, {speed:,.0f} tokens a second."
        )
        lines.append(f"Wrote {counted(counts.entities, 'entity', 'entities')} to {output}")
        if counts.tokens and not counts.entities:
            lines.append(
                "If the pipeline keeps its entities in a span group of its own, name it with --spans-key."
            )
        if counts.rejects:
            lines.append(f"Rejected {counted(counts.rejects, 'record')}: see {rejects}")
        return "\n".join(lines)


@takes_options()
def annotate(
    model: Teacher, texts: Texts, output: str | Path | None = None, **options: Any
) -> list[Annotation] | Summary:
    """Find the entities in a collection of texts.

    model: anything that `load_teacher` takes. With an `output`, it must be given by name, not loaded.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    output: the file to write, in a job that can be resumed, or "-" for standard output. A `Summary` is
        returned. Without one, the result is an `Annotation` for each text, and a bad record is an error.
    The other arguments are the options of `ner-grammar annotate`. `ray` is True or a cluster's address.
    """
    settings = AnnotationOptions(**options)
    if output is None:
        return _annotate_in_memory(model, texts, settings)
    if not isinstance(model, str | Path | Sequence):
        raise InputError("a job with an output file needs the model's name or folder, so that it can resume")
    source = Path(texts) if isinstance(texts, str | Path) else texts
    if str(output) == STANDARD_STREAM:
        return _annotate_to_stdout(model, source, settings)
    workspace = Workspace(Path(output))
    try:
        return _run_job(model, source, workspace, settings)
    except (OSError, InputError, KeyboardInterrupt):
        if workspace.has_started and workspace.is_resumable():
            print(f"The work so far is in {workspace.folder}; --resume continues it.", file=sys.stderr)
        raise


def _annotate_in_memory(model: Teacher, texts: Texts, options: AnnotationOptions) -> list[Annotation]:
    if options.n_process or options.ray or options.resume or options.overwrite:
        raise InputError("n_process, ray, resume and overwrite are for a job with an output file")
    with open_texts(texts, options.text_field, options.input_format) as collection:
        records = list(collection.records())
    if isinstance(model, str | Path | Sequence):
        model = find_teachers(model)
        check_teachers(model)
    ask_ahead(model, lambda: (record.text for record in records), quotes=not options.redact)

    from .predictor import Predictor

    predictor, annotations = Predictor(model, options), []
    for first in range(0, len(records), options.batch_size):
        rows = predictor.annotate(records[first : first + options.batch_size])
        annotations += [Annotation(row.record.text, row.spans) for row in rows]
    return annotations


def _annotate_to_stdout(
    model: str | Path | Sequence[str | Path], source: Path | Iterable[Any], options: AnnotationOptions
) -> Summary:
    """Write JSONL to standard output, and any rejects to standard error."""
    if options.resume:
        raise InputError("--resume needs an output file, beside which the unfinished work is kept.")
    with tempfile.TemporaryDirectory(prefix=".ner-grammar-") as folder:
        summary = _run_job(model, source, Workspace(Path(folder, "output.jsonl")), options)
        for path, stream in (summary.output, sys.stdout), (summary.rejects, sys.stderr):
            if path.exists():
                stream.flush()
                with path.open("rb") as written:
                    shutil.copyfileobj(written, stream.buffer)
                stream.flush()
    return summary._replace(output=Path("<stdout>"), rejects=Path("<stderr>"))


def _run_job(
    model: str | Path | Sequence[str | Path],
    source: Path | Iterable[Any],
    workspace: Workspace,
    options: AnnotationOptions,
) -> Summary:
    """Check everything, annotate the shards that are not yet finished, and join them all into the output."""
    started = time.perf_counter()
    _check_output(workspace.output, options)
    if isinstance(source, Path) and str(source) != STANDARD_STREAM:
        _check_source(source, workspace, options)
    if options.ray and not all(map(importlib.util.find_spec, ("ray", "pandas"))):
        raise InputError('--ray needs the ray extra: `pip install ".[ray]"` in the project\'s folder.')
    members = find_teachers(model)
    check_outputs(workspace.written_paths, [*members, options.code])
    check_teachers(members)
    if options.ray and any(map(is_label_file, members)):
        raise InputError("a label file's cache or model stays on this machine: leave out --ray.")

    with workspace.opened(resume=options.resume, overwrite=options.overwrite):
        collection = _collect(source, workspace, options)
        with progress_bar("Reading", " records", collection) as items:
            total = count_records(items, options.text_field)
        identity = fingerprint(members, collection, options)
        workspace.start(identity)
        ask_ahead(members, lambda: _texts_in(collection), quotes=not options.redact)
        writer = _writer(workspace.output, collection, options, str(identity["the model"])[:12])

        from .workers import WorkerSettings

        resumed = workspace.counts()
        if resumed.items < total:
            settings = WorkerSettings(members, options, writer)
            with closing(_results(settings, collection, workspace.finished())) as results:
                _save_all(results, workspace, done=resumed.items, total=total)
        counts = workspace.counts()
        if counts.items != total:
            raise InputError("the input changed while the job ran. Start again with --overwrite.")
        workspace.publish(writer, has_rejects=counts.rejects > 0)
    seconds = time.perf_counter() - started
    return Summary(collection, counts, resumed, workspace.output, workspace.rejects, seconds)


def _texts_in(collection: Collection) -> Iterable[str]:
    return (item.text for item in collection if isinstance(item, TextRecord))


def _check_output(output: Path, options: AnnotationOptions) -> None:
    suffix = output.suffix.lower()
    if options.candidates and not options.redact and suffix_of(output) != ".jsonl":
        raise InputError("--candidates writes JSONL: name a .jsonl or .jsonl.gz file.", output)
    if suffix != ".html" and not (suffix == ".txt" and options.redact):
        try:
            check_extension(output)
        except InputError as error:
            error.add_note("It may also be .html, or with --redact, .txt.")
            raise
    if output.is_dir() and any(path.suffix != ".spacy" for path in output.iterdir()):
        raise InputError("is a folder with other files in it; name a file.", output)


def _check_source(source: Path, workspace: Workspace, options: AnnotationOptions) -> None:
    """The output may lie in the folder that is read, which passes it over, but may replace no text there."""
    if not source.exists():
        raise InputError("no such file or folder.", source)
    output = workspace.output
    if not (source.is_dir() and source.resolve() in output.resolve().parents):
        check_outputs(workspace.written_paths, [source])
    elif output.is_file() and _holds_input(output, options):
        check_outputs([output], [output])


def _holds_input(file: Path, options: AnnotationOptions) -> bool:
    """Whether a file starts with texts that `annotate` did not write. Its own have scored spans."""

    def is_annotated(record: TextRecord) -> bool:
        spans = record.fields.get("candidates", record.fields.get("spans"))
        return isinstance(spans, list) and all(isinstance(span, dict) and "score" in span for span in spans)

    if suffix_of(file) not in SUFFIXES:
        return False
    items = islice(from_file(file, file.name, options.text_field), 100)
    return any(isinstance(item, TextRecord) and not is_annotated(item) for item in items)


def _collect(source: Path | Iterable[Any], workspace: Workspace, options: AnnotationOptions) -> Collection:
    reading = options.text_field, options.input_format
    if not isinstance(source, Path):
        return from_memory(source, workspace.input_copy, options.text_field)
    if str(source) == STANDARD_STREAM:
        return from_file(workspace.keep_copy(sys.stdin.buffer), "<stdin>", *reading)
    if source.is_dir():
        return from_folder(source, *reading, exclude=workspace.written_paths)
    if source.is_file():
        return from_file(source, source.name, *reading)
    with source.open("rb") as pipe:
        return from_file(workspace.keep_copy(pipe), source.name, *reading)


def _writer(output: Path, collection: Collection, options: AnnotationOptions, model_version: str) -> Writer:
    if options.candidates and not options.redact:
        return JsonlWriter("candidates")
    match output.suffix.lower():
        case ".html":
            return HtmlWriter()
        case ".txt":
            return TextWriter()
    return choose_writer(output, collection, model_version)


def _results(
    settings: "WorkerSettings", collection: Collection, finished: set[int]
) -> Generator[Result, None, None]:
    if settings.options.ray:
        from .cluster import run_on_ray

        yield from run_on_ray(settings, collection, finished)
    else:
        from .workers import run_locally

        yield from run_locally(settings, cut_shards(collection, settings.options.batch_size, skip=finished))


def _save_all(results: Iterable[Result], workspace: Workspace, *, done: int, total: int) -> None:
    """Save each result as it comes. Progress is a bar on a terminal, and elsewhere a line each minute."""
    done_before = done
    started = logged = time.monotonic()
    with progress_bar("Annotating", " records", total=total, initial=done) as bar:
        for result in results:
            workspace.save(result)
            bar.update(result.counts.items)
            done += result.counts.items
            if not sys.stderr.isatty() and time.monotonic() - logged >= _LOG_SECONDS:
                logged = time.monotonic()
                minutes = (logged - started) * (total - done) / (done - done_before) / 60
                print(f"{done:,} of {total:,} records, {minutes:,.0f} min left", file=sys.stderr)
