"""The options of `annotate`, written once for the command, the function and the workers."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from ..errors import InputError, check_choice
from ..formats.collection import InputFormat
from ..formats.labels import LABELS_HELP, parse_labels

BATCH_SIZE = 128
SELECT_OPTIONS = ("labels", "lang", "text_field", "input_format", "overwrite")
"""The options of `annotate` that `select` has too."""
INPUT, ENTITIES, RUN = "Reading the input", "Choosing the entities", "The run"
"""The groups of options in a command's help."""
_HOW_IT_RUNS = ("code", "n_process", "gpu_id", "ray", "resume", "overwrite")

Returned = TypeVar("Returned")


@dataclass(kw_only=True)
class AnnotationOptions:
    """Each field is a keyword of `annotate()`, and an option of the command, with its help.

    From Python, `labels` may also be a list or a dict, and `code` and `input_format` may be strings.
    """

    text_field: Annotated[str, Option(help="The field or column that holds the text.")] = "text"
    input_format: Annotated[
        InputFormat | None,
        Option(
            help="text (a document a file), lines, jsonl, csv, tsv or parquet. Default: by extension.",
            rich_help_panel=INPUT,
        ),
    ] = None
    labels: Annotated[str | None, Option(help=LABELS_HELP)] = None
    candidates: Annotated[
        bool,
        Option(
            "--candidates",
            help="Take every possible span with its probability, rivals included.",
            rich_help_panel=ENTITIES,
        ),
    ] = False
    redact: Annotated[
        bool, Option("--redact", help="Write the text with each entity replaced by its label.")
    ] = False
    lang: Annotated[
        str | None, Option(help="The tokenizer's language, if the model brings none.", rich_help_panel=INPUT)
    ] = None
    min_score: Annotated[
        float, Option(min=0, max=1, help="Leave out entities that score lower.", rich_help_panel=ENTITIES)
    ] = 0.0
    spans_key: Annotated[
        str | None,
        Option(
            help="The span group that holds the entities, or ents for doc.ents. Default: detect.",
            rich_help_panel=ENTITIES,
        ),
    ] = None
    batch_size: Annotated[int, Option(min=1, help="Documents in a batch.", rich_help_panel=RUN)] = BATCH_SIZE

    code: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="A Python file that registers components.", rich_help_panel=RUN
        ),
    ] = None
    n_process: Annotated[
        int | None,
        Option(
            min=1, help="Worker processes. By default 1, or on Ray one for each CPU.", rich_help_panel=RUN
        ),
    ] = None
    gpu_id: Annotated[int, Option(help="The GPU to use, or -1 for the CPU.", rich_help_panel=RUN)] = -1
    ray: bool | str = False
    """True for a local Ray, or the address of a cluster."""
    resume: Annotated[bool, Option("--resume", help="Finish an interrupted job.", rich_help_panel=RUN)] = (
        False
    )
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an existing output.", rich_help_panel=RUN)
    ] = False

    def __post_init__(self) -> None:
        if self.input_format:
            check_choice("--input-format", self.input_format, tuple(kind.value for kind in InputFormat))
            self.input_format = InputFormat(self.input_format)
        self.labels = str(parse_labels(self.labels)) or None
        self.code = Path(self.code) if self.code else None
        if self.code and not self.code.is_file():
            raise InputError("no such file, for --code.", self.code)
        for name, count in ("batch_size", self.batch_size), ("n_process", self.n_process):
            if count is not None and count < 1:
                raise InputError(f"{name} is {count}, but must be 1 or more")
        if not 0 <= self.min_score <= 1:
            raise InputError(f"min_score is {self.min_score}, but must be from 0 to 1")
        if self.gpu_id >= 0 and (self.ray or (self.n_process or 1) > 1):
            raise InputError("--gpu-id runs in one process: leave out --n-process and --ray.")

    def shaping_output(self) -> dict[str, object]:
        """The options that decide what is written, by their flags. A job resumes only with the same ones."""
        shaping = {name: value for name, value in vars(self).items() if name not in _HOW_IT_RUNS}
        return {f"--{name.replace('_', '-')}": value for name, value in shaping.items()}


def takes_options(*names: str) -> Callable[[Callable[..., Returned]], Callable[..., Returned]]:
    """Spell out a function's `**options` as these fields of `AnnotationOptions`, by default all of them.

    Typer and `help()` then show them, and any other keyword is refused.
    """

    def decorate(function: Callable[..., Returned]) -> Callable[..., Returned]:
        own = inspect.signature(function)
        *named, _ = own.parameters.values()
        added = [
            inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields(AnnotationOptions)
            if f.name not in own.parameters and (f.name in names or not names)
        ]
        signature = own.replace(parameters=[*named, *added])

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Returned:
            signature.bind(*arguments, **keywords)
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked

    return decorate
