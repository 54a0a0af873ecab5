"""The options of training, written once. The command and the Python function both follow from them.

The command line imports this file to print its help, so it imports neither spaCy nor PyTorch.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, TypeVar

from typer import Argument, Option

from ..errors import InputError, check_choice
from ..formats.labels import LABELS_HELP, Labels

if TYPE_CHECKING:
    from spacy.tokens import Doc
    from spacy.training import Example

    from ..models.table import ModelDescription

PathLike = str | os.PathLike[str]
GoldSource = PathLike | Iterable["Doc"] | Iterable["Example"] | Iterable[tuple[str, dict]] | Iterable[dict]
TextSource = PathLike | Iterable[str] | Iterable["Doc"] | list[Path]
VARIANTS = "default", "paper", "transformer", "stock"
"""The shipped configs, by the names that `--config` takes."""
GRAMMARS = "pretrained", "treebank", "gold", "none"
DATA, TEXT, MODEL, RUN = "More data", "Unlabelled text", "The model", "The run"
"""The groups of options in a command's help."""

Parameters = ParamSpec("Parameters")
Options = TypeVar("Options")
Result = TypeVar("Result")


def takes(
    options: Callable[Parameters, Options],
) -> Callable[[Callable[[Options], Result]], Callable[Parameters, Result]]:
    """Turn a function of one options object into a function of that object's own arguments."""

    def decorate(function: Callable[[Options], Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            return function(options(*args, **kwargs))

        # help() and notebooks show the arguments and their defaults, without the command line's notes.
        parameters = inspect.signature(options).parameters.values()
        plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
        call.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
        return call

    return decorate


def as_list(given: Any) -> list[Any]:
    """One path as a list of it, and any other iterable as a list of its items."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _rereadable(source: Any) -> Any:
    """An iterator as a list, since it would be empty when it is read a second time."""
    return list(source) if isinstance(source, Iterator) else source


def paths_among(sources: Iterable[object]) -> list[Path]:
    """Those of the sources that are paths, and not data in memory or None."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


@dataclass(kw_only=True)
class RunOptions:
    """The options that `train` and `distill` share."""

    output: Annotated[PathLike, Option(help="The folder for model-best, its config and its corpus.")]
    lang: Annotated[str | None, Option(help="spaCy's code for the language, such as en.")] = None
    labels: Annotated[Labels, Option(help=LABELS_HELP)] = None
    model: Annotated[
        str | None, Option(help="norg, bem or tcaa. Default: the one that suits.", rich_help_panel=MODEL)
    ] = None
    config: Annotated[
        PathLike, Option(help="default, paper, transformer, stock or a file.", rich_help_panel=MODEL)
    ] = "default"
    base: Annotated[
        PathLike | None, Option(help="The pipeline for vectors and grammar, or none.", rich_help_panel=MODEL)
    ] = None
    grammar: Annotated[
        str | None, Option(help="pretrained, treebank, gold or none. Not for bem.", rich_help_panel=MODEL)
    ] = None
    text_field: Annotated[str, Option(help="The field that holds the text.", rich_help_panel=TEXT)] = "text"
    n_process: Annotated[
        int | None, Option(min=1, help="Processes that label the text.", rich_help_panel=TEXT)
    ] = None
    ray: Annotated[
        str | None, Option(help="Label it on Ray: HOST:PORT, auto or local.", rich_help_panel=TEXT)
    ] = None
    gpu_id: Annotated[int, Option(help="The GPU to use, or -1 for the CPU.", rich_help_panel=RUN)] = -1
    resume: Annotated[bool, Option("--resume", help="Carry on a stopped run.", rich_help_panel=RUN)] = False
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model in the output folder.", rich_help_panel=RUN)
    ] = False
    quiet: Annotated[
        bool, Option("--quiet", help="Print only the warnings and the result.", rich_help_panel=RUN)
    ] = False
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Config settings by their dotted names, as in {"system.seed": 1}."""
    meta: Mapping[str, Any] = field(default_factory=dict)
    """Entries for the pipeline's meta.json."""
    keep_last: bool = False
    """Whether to save the last model, so that dev chooses nothing and its score is unbiased."""

    def __post_init__(self) -> None:
        self.overrides = dict(self.overrides or {})
        check_choice("--grammar", self.grammar or GRAMMARS[0], GRAMMARS)

    @property
    def folder(self) -> Path:
        """The output folder."""
        return Path(self.output)

    @property
    def description(self) -> "ModelDescription":
        """The entry in the table of models, once the model has been chosen."""
        from ..models.table import MODELS

        return MODELS[str(self.model)]

    @property
    def component(self) -> str:
        """The factory and the name of the component that is trained."""
        return self.description.baseline if self.config == "stock" else self.description.factory

    def say(self, message: str) -> None:
        """Print, unless the run is quiet."""
        if not self.quiet:
            print(message, flush=True)


@dataclass
class TrainingOptions(RunOptions):
    """The arguments of `train`."""

    data: Annotated[GoldSource, Argument(metavar="TRAIN", help="A file or folder that `convert` reads.")]
    dev: Annotated[GoldSource | None, Argument(help="The dev data. Without it, some is held out.")] = None
    _: KW_ONLY
    texts: Annotated[TextSource | None, Option(help="Unlabelled text, for a student of transformers.")] = None
    optimize: Annotated[str, Option(help="efficiency, or accuracy to ship transformers.")] = "efficiency"
    minutes: Annotated[float | None, Option(help="With either of those: the time to aim for.")] = None
    baseline: Annotated[bool, Option("--baseline", help="Train spaCy's own component too, to compare.")] = (
        False
    )
    from_model: Annotated[
        PathLike | None,
        Option("--from", help="A pipeline to fine-tune, or any spaCy pipeline to add labels to."),
    ] = None
    rehearse: Annotated[
        bool, Option(help="With --from: keep what the pipeline knew.", rich_help_panel=DATA)
    ] = True
    extra: Annotated[
        Iterable[GoldSource] | PathLike,
        Option(help="A further training corpus. Repeatable.", rich_help_panel=DATA),
    ] = ()
    silver: Annotated[
        Iterable[PathLike] | PathLike,
        Option(help="A teacher's labels, from `annotate`. Repeatable.", rich_help_panel=DATA),
    ] = ()
    names: Annotated[
        Iterable[PathLike] | PathLike,
        Option(help="A list of names, or `training` for the data's own. Repeatable.", rich_help_panel=DATA),
    ] = ()
    format: Annotated[
        str | None, Option(help="The files' format, as for `convert`.", rich_help_panel=DATA)
    ] = None
    encoder: Annotated[
        PathLike | None, Option(help="The transformer: a name or a folder.", rich_help_panel=MODEL)
    ] = None
    epochs: Annotated[
        int | None, Option(min=1, help="Passes over the data. Default: by its size.", rich_help_panel=RUN)
    ] = None
    refit: Annotated[
        bool | None,
        Option(help="End by training on dev too. Default: for small data with no dev.", rich_help_panel=RUN),
    ] = None
    parser: PathLike | None = None
    """The folder for the parser of `--grammar treebank`, where several runs share one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epochs is not None:
            if self.epochs < 1:
                raise InputError(f"--epochs is {self.epochs}, but must be 1 or more")
            self.overrides = {"training.max_epochs": self.epochs, **self.overrides}
        if self.from_model and (self.base or self.grammar or self.encoder or self.config != "default"):
            raise InputError(
                "--from takes all from that pipeline: leave out --base, --grammar, --encoder and --config"
            )
        self.data, self.dev, self.texts = map(_rereadable, (self.data, self.dev, self.texts))
        self.extra, self.silver, self.names = map(as_list, (self.extra, self.silver, self.names))
        self.extra = list(map(_rereadable, self.extra))
        self._check_recipe()
        if self.names and self.config == "stock":
            raise InputError("--names is for our own components; spaCy's take none")
        for path in paths_among([self.data, self.dev, self.texts, *self.extra]):
            if not path.exists():
                raise InputError("no such file or folder", path)

    def _check_recipe(self) -> None:
        check_choice("--optimize", self.optimize, ("efficiency", "accuracy"))
        is_recipe = self.optimize == "accuracy" or self.texts is not None
        if is_recipe and (
            self.from_model or self.silver or self.config != "default" or self.grammar == "gold"
        ):
            raise InputError(
                "--texts and --optimize accuracy choose their own models: leave out --from, --silver, "
                "--config and --grammar gold"
            )
        if self.minutes is not None and not (is_recipe and self.minutes > 0):
            raise InputError("--minutes must be above 0, and goes with --texts or --optimize accuracy")
        if self.baseline and (self.from_model or self.config == "stock"):
            raise InputError("--baseline goes with neither --from nor --config stock")

    @property
    def data_file(self) -> Path | None:
        """The training data's path, for messages, unless it is in memory."""
        return next(iter(paths_among([self.data])), None)

    @property
    def sources(self) -> list[dict[str, str]]:
        """The credits for the data in meta.json: those that `meta` gives, or else the files' names."""
        files = paths_among([self.data, *as_list(self.extra)])
        return self.meta.get("sources", [{"name": path.name} for path in files])

    @property
    def inputs(self) -> list[Path]:
        """Every file and folder that the run may read."""
        data = [self.data, self.dev, self.texts, *as_list(self.extra), *as_list(self.silver)]
        named = [*as_list(self.names), self.config, self.base, self.encoder, self.from_model]
        keywords = *VARIANTS, "none", "training"
        return paths_among([*data, *(each for each in named if each not in keywords)])
