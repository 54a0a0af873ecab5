"""Finding, describing and loading a teacher: a spaCy pipeline, a token classifier, a file, or several.

The file is a gazetteer, which is a list of names with their labels, or a label file, which describes the
labels to a language model or GLiNER. Finding a teacher imports neither spaCy nor PyTorch, so that a mistyped
name is reported at once.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from ...errors import InputError
from ...formats.label_files import GlinerFile, LanguageModelFile, is_label_file, read_label_file
from ...formats.name_lists import NAME_LIST_SUFFIXES, read_patterns
from ...formats.passages import UNSPACED
from ...pipeline.loading import RULERS, find_pipeline, load_pipeline
from ...process import use_gpu
from .classifier import TokenClassifier, read_tags
from .language_model import LanguageModel
from .zero_shot import Gliner

if TYPE_CHECKING:
    from spacy.language import Language

Teacher = Union[str, Path, "Language", Sequence[str | Path]]

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_EXPORTED, _CASCADE = "spacy_ner_grammar_exported", "spacy_ner_grammar_cascade"
# Our trainable components, by the `kind` that their exports have.
_OWN = {"flat": "norg", "boundary": "bem_ner", "nested": "tcaa"}
_NESTED = ("tcaa", "spancat", "spancat_singlelabel")
_FLAT = ("norg", "bem_ner", "ner", "beam_ner", *RULERS)
_APOSTROPHES, _HYPHENS = "'\u2019", "-\u2010\u2011"


def find_teachers(name: str | Path | Sequence[str | Path]) -> list[Path]:
    """The folder or file of a teacher, or of each in an ensemble. A model on Hugging Face is downloaded."""
    if not isinstance(name, str | Path):
        if not name:
            raise InputError("an ensemble needs at least one member")
        return [_find(member) for member in name]
    if isinstance(name, str) and "+" in name and not Path(name).exists():
        return [_find(member) for member in name.split("+")]
    return [_find(name)]


def check_teachers(members: Sequence[Path]) -> None:
    """Raise what is wrong with a teacher's file or a classifier's tags, which can be told without spaCy."""
    for path in members:
        if not is_pipeline(path):
            _describe(path)


def is_pipeline(path: Path) -> bool:
    """Whether a teacher that was found is a spaCy pipeline."""
    return (path / "config.cfg").is_file()


def _find(name: str | Path) -> Path:
    path = Path(name)
    if path.suffix.lower() in NAME_LIST_SUFFIXES and not path.is_dir():
        if not path.is_file():
            raise InputError("no such list of names", path)
        return path
    if is_label_file(path):
        if not path.is_file():
            raise InputError("no such label file", path)
        return path
    if (path / "config.json").is_file():
        return path
    # A mistyped path into a folder that exists is no reason to go to the network.
    if isinstance(name, str) and not path.parent.is_dir() and _HUB_NAME.fullmatch(name):
        return _download(name)
    return find_pipeline(name)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    small_files = ["*.json", "*.txt", "*.model", "*.codes"]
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


class TeacherDescription(NamedTuple):
    """What a teacher's files say of it."""

    labels: list[str]
    """Sorted. Empty if its entities come from a component that is neither ours nor spaCy's."""
    is_nested: bool = False
    """Whether its model's entities may overlap."""
    lang: str | None = None
    """Only a spaCy pipeline says its language."""
    component: str | None = None
    """`norg`, `bem_ner` or `tcaa`, if it is one of ours, whether trained, exported or in a cascade."""
    spans_key: str | None = None
    """The span group that holds its nested entities."""


def describe_teacher(name: str | Path | Sequence[str | Path]) -> TeacherDescription:
    """Describe a teacher without loading its weights. An ensemble has its members' labels together.

    Its other facts are those of its first nested member or, failing that, of the first that has them.
    """
    members = sorted(map(_describe, find_teachers(name)), key=lambda member: not member.is_nested)
    return members[0]._replace(
        labels=sorted({label for member in members for label in member.labels}),
        lang=next((member.lang for member in members if member.lang), None),
        component=next((member.component for member in members if member.component), None),
    )


def _describe(path: Path) -> TeacherDescription:
    if is_pipeline(path):
        return _describe_pipeline(path)
    if path.is_dir():
        return TeacherDescription(sorted({tag.label for tag in read_tags(path).values()}))
    if is_label_file(path):
        return TeacherDescription(sorted(read_label_file(path).labels))
    return TeacherDescription(sorted({pattern["label"] for pattern in read_patterns(path)}))


def _read_config(pipeline: Path) -> dict[str, Any]:
    from spacy.util import load_config

    try:
        return load_config(pipeline / "config.cfg", interpolate=True)
    except Exception as error:  # The parser and the interpolation each raise kinds of their own.
        raise InputError(f"spaCy cannot load this pipeline: {str(error).strip()}", pipeline) from error


def _describe_pipeline(path: Path) -> TeacherDescription:
    config = _read_config(path)
    blocks, lang = config["components"], config["nlp"]["lang"]
    running = [name for name in config["nlp"]["pipeline"] if name not in config["nlp"].get("disabled", ())]

    def trained_factory(name: str) -> str:
        """For an export or a cascade, the factory of the component that it was made from."""
        factory = blocks[name].get("factory")
        if factory == _CASCADE:
            return trained_factory(blocks[name]["first"])
        return _OWN[blocks[name]["kind"]] if factory == _EXPORTED else factory

    factories = {name: trained_factory(name) for name in running}
    nested = [name for name in running if factories[name] in _NESTED][-1:]
    if nested:
        writing = [*nested, *(name for name in running if factories[name] == "span_ruler")]
    else:
        writing = [name for name in running if factories[name] in _FLAT]
    by_component = json.loads((path / "meta.json").read_bytes()).get("labels", {})
    labels = sorted({label for name in writing for label in by_component.get(name, ())})
    own = [factories[name] for name in writing if factories[name] in _OWN.values()]
    spans_key = blocks[nested[0]]["spans_key"] if nested else None
    return TeacherDescription(labels, bool(nested), lang, own[-1] if own else None, spans_key)


def load_teacher(name: Teacher, *, lang: str | None = None, gpu_id: int = -1) -> "Language":
    """A spaCy pipeline for any of these:

    - a spaCy pipeline, by folder or name;
    - a Hugging Face token classifier, by folder or name;
    - a gazetteer: a CSV or TSV file of name and label, or `entity_ruler` patterns as JSONL;
    - a label file: TOML that describes the labels to a language model or to GLiNER;
    - an ensemble of several of those: a list, or their names joined by `+`. One that is named twice has two
      votes.

    `lang` chooses the tokenizer where the teacher brings none.
    """
    if not isinstance(name, str | Path | Sequence):
        return name
    paths = find_teachers(name)
    if len(paths) == 1:
        return _load(paths[0], lang, gpu_id)

    from .ensemble import Ensemble, Member, wrap

    votes = Counter(paths)
    descriptions = [_describe(path) for path in votes]
    # A gazetteer is cut into tokens as the models' text is.
    lang = lang or next((each.lang for each in descriptions if each.lang), None)
    members = [
        Member(_load(path, lang, gpu_id), frozenset(description.labels), votes[path])
        for path, description in zip(votes, descriptions, strict=True)
    ]
    is_nested = any(each.is_nested for each in descriptions)
    labels = {label for member in members for label in member.labels}
    return wrap(blank_pipeline(lang), Ensemble(members, nested=is_nested), labels, nested=is_nested)


def language_models(teacher: "Language | Sequence[Path]") -> list[LanguageModel]:
    """The language models in a loaded teacher, or among those that were found."""
    if isinstance(teacher, Sequence):
        files = {path: read_label_file(path) for path in teacher if is_label_file(path)}
        return [
            LanguageModel(file, path) for path, file in files.items() if isinstance(file, LanguageModelFile)
        ]

    from .ensemble import pipelines_in

    finders = (getattr(pipe, "finder", None) for nlp in pipelines_in(teacher) for _, pipe in nlp.pipeline)
    return [finder for finder in finders if isinstance(finder, LanguageModel)]


def ask_ahead(
    teacher: "Language | Sequence[Path]", texts: Callable[[], Iterable[str]], *, quotes: bool = True
) -> None:
    """Get a language model's answers for a whole job, and print its size first. Other teachers need none.

    `texts` gives the job's texts anew at each call. Without `quotes`, no word of them is printed.
    """
    for model in language_models(teacher):
        model.ask_ahead(texts, quotes=quotes)


def blank_pipeline(lang: str | None) -> "Language":
    """A pipeline with only the language's tokenizer, by default the one for any language."""
    import spacy

    try:
        return spacy.blank(lang or "xx")
    except ImportError as error:
        raise InputError(f"spaCy cannot make a tokenizer for --lang {lang}: {error}") from None


def _load(path: Path, lang: str | None, gpu_id: int) -> "Language":
    if is_pipeline(path):
        return _load_pipeline(path, gpu_id)
    if path.is_file() and not is_label_file(path):
        return _load_gazetteer(path, lang)

    from .ensemble import wrap

    use_gpu(gpu_id)
    if is_label_file(path):
        file = read_label_file(path)
        finder = Gliner(file, path, gpu_id) if isinstance(file, GlinerFile) else LanguageModel(file, path)
        return wrap(blank_pipeline(lang), finder, file.labels, nested=False)
    classifier = TokenClassifier(path, gpu_id)
    return wrap(blank_pipeline(lang), classifier, classifier.labels, nested=False)


def _load_pipeline(path: Path, gpu_id: int) -> "Language":
    """An export runs in ONNX Runtime on the CPU, so it is loaded there even when a GPU is asked for."""
    blocks = _read_config(path)["components"].values() if gpu_id >= 0 else ()
    factories = {block.get("factory") for block in blocks}
    if _EXPORTED in factories:
        logging.getLogger(__name__).warning(
            "%s is exported, so its network runs on the CPU, not on GPU %d. "
            "To use the GPU, give the pipeline that it was exported from.",
            path,
            gpu_id,
        )
        # A cascade's second stage may still be a trained pipeline, which can use the GPU.
        if _CASCADE not in factories:
            from thinc.api import use_ops

            with use_ops("numpy"):
                return load_pipeline(path)
    use_gpu(gpu_id)
    return load_pipeline(path)


def _load_gazetteer(path: Path, lang: str | None) -> "Language":
    from spacy.util import compile_infix_regex

    nlp = blank_pipeline(lang)
    if lang is None:
        # Chinese and Japanese have no spaces, so a name may start and end at any of their characters.
        infixes = [*(nlp.Defaults.infixes or ()), f"(?<={UNSPACED.pattern})|(?={UNSPACED.pattern})"]
        nlp.tokenizer.infix_finditer = compile_infix_regex(infixes).finditer  # type: ignore[union-attr]
    patterns = list(_in_any_typography(read_patterns(path)))
    nlp.add_pipe("entity_ruler").add_patterns(patterns)  # type: ignore[attr-defined]
    return nlp


def _in_any_typography(patterns: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each pattern and, for a name with an apostrophe or a hyphen, the other ways to print those."""
    for pattern in patterns:
        name = pattern["pattern"]
        if not isinstance(name, str) or set(name).isdisjoint(_APOSTROPHES + _HYPHENS):
            yield pattern
            continue
        spellings = [
            re.sub(f"[{_HYPHENS}]", hyphen, re.sub(f"[{_APOSTROPHES}]", apostrophe, name))
            for apostrophe, hyphen in product(_APOSTROPHES, _HYPHENS)
        ]
        yield from (pattern | {"pattern": spelling} for spelling in dict.fromkeys([name, *spellings]))
