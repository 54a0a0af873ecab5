"""`spacy_ner_grammar.train`."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from spacy.tokens import Doc, DocBin
from spacy.training import Example

from ..errors import InputError
from ..formats.labels import Labels
from .job import train_pipeline
from .options import TrainingJob
from .result import TrainingResult

PathLike = str | os.PathLike[str]
Gold = PathLike | Iterable[Doc] | Iterable[Example]


def as_file(gold: Gold, path: Path) -> tuple[Path, str | None]:
    """The file that holds `gold`, and the language if Docs tell it. Docs are written to `path`."""
    if isinstance(gold, str | os.PathLike):
        return Path(gold), None
    docs, lang = DocBin(), None
    for item in [gold] if isinstance(gold, Doc | Example) else gold:
        doc = item.reference if isinstance(item, Example) else item
        if not isinstance(doc, Doc):
            raise InputError(
                f"{path.stem} must be a path, Docs or Examples, but holds a {type(doc).__name__}"
            )
        docs.add(doc)
        lang = doc.lang_
    if not len(docs):
        raise InputError(f"{path.stem} holds no Docs")
    docs.to_disk(path)
    return path, lang or None


def _several(paths: Any) -> list[Any]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def train(
    data: Gold,
    dev: Gold | None = None,
    *,
    output: PathLike,
    model: str = "norg",
    lang: str | None = None,
    config: PathLike = "default",
    base: PathLike | None = None,
    grammar: str | None = None,
    encoder: PathLike | None = None,
    from_model: PathLike | None = None,
    rehearse: bool = True,
    extra: Iterable[Gold] | PathLike = (),
    silver: Iterable[PathLike] | PathLike = (),
    names: Iterable[PathLike] | PathLike = (),
    format: str | None = None,
    labels: Labels = None,
    refit: bool = False,
    overrides: Mapping[str, Any] | None = None,
    gpu_id: int = -1,
    resume: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> TrainingResult:
    """Train a pipeline into the folder `output`, as `ner-grammar train` does.

    data, dev: a file or folder that `convert` reads, or Docs, or Examples. With no `dev`, some is held out.
    model: a name from the table of models: "norg", "bem" or "tcaa".
    lang: spaCy's code for the language. Docs and `from_model` tell it themselves.
    config: "default", "paper", "frozen", "transformer", "stock" or a file.
    base: the pipeline that gives vectors, tokenizer and grammar, or "none".
    grammar: "pretrained", "treebank", "gold" or "none".
    encoder: the Hugging Face model or folder, for a config with a transformer.
    from_model: a trained pipeline to fine-tune. With `rehearse`, it keeps what it knew.
    extra: further training corpora. A label that one lacks is unknown there.
    silver: files of a teacher's labels, from `annotate`.
    names: lists of known names, or "training" for the names in `data`.
    format, labels: as for `convert`.
    refit: once dev has chosen the length and the calibration, train again on dev too.
    overrides: config settings by their dotted names, as in {"system.seed": 1}.
    """
    with tempfile.TemporaryDirectory() as folder:
        train_path, docs_lang = as_file(data, Path(folder, "data.spacy"))
        extras = [
            as_file(gold, Path(folder, f"extra{n}.spacy"))[0] for n, gold in enumerate(_several(extra), 1)
        ]
        job = TrainingJob(
            train=train_path,
            dev=None if dev is None else as_file(dev, Path(folder, "dev.spacy"))[0],
            output=Path(output),
            model=model,
            lang=lang or (None if from_model else docs_lang),
            config=os.fspath(config),
            base=None if base is None else os.fspath(base),
            grammar=grammar,
            encoder=None if encoder is None else os.fspath(encoder),
            from_model=None if from_model is None else os.fspath(from_model),
            rehearse=rehearse,
            extra=extras,
            silver=[Path(path) for path in _several(silver)],
            names=[os.fspath(path) for path in _several(names)],
            format=format,
            labels=labels,
            refit=refit,
            overrides=dict(overrides or {}),
            gpu_id=gpu_id,
            resume=resume,
            overwrite=overwrite,
            quiet=quiet,
        )
        return train_pipeline(job)
