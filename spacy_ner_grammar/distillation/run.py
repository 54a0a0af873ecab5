"""Distillation from end to end: choose text, have the teacher label it, train a student, and compare them."""

import filecmp
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from html import escape
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation.teachers import TeacherDescription, describe_teacher, find_teachers
from ..annotation.teachers.loading import blank_pipeline, is_pipeline
from ..errors import InputError, check_choice
from ..evaluation import evaluate_pipeline
from ..files import claim_folder, locked_folder, replacing
from ..formats.labels import parse_labels
from ..formats.name_lists import NAME_LIST_SUFFIXES
from ..models.table import MODELS
from ..pipeline.provenance import META_KEY, read_provenance
from ..runtime.candidates import likeliest
from ..runtime.entities import GOLD_KEY, discontinuous_key
from ..runtime.learned import NAMES
from ..training.base import base_config, enabled_components, find_base
from ..training.config import NARROW_BEM
from ..training.options import VARIANTS, RunOptions, TrainingOptions, paths_among, takes
from ..training.result import BEST, HISTORY, TrainingResult
from ..training.run import run_folder, run_training
from ..training.silver_corpus import check_labels
from ..training.silver_labels import Labelled, hard_example
from ..training.splits import Splits, count_labels, read_source, suitable_model
from .options import DistillationOptions
from .silver import CHOSEN, HELD_OUT, STAMP, TAUGHT, Teaching, choose_texts, write_records
from .weighing import train_with_silver, with_light_silver

SILVER, AGREEMENT = "silver.jsonl", "agreement.json"
_STAND_IN_PASSAGES = 300
_WITHOUT_GOLD = (
    "there is no gold data, so any score measures agreement with the teacher, not accuracy, and the "
    "student's probabilities are not calibrated: give a few corrected texts as --dev or --train"
)

# A student has many times the gold's words to remember, so it gets more room and less regularisation.
# Under the default weight decay, a rare name is forgotten before the next pass brings it again.
_STUDENT_SETTINGS = {"training.batcher.size": 1500, "training.dropout": 0.1, "training.optimizer.L2": 0.02}
# What it learns from so much text is mostly names, so its encoder can be narrower, and faster.
_STUDENT_MODELS: dict[str, dict[str, Any]] = {
    "norg": {
        "hidden_width": 128,
        "input_norm": True,
        "hidden_dropout": 0.15,
        "words.word_dropout": 0.2,
        "words.n_rows": 131072,
    },
    "bem_ner": NARROW_BEM,
}
# With that little regularisation, `tcaa`'s student scores under the default model. It ends on more gold too.
_TCAA_STUDENT_SETTINGS = {"corpora.silver.passes": 2, "corpora.silver.gold_finish": 0.25}


@dataclass(frozen=True, repr=False)
class DistillationResult(TrainingResult):
    """A trained student. `agreement` is its strict F1 against the teacher on any held-out text."""

    agreement: float | None = None

    def __repr__(self) -> str:
        score = "accuracy unknown" if _WITHOUT_GOLD in self.warnings else f"score={self.score:.4f}"
        return f"DistillationResult({str(self.path)!r}, {score}, agreement={self.agreement})"

    def _repr_html_(self) -> str:
        if _WITHOUT_GOLD in self.warnings:
            return f"<p><code>{escape(str(self.path))}</code>: {escape(_WITHOUT_GOLD)}</p>"
        return super()._repr_html_() + f"\n<p>{escape(_describe(self.agreement))}</p>"


def _describe(agreement: float | None) -> str:
    if agreement is None:
        return "The held-out text has too few entities to compare student and teacher."
    return f"The student agrees with its teacher at F1 {100 * agreement:.2f} on held-out text."


@takes(DistillationOptions)
def distill(options: DistillationOptions) -> DistillationResult:
    """Train a fast model on a teacher's labels for `texts`, and on gold data if there is any.

    teacher: the name, folder or file of anything that `annotate` runs, or a list of them to average.
    texts: a file or folder, or strings or Docs, such as a data frame's column.
    train, dev: gold files, Docs or Examples. By default, the teacher's own, if they can be found.
    overrides: settings of the student's config, such as {"corpora.silver.passes": 2}.
    The other arguments are the options of `ner-grammar distill`.
    """
    return run_distillation(options)


def run_distillation(options: DistillationOptions) -> DistillationResult:
    """Choose text, label it, train the student and compare it. Steps that are done are skipped."""
    teachers = find_teachers(options.teacher)
    if any(teacher.resolve() == (options.folder / BEST).resolve() for teacher in teachers):
        raise InputError("holds the teacher: name another output folder", options.folder)
    teacher = describe_teacher(teachers)
    options = _like_teacher(options, teacher, teachers[0])
    inputs = [*teachers, *paths_among([*options.text_sources, options.train, options.dev, options.student])]
    if options.config not in VARIANTS:
        inputs.append(Path(options.config))

    teachers = [_unaware_of_dev(options, path) for path in teachers]
    is_list = _are_lists(teachers)

    with run_folder(options, inputs):
        with locked_folder(options.text_folder):
            claim_folder(options.text_folder, [STAMP, CHOSEN, HELD_OUT, TAUGHT, SILVER, AGREEMENT], inputs)
            nlp = blank_pipeline(options.lang)
            gold = _read_gold(options, nlp)
            options = _choose_student(options, teachers, teacher, gold)
            student, held_out = _label_text(options, teachers, teacher, gold, nlp)
        student.overrides = {**_student_settings(options, gold, is_list=is_list), **student.overrides}
        has_gold = bool(gold.train or gold.dev)
        if gold.train and options.weigh_silver:
            student = with_light_silver(student, options.overrides) if is_list else student
            trained = train_with_silver(student, options.overrides)
        elif has_gold:
            trained = run_training(student)
        else:
            trained = _train_unscored(student)
        agreement = _agreement(trained, held_out, options)

    # How well a student has learned a list and the guesses says nothing of how right they are.
    if not is_list:
        options.say(_describe(agreement))
    warnings = [] if has_gold else [_WITHOUT_GOLD]
    for warning in warnings:
        options.say(f"Warning: {warning}")
    return DistillationResult(trained.output, trained.history, trained.warnings + warnings, agreement)


def _are_lists(teachers: list[Path]) -> bool:
    return all(path.is_file() and path.suffix.lower() in NAME_LIST_SUFFIXES for path in teachers)


def _train_unscored(student: TrainingOptions) -> TrainingResult:
    """Train without printing the scores on a dev split of silver, which would pass for accuracy."""
    student.say("Training the student…")
    trained = run_training(replace(student, quiet=True))
    for warning in trained.warnings:
        student.say(f"Warning: {warning}")
    student.say(f"Saved {trained.path}. Its accuracy is not known.")
    return trained


def _like_teacher(
    options: DistillationOptions, teacher: TeacherDescription, path: Path
) -> DistillationOptions:
    """The options, with the teacher's language, base pipeline and gold data where they give none."""
    options = replace(options, lang=options.lang or teacher.lang)
    if not options.lang:
        raise InputError("the teacher does not say its language: give --lang", path)
    if not (teacher.component and is_pipeline(path)):
        return options
    paths = base_config(path).interpolate()["paths"]
    if not options.base and "base" in paths:
        options.base = paths["base"] or "none"
    origin = read_provenance(path)
    if options.train is None and origin.is_gold and origin.train:
        # After a refit, the first run still has the data in two splits.
        unrefitted = read_provenance(origin.held_out) if origin.held_out else origin
        options.train = unrefitted.train
        options.dev = unrefitted.dev if options.dev is None else options.dev
    return options


def _unaware_of_dev(options: DistillationOptions, teacher: Path) -> Path:
    """The teacher, or if it was refitted on the student's dev split, the run that held that split out.

    Its silver labels would otherwise teach dev's names to the student, and so flatter the student's score.
    """
    origin = read_provenance(teacher) if is_pipeline(teacher) else None
    if not (origin and origin.held_out and origin.held_out_dev):
        return teacher
    # Each member of an ensemble has its own copy of the split.
    files = filter(Path.is_file, paths_among([options.dev]))
    if not any(filecmp.cmp(file, origin.held_out_dev, shallow=False) for file in files):
        return teacher
    if _has_gained(teacher, origin.held_out.parents[1] / BEST):
        options.say(
            f"Warning: {teacher} was trained on dev too, which flatters the student's score. "
            f"Give other gold as --dev, or teach with {origin.held_out}."
        )
        return teacher
    options.say(f"{teacher} was trained on dev too, so {origin.held_out} teaches in its place.")
    return origin.held_out


def _has_gained(copy: Path, trained: Path) -> bool:
    """Whether a copy or export of a trained pipeline has other components or listed names than it has."""

    def components(folder: Path) -> set[str]:
        return set(enabled_components(base_config(folder)))

    def names(folder: Path) -> set[bytes]:
        return {path.read_bytes() for path in folder.glob(f"*/{NAMES}")}

    if not is_pipeline(trained):
        return True
    return bool(components(copy) - components(trained) or names(copy) - names(trained))


def _read_gold(options: DistillationOptions, nlp: Language) -> Splits:
    """The gold Docs under their new labels. A split that is not given is empty."""

    def read(source: Any) -> list[Doc]:
        return [] if source is None else read_source(source, nlp, labels=options.labels)[0]

    return Splits(read(options.train), read(options.dev))


def _choose_student(
    options: DistillationOptions, teachers: list[Path], teacher: TeacherDescription, gold: Splits
) -> DistillationOptions:
    """The options, with the student's model, its grammar and where it writes its entities."""
    like_teacher = [model.name for model in MODELS.values() if model.factory == teacher.component]
    suitable = "tcaa" if teacher.is_nested else suitable_model(gold.train, str(options.lang))
    is_our_choice = not (options.model or like_teacher)
    options = replace(options, model=options.model or [*like_teacher, suitable][0])
    check_choice("--model", options.model, tuple(MODELS))
    if options.description.reads_grammar and options.config != "stock":
        # A parser would take most of the student's time.
        options.grammar = options.grammar or "none"
    if options.component == teacher.component == "tcaa" and teacher.spans_key not in (None, GOLD_KEY):
        options.overrides = {"components.tcaa.spans_key": teacher.spans_key, **options.overrides}
    # A program that names no model may read doc.ents.
    if options.component == "tcaa" and (is_our_choice or any(map(_sets_ents, teachers))):
        options.overrides = {"components.tcaa.set_ents": True, **options.overrides}
    return options


def _sets_ents(teacher: Path) -> bool:
    """Whether a teacher of nested entities writes `doc.ents` too."""
    blocks = base_config(teacher)["components"].values() if is_pipeline(teacher) else ()
    return any(block.get("set_ents") for block in blocks)


def _student_settings(options: DistillationOptions, gold: Splits, *, is_list: bool) -> dict[str, Any]:
    """The settings of the config that suit a student."""
    settings: dict[str, Any] = {}
    if is_list:
        # A list's labels are noisy, so its student keeps the usual regularisation, and reads them once.
        settings["corpora.silver.passes"] = 1
    elif options.config == "default" and options.model == "tcaa" and gold.train:
        settings |= _TCAA_STUDENT_SETTINGS
    elif options.config == "default":
        block, model = f"components.{options.component}.model", _STUDENT_MODELS.get(options.component, {})
        settings |= _STUDENT_SETTINGS | {f"{block}.{key}": value for key, value in model.items()}
    return settings


def _label_text(
    options: DistillationOptions,
    teachers: list[Path],
    teacher: TeacherDescription,
    gold: Splits,
    nlp: Language,
) -> tuple[TrainingOptions, list[Doc]]:
    """Get the silver labels. Returns the options that train on them, and the teacher's held-out entities."""
    flat, folder = options.description.flat, options.text_folder
    labels = set(count_labels(gold.train, flat=flat))
    # Whatever can fail should do so before the teacher's hours.
    base = find_base(str(options.lang), options.base)
    if labels and teacher.component:
        renamed = map(parse_labels(options.labels).label, teacher.labels)
        check_labels(set(filter(None, renamed)), labels, teachers[0])

    choose_texts(options, gold)
    teaching = Teaching(options, teachers)
    teaching.label(folder / HELD_OUT)
    held_out = _as_gold(teaching.labelled(folder / HELD_OUT), nlp, flat=flat)
    if labels:
        check_labels(set(count_labels(held_out, flat=flat)), labels, teachers[0])
    teaching.label(folder / CHOSEN)
    if _are_lists(teachers):
        teaching.guess_unlisted([folder / CHOSEN, folder / HELD_OUT], nlp, base)
        held_out = _as_gold(teaching.labelled(folder / HELD_OUT), nlp, flat=flat)

    # The gold and the silver have their new labels by now.
    shared = {field.name: getattr(options, field.name) for field in fields(RunOptions)}
    shared["labels"] = None
    sources = [{"name": path.name} for path in paths_among([options.train])]
    shared["meta"] = {"sources": sources, **options.meta}
    shared["refit"] = options.refit
    student = TrainingOptions(
        gold.train, gold.dev or None, silver=[options.folder / SILVER], names=options.names, **shared
    )
    if not labels:
        sample = _as_gold(_stand_in_sample(teaching.labelled(folder / CHOSEN), flat=flat), nlp, flat=flat)
        student, labels = _without_gold(student, sample, held_out), set(count_labels(sample, flat=flat))
    silver = teaching.labelled(folder / CHOSEN)
    if not gold.train:
        silver = (_only(labelled, labels) for labelled in silver)
    write_records(options.folder / SILVER, (labelled.to_json() for labelled in silver))
    return student, held_out


def _as_gold(texts: Iterable[Labelled], nlp: Language, *, flat: bool) -> list[Doc]:
    """Docs that hold the teacher's likeliest entities as gold is held."""
    docs = [hard_example(nlp, labelled, None if flat else GOLD_KEY).reference for labelled in texts]
    for doc in docs:
        # The groups are made anew, without the teacher's scores.
        for key in GOLD_KEY, discontinuous_key(GOLD_KEY):
            doc.spans[key] = list(doc.spans[key])
    return docs


def _stand_in_sample(silver: Iterable[Labelled], *, flat: bool) -> list[Labelled]:
    """The first passages, and any later one that brings a new label: enough to size the network."""
    sample: list[Labelled] = []
    seen: set[str] = set()
    for labelled in silver:
        labels = {entity.label for entity in likeliest(labelled.candidates, flat=flat)}
        if len(sample) < _STAND_IN_PASSAGES or not labels <= seen:
            sample.append(labelled)
            seen |= labels
    return sample


def _without_gold(student: TrainingOptions, sample: list[Doc], held_out: list[Doc]) -> TrainingOptions:
    """The student's options, with the teacher's entities in the gold's place."""
    if not count_labels(sample, flat=False):
        raise InputError("the teacher found no entities in the text")
    student = replace(student, data=sample)
    overrides: dict[str, Any] = {"corpora.silver.gold_share": 0.0, "corpora.silver.gold_finish": 0.0}
    if student.dev is None:
        if not count_labels(held_out, flat=False):
            raise InputError("the text is too little to hold some out for dev: give more, or give --dev")
        student = replace(student, dev=held_out, meta={**student.meta, META_KEY: {"gold": False}})
        overrides["training.before_to_disk"] = None
    return replace(student, overrides={**overrides, **student.overrides})


def _only(labelled: Labelled, labels: Collection[str]) -> Labelled:
    return Labelled(labelled.text, {e: p for e, p in labelled.candidates.items() if e.label in labels})


def _agreement(result: TrainingResult, held_out: list[Doc], options: DistillationOptions) -> float | None:
    """Score the student against the teacher, and keep the figures beside it."""
    path = result.output / AGREEMENT
    if not count_labels(held_out, flat=False):
        path.unlink(missing_ok=True)
        return None
    inputs = result.output / HISTORY, options.text_folder / HELD_OUT
    if not path.exists() or path.stat().st_mtime < max(file.stat().st_mtime for file in inputs):
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(evaluate_pipeline(result.load(), held_out), indent=2))
    return json.loads(path.read_bytes())["overall"]["f1"]
