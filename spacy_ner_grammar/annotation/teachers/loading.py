"""Finding and loading a teacher: a spaCy pipeline, a token classifier, a list of names, or several."""

import re
from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.language import Language

from ...errors import InputError
from ...formats.name_lists import NAME_LIST_SUFFIXES, read_patterns
from ...pipeline.loading import find_pipeline, load_pipeline
from ...process import use_gpu
from .wrapping import Ensemble, wrap

Teacher = str | Path | Language | Sequence[str | Path]

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    small_files = ["*.json", "*.txt", "*.model"]
    try:
        for weights in "*.safetensors", "pytorch_model*.bin":
            wanted = [*small_files, weights]
            folder = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
            if any(folder.glob(weights)):
                break
    except (HfHubHTTPError, LocalEntryNotFoundError, OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"no such folder, and Hugging Face gave no such model ({reason})", name) from error
    return folder


def _find(name: str | Path) -> Path:
    path = Path(name)
    if path.is_file() and path.suffix.lower() in NAME_LIST_SUFFIXES:
        return path
    if (path / "config.json").is_file():
        return path
    # A mistyped path into a folder that exists is no reason to go to the network.
    is_local = isinstance(name, Path) or path.parent.is_dir() or path.suffix.lower() in NAME_LIST_SUFFIXES
    if not is_local and _HUB_NAME.fullmatch(str(name)):
        return _download(str(name))
    return find_pipeline(name)


def find_teachers(name: str | Path | Sequence[str | Path]) -> list[Path]:
    """The folder or file of a teacher, or of each in an ensemble. A model on Hugging Face is downloaded."""
    if not isinstance(name, str | Path):
        return [_find(member) for member in name]
    if isinstance(name, str) and "+" in name and not Path(name).exists():
        return [_find(member) for member in name.split("+")]
    return [_find(name)]


def is_pipeline(path: Path) -> bool:
    """Whether a teacher that was found is a spaCy pipeline."""
    return (path / "config.cfg").is_file()


def blank_pipeline(lang: str | None) -> Language:
    """A pipeline with only the language's tokenizer, by default the one for any language."""
    try:
        return spacy.blank(lang or "xx")
    except ImportError as error:
        raise InputError(f"spaCy cannot make a tokenizer for --lang {lang}: {error}") from None


def _load(path: Path, lang: str | None, gpu_id: int) -> Language:
    if is_pipeline(path):
        return load_pipeline(path)
    nlp = blank_pipeline(lang)
    if path.is_dir():
        from .classifier import TokenClassifier

        classifier = TokenClassifier(path, gpu_id)
        return wrap(nlp, classifier, classifier.labels)
    nlp.add_pipe("entity_ruler").add_patterns(read_patterns(path))  # type: ignore[attr-defined]
    return nlp


def load_teacher(name: Teacher, *, lang: str | None = None, gpu_id: int = -1) -> Language:
    """A spaCy pipeline for any of these:

    - a spaCy pipeline, by folder or name;
    - a Hugging Face token classifier, by folder or name;
    - a list of names: a CSV or TSV file of name and label, or `entity_ruler` patterns as JSONL;
    - an ensemble that averages several of those: a list, or their names joined by `+`.

    `lang` chooses the tokenizer where the teacher brings none.
    """
    if isinstance(name, Language):
        return name
    use_gpu(gpu_id)
    members = [_load(path, lang, gpu_id) for path in find_teachers(name)]
    if len(members) == 1:
        return members[0]
    ensemble = Ensemble(members)
    return wrap(blank_pipeline(lang or members[0].lang), ensemble, ensemble.labels)
