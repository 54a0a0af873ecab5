"""The options of `distill`, from which the command and the Python function both follow."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError, check_choice
from ..training.options import DATA, TEXT, GoldSource, RunOptions, TextSource


@dataclass
class DistillationOptions(RunOptions):
    """The arguments of `distill`. The model, language and base are the teacher's, unless they are given."""

    teacher: Annotated[
        str | Path | Sequence[str | Path], Argument(help="Any model that `annotate` runs, or several.")
    ]
    texts: Annotated[TextSource, Argument(help="Unlabelled text: a file or folder that `annotate` reads.")]
    _: KW_ONLY
    train: Annotated[
        GoldSource | None, Option(help="Gold training data. Default: the teacher's.", rich_help_panel=DATA)
    ] = None
    dev: Annotated[
        GoldSource | None, Option(help="Gold dev data. Default: the teacher's.", rich_help_panel=DATA)
    ] = None
    max_words: Annotated[
        int | None, Option(min=1, help="The most words to label. Default: all.", rich_help_panel=TEXT)
    ] = None
    choose: Annotated[
        str, Option(help="Which text goes first: names (new ones) or random.", rich_help_panel=TEXT)
    ] = "names"
    student: Annotated[
        str | Path | None,
        Option(help="An earlier student: prefer text where it is uncertain.", rich_help_panel=TEXT),
    ] = None
    swaps: Annotated[
        int | None,
        Option(min=0, help="Copies of the gold with other names to label too.", rich_help_panel=TEXT),
    ] = None
    input_format: Annotated[str | None, Option(help="As for `annotate`.", rich_help_panel=TEXT)] = None
    names: Sequence[Path] = ()
    """Lists of names for the student's gazetteer, under the student's own labels."""
    weigh_silver: bool = True
    """Whether to train on the gold alone too, and keep the better model on dev."""
    refit: bool | None = None
    """Whether to end by training on dev too. None leaves that to `train`'s rule."""
    labels_folder: str | Path | None = None
    """The folder for the chosen text and the teacher's labels, where several students share them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("--choose", self.choose, ("names", "random"))
        if self.student and self.choose == "random":
            raise InputError("--student guides the choice of text, so it does not go with --choose random")
        if self.max_words is not None and self.max_words < 1:
            raise InputError(f"--max-words is {self.max_words}, but must be 1 or more")

    @property
    def text_folder(self) -> Path:
        """Where the chosen text and the teacher's labels go."""
        return Path(self.labels_folder or self.folder)

    @property
    def text_sources(self) -> list[TextSource]:
        """The collections of text. A list of `Path` objects is several, where a list of strings is one."""
        texts = self.texts
        is_several = isinstance(texts, list) and all(isinstance(item, os.PathLike) for item in texts)
        return list(texts) if is_several else [texts]  # type: ignore[arg-type]
