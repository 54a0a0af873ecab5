"""`train`: from labels, and any unlabelled text, to the best model that they allow.

Alone it trains the small model. With `optimize="accuracy"` or `texts` it also fine-tunes transformers,
distils them into a student, and exports the result. Each model is a run in a folder of its own.
"""

import gc
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from math import ceil
from pathlib import Path
from typing import Any

from ..deployment.cascade import cascade
from ..deployment.export import export
from ..distillation.options import DistillationOptions
from ..distillation.run import run_distillation
from ..distillation.silver import count_new_words
from ..distillation.weighing import train_with_silver
from ..errors import InputError
from ..evaluation.bootstrap import Estimate
from ..files import claim_folder, replacing, replacing_folder, scratch_beside
from ..pipeline.provenance import read_provenance
from ..training.base import base_config, find_base
from ..training.config import choose_model
from ..training.gazetteer import FROM_TRAINING
from ..training.options import RunOptions, TrainingOptions, as_list, takes
from ..training.result import BEST, HISTORY, TrainingResult
from ..training.run import FINGERPRINT, NOT_RESUMABLE, read_stamp, run_folder, run_training, write_splits
from ..training.splits import Splits, blank_pipeline, read_splits, sentences_of
from .plan import LEAST_WORDS, Encoder, Plan, make_plan
from .table import ModelRow, RecipeResult, measure

_PLAN, _MODELS = "plan.json", "models.json"
_SMALL, _STUDENT, _BASELINE = "small", "student", "baseline"
_DESCRIPTIONS = {_SMALL: "the small model", _STUDENT: "the student"}
_TRANSFORMERS = "transformer", "transformer-2"
# A model that is further behind the best on dev drags an ensemble down.
_MOST_BEHIND = 0.06
# A student is mostly the better model, so a small dev split's noise should not displace it.
_CLEARLY_BEHIND = 0.02
_ESCALATED_SHARE = 0.05
_HINT = (
    "For a better model, --optimize accuracy fine-tunes transformers, and --texts with unlabelled text "
    "distils them into a model faster than this one."
)


@takes(TrainingOptions)
def train(options: TrainingOptions) -> TrainingResult:
    """Train a pipeline into the folder `output`, as `ner-grammar train` does.

    data, dev: a file or folder that `convert` reads, or Docs, Examples, `(text, {"entities": …})` pairs or
        dicts. With no `dev`, some of the data is held out.
    texts: unlabelled text, as a file, a folder or strings.
    from_model: the command's `--from`.
    overrides: config settings by their dotted names, as in {"system.seed": 1}.
    The other arguments are the command's options.
    """
    if options.optimize == "accuracy" or options.texts is not None:
        return _train_and_export(options)
    if not options.baseline:
        result = _train_alone(options)
    else:
        with run_folder(options, options.inputs):
            claim_folder(options.folder, [FINGERPRINT, _BASELINE], options.inputs)
            trained = _train_alone(options)
            rows = [
                *_baseline(replace(options, model=_model_of(trained))),
                measure(options.folder, BEST, "ours"),
            ]
        result = RecipeResult(trained.output, trained.history, trained.warnings, rows)
        options.say(str(result))
    if options.config == "default" and not (options.from_model or options.silver):
        options.say(_HINT)
    return result


def _train_alone(options: TrainingOptions) -> TrainingResult:
    return train_with_silver(options, options.overrides) if options.silver else run_training(options)


def _train_and_export(options: TrainingOptions) -> RecipeResult:
    """Plan, train the teachers, distil, and write what is best as a pipeline that needs no PyTorch."""
    with run_folder(options, options.inputs):
        _claim(options)
        nlp = blank_pipeline(options, None)
        find_base(str(nlp.lang), options.base)
        splits = read_splits(options, nlp)
        options = choose_model(replace(options, lang=nlp.lang), splits, nlp, None)
        plan = _plan(options, splits)
        options.say(str(plan))
        write_splits(options.folder, splits, "")

        runs = {_SMALL: _train_small(options)}
        # A teacher that had seen dev would flatter the student's score, so its refit would go unused.
        own = replace(options, refit=False) if plan.n_words else options
        for name, encoder in zip(_TRANSFORMERS, plan.encoders, strict=False):
            runs[name] = _train_transformer(own, name, encoder)
        ensemble = _worth_averaging(runs)
        if plan.n_words:
            runs[_STUDENT] = _distil(options, _teachers(runs, ensemble), plan.n_words)

        rows = _finished_rows(options, runs) or _ship(options, plan, runs, ensemble)
    main = runs[_fast_model(runs) if plan.n_words else ensemble[0]]
    result = RecipeResult(options.folder, main.history, runs[_SMALL].warnings + plan.notes, rows)
    for warning in runs[_SMALL].warnings:
        options.say(f"Warning: {warning}")
    options.say(f"{result}\nSaved {result.path}, which needs no PyTorch.")
    return result


def _claim(options: TrainingOptions) -> None:
    """Refuse a folder in which the user's own files, or unasked the model of a plain run, would be lost."""
    folder = options.folder
    claim_folder(folder, [FINGERPRINT, _PLAN, _BASELINE], options.inputs)
    claim_folder(folder, [_PLAN, _MODELS, _SMALL, *_TRANSFORMERS, _STUDENT], options.inputs)
    if read_stamp(folder) and (folder / BEST).exists():
        if not options.overwrite:
            raise InputError(NOT_RESUMABLE, folder)
        # Any table is of the model that the plain run replaced.
        (folder / _MODELS).unlink(missing_ok=True)


def _plan(options: TrainingOptions, splits: Splits) -> Plan:
    """The plan, which is kept in the folder, so that a resumed run follows it at any speed of the machine."""
    notes, n_text_words = [], 0
    if options.texts is not None:
        n_text_words, n_repeats = count_new_words(_distillation(options, []), splits)
        if n_text_words < LEAST_WORDS:
            repeats = f", after {n_repeats:,} passages that repeat the gold or each other" * bool(n_repeats)
            notes.append(
                f"The text has {n_text_words:,} words{repeats}. A student needs {LEAST_WORDS:,}, "
                "so none is trained."
            )
            n_text_words = 0
    # An epoch has the sentences with entities, and three in ten of the others.
    n_gold_words = round(sum(len(doc) * (1 if doc.ents else 0.3) for doc in sentences_of(splits.train)))
    encoder = os.fspath(options.encoder) if options.encoder else None
    given = [options.lang, n_gold_words, n_text_words, encoder, options.minutes, options.optimize]

    path = options.folder / _PLAN
    saved = json.loads(path.read_bytes()) if options.resume and path.exists() else {}
    if saved.get("given") == given:
        return Plan(**saved["plan"] | {"encoders": [Encoder(*each) for each in saved["plan"]["encoders"]]})
    # With no student to teach and no wish for accuracy, a transformer has no use.
    is_wanted = n_text_words or options.optimize == "accuracy"
    plan = make_plan(
        str(options.lang),
        n_gold_words,
        n_text_words,
        encoder=encoder,
        minutes=options.minutes,
        transformers=bool(is_wanted),
    )
    plan = plan._replace(notes=notes + plan.notes)
    _write_json(path, {"given": given, "plan": plan._asdict()})
    return plan


def _write_json(path: Path, content: object) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2), encoding="utf-8")


def _overrides(options: TrainingOptions, *, without: tuple[str, ...]) -> dict[str, Any]:
    """The user's overrides, but for those of blocks that a config does not have."""
    return {
        key: value for key, value in options.overrides.items() if not any(part in key for part in without)
    }


@contextmanager
def _step(options: TrainingOptions, doing: str) -> Iterator[None]:
    options.say(f"{doing}…")
    yield
    gc.collect()  # Reference cycles hold a finished pipeline, and a transformer's is a gigabyte or more.


def _run(options: TrainingOptions, name: str, **changes: Any) -> TrainingResult:
    """Train one model in a folder of its own. Every run holds out the same dev split."""
    alone = replace(options, optimize="efficiency", texts=None, minutes=None, encoder=None, baseline=False)
    own: dict[str, Any] = {"output": options.folder / name, "quiet": True}
    return run_training(replace(alone, **own | changes))


def _train_small(options: TrainingOptions) -> TrainingResult:
    overrides = _overrides(options, without=(".tok2vec.", "corpora.silver."))
    with _step(options, "Training the small model"):
        return _run(options, _SMALL, config="default", overrides=overrides)


def _train_transformer(options: TrainingOptions, name: str, encoder: Encoder) -> TrainingResult:
    settings = {f"components.{options.component}.model.tok2vec.n_layers": encoder.depth}
    if "training.max_epochs" not in options.overrides:
        settings |= {"training.max_steps": encoder.steps, "training.eval_frequency": ceil(encoder.steps / 3)}
    overrides = settings | _overrides(options, without=("corpora.silver.",))
    with _step(options, f"Fine-tuning {encoder.name}"):
        return _run(options, name, config="transformer", encoder=encoder.name, overrides=overrides)


def _worth_averaging(runs: dict[str, TrainingResult]) -> list[str]:
    """The runs that are near the best on dev, the best first."""
    ranked = sorted(runs, key=lambda name: -runs[name].score)
    return [name for name in ranked if runs[name].score >= runs[ranked[0]].score - _MOST_BEHIND]


def _teachers(runs: dict[str, TrainingResult], ensemble: list[str]) -> list[Path]:
    """The ensemble's pipelines, with the transformer twice.

    Only it knows the names that the gold lacks, which a small dev split does not show. So it has two votes.
    """
    return [runs[name].path for name in ensemble for _ in range(2 if name in _TRANSFORMERS else 1)]


def _fast_model(runs: dict[str, TrainingResult]) -> str:
    """The student, unless its silver labels have left it clearly behind the small model on dev."""
    return _SMALL if runs[_STUDENT].score < runs[_SMALL].score - _CLEARLY_BEHIND else _STUDENT


def _distillation(options: TrainingOptions, teachers: list[Path], **settings: Any) -> DistillationOptions:
    assert options.texts is not None
    shared = {field.name: getattr(options, field.name) for field in fields(RunOptions)}
    # The teachers and their gold have the new labels already, and a student reads no grammar.
    shared |= {"output": options.folder / _STUDENT, "labels": None, "grammar": None, "quiet": True}
    # `--epochs` counts passes over the gold. As many over the silver would take hours.
    shared |= {"overrides": _overrides(options, without=(".tok2vec.", "max_epochs")), "keep_last": True}
    shared["meta"] = {**options.meta, "sources": options.sources}
    return DistillationOptions(teachers, options.texts, **shared | settings)


def _names_for_student(options: TrainingOptions, small: Path) -> list[Path]:
    """The names that the small model's first run gathered, under their new labels and without dev's."""
    if not options.names:
        return []
    gathered = Path(base_config(small).interpolate()["initialize"]["after_init"]["path"])
    # A refit then adds those of dev.
    return [gathered, *[Path(FROM_TRAINING)] * (FROM_TRAINING in map(os.fspath, as_list(options.names)))]


def _distil(options: TrainingOptions, teachers: list[Path], n_words: int) -> TrainingResult:
    """Train a student, which is refitted if the small model was."""
    small = options.folder / _SMALL / BEST
    first_run = read_provenance(small).held_out
    names = _names_for_student(options, first_run or small)
    student = _distillation(options, teachers, max_words=n_words, names=names, refit=bool(first_run))
    with _step(options, f"Labelling {n_words:,} words, and distilling a student"):
        return run_distillation(replace(student, weigh_silver=False))


def _export_ensemble(pipelines: list[Path], scratch: Path) -> Path:
    """A cascade that escalates everything averages its stages. The first of them has half of the say."""
    first, *others = pipelines
    exported = export(first, scratch / f"exported-{len(others)}").path
    if not others:
        return exported
    rest = _export_ensemble(others, scratch)
    return cascade(exported, rest, scratch / f"ensemble-{len(others)}", share=1, curve=(), quiet=True).path


def _export_fast(
    options: TrainingOptions, runs: dict[str, TrainingResult], scratch: Path
) -> tuple[Path, str]:
    """Export the student, in a cascade if accuracy is wanted and dev gains. Returns its description too."""
    fast = _fast_model(runs)
    if fast == _SMALL:
        options.say("The student is clearly behind the small model on dev, so it is not used.")
    path = export(runs[fast].path, scratch / fast).path
    if options.optimize == "accuracy":
        slow = _TRANSFORMERS[0]
        second = export(runs[slow].path, scratch / slow).path
        joined = cascade(path, second, scratch / "cascade", share=_ESCALATED_SHARE, curve=(), quiet=True)
        options.say(f"A cascade with the transformer changes dev F1 by {joined.gain:+}.")
        if joined.gain.value > 0:
            return joined.path, f"a cascade of {fast} and {slow}"
    return path, f"{_DESCRIPTIONS[fast]}, exported"


def _ship(
    options: TrainingOptions, plan: Plan, runs: dict[str, TrainingResult], ensemble: list[str]
) -> list[ModelRow]:
    """Export a fast model or the ensemble as model-best, and measure every model on dev."""
    with _step(options, "Exporting"), scratch_beside(options.folder / BEST) as scratch:
        if _STUDENT in runs:
            path, description = _export_fast(options, runs, scratch)
        else:
            path = _export_ensemble([runs[name].path for name in ensemble], scratch)
            description = f"{' + '.join(ensemble)}, exported"
        with replacing_folder(options.folder / BEST) as folder:
            shutil.move(path, folder)

    descriptions = _DESCRIPTIONS | {BEST: description}
    descriptions |= {name: encoder.name for name, encoder in zip(_TRANSFORMERS, plan.encoders, strict=False)}
    rows = _baseline(options) + [measure(options.folder, name, descriptions[name]) for name in (*runs, BEST)]
    _write_json(options.folder / _MODELS, rows)
    return rows


def _finished_rows(options: TrainingOptions, runs: dict[str, TrainingResult]) -> list[ModelRow] | None:
    """The table of a run that is resumed when all is done already."""
    path = options.folder / _MODELS
    inputs = [options.folder / _PLAN, *(run.output / HISTORY for run in runs.values())]
    is_done = options.resume and path.exists() and (options.folder / BEST).exists()
    if not is_done or path.stat().st_mtime < max(map(os.path.getmtime, inputs)):
        return None
    rows = [
        ModelRow(name, what, Estimate(*f1), speed) for name, what, f1, speed in json.loads(path.read_bytes())
    ]
    return rows if options.baseline == (rows[0].folder == _BASELINE) else None


def _model_of(result: TrainingResult) -> str:
    """The kind of model that has the same baseline as this run's."""
    return "tcaa" if "tcaa" in json.loads((result.path / "meta.json").read_bytes())["pipeline"] else "norg"


def _baseline(options: TrainingOptions) -> list[ModelRow]:
    """If it is asked for, train spaCy's own component on the same split, and measure it."""
    if not options.baseline:
        return []
    overrides = _overrides(options, without=("components.", "corpora.", "optimizer."))
    plain: dict[str, Any] = {"grammar": None, "names": (), "silver": ()}
    with _step(options, "Training spaCy's own component"):
        _run(options, _BASELINE, config="stock", overrides=overrides, refit=False, **plain)
    return [measure(options.folder, _BASELINE, f"spaCy's {options.description.baseline}")]
