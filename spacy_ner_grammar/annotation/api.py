"""`annotate()`, which the command of that name calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from ..formats.labels import Labels, parse_labels
from ..formats.texts.collection import Texts, open_texts
from ..formats.texts.kinds import InputFormat
from .job import AnnotationJob, run_job
from .options import BATCH_SIZE, AnnotationOptions
from .summary import Summary

if TYPE_CHECKING:
    from .teachers import Teacher


class Annotation(NamedTuple):
    """A text and its entities, each a dict of `start`, `end`, `label` and `score`, as in the JSONL."""

    text: str
    spans: list[dict[str, Any]]


def annotate(
    model: "Teacher",
    texts: Texts,
    output: str | Path | None = None,
    *,
    text_field: str = "text",
    input_format: str | None = None,
    labels: Labels = None,
    candidates: bool = False,
    min_score: float = 0.0,
    spans_key: str | None = None,
    lang: str | None = None,
    code: str | Path | None = None,
    batch_size: int = BATCH_SIZE,
    n_process: int | None = None,
    gpu_id: int = -1,
    ray: bool | str = False,
    resume: bool = False,
    overwrite: bool = False,
) -> list[Annotation] | Summary:
    """Find the entities in a collection of texts.

    model: anything that `load_teacher` takes. With an `output`, it must be given by name, not loaded.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    output: the file to write, in a job that can be resumed; a `Summary` is returned. Without one, the result
        is an `Annotation` for each text, and a bad record is an error.
    ray: True for a local Ray, or a cluster's address.
    The other arguments are the options of `ner-grammar annotate`.
    """
    if batch_size < 1:
        raise InputError(f"batch_size is {batch_size}, but must be 1 or more")
    options = AnnotationOptions(
        text_field=text_field,
        input_format=InputFormat(input_format) if input_format else None,
        spans_key=spans_key,
        min_score=min_score,
        batch_size=batch_size,
        labels=str(parse_labels(labels)) or None,
        candidates=candidates,
        lang=lang,
    )
    if output is None:
        if code or n_process or ray or resume or overwrite:
            raise InputError("code, n_process, ray, resume and overwrite are for a job with an output file")
        return _in_memory(model, texts, options, gpu_id)
    if not isinstance(model, str | Path | Sequence):
        raise InputError("a job with an output file needs the model's name or folder, so that it can resume")
    job = AnnotationJob(
        model,
        Path(texts) if isinstance(texts, str | Path) else texts,
        Path(output),
        options,
        code=Path(code) if code else None,
        n_process=n_process,
        gpu_id=gpu_id,
        ray=bool(ray),
        address=ray if isinstance(ray, str) else None,
        resume=resume,
        overwrite=overwrite,
    )
    return run_job(job)


def _in_memory(model: "Teacher", texts: Texts, options: AnnotationOptions, gpu_id: int) -> list[Annotation]:
    from spacy.util import minibatch

    from .predictor import Predictor

    annotations = []
    with open_texts(texts, options.text_field, options.input_format) as collection:
        predictor = Predictor(model, options, gpu_id)
        for records in minibatch(collection.records(), options.batch_size):
            batch = [record.text for record in records]
            found = predictor.annotate(batch)
            annotations += [Annotation(text, spans) for text, (_, spans) in zip(batch, found, strict=True)]
    return annotations
