"""One training run, from the user's files to a saved pipeline. `run_training` has the steps."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import srsly
from confection import ConfigValidationError
from spacy.language import Language
from spacy.util import load_meta
from thinc.api import Config

from ..errors import InputError
from ..files import claim_folder, locked_folder, replacing
from ..formats import write_docs
from ..formats.splitting import MARKED_LABELS
from ..pipeline.loading import load_pipeline
from ..pipeline.provenance import HELD_OUT, META_KEY, record_parents, record_training
from . import extending, fine_tuning, refitting
from .base import added_component, credits, find_base
from .config import build_config, check_config, choose_model, keep_user_dictionary, parser_config, set_path
from .corpus import READER
from .loop import train_loop, training_device
from .options import RunOptions, TrainingOptions, paths_among
from .result import BEST, CHECKPOINT, HISTORY, HistoryRow, TrainingResult, read_history, saved_row
from .schedule import fit_schedule
from .splits import (
    Splits,
    blank_pipeline,
    check_data,
    count_labels,
    read_splits,
    sentences_of,
    treebank_of,
)

_CONFIG, FINGERPRINT, _PARSER = "config.cfg", "fingerprint", "grammar"
_SPLITS = "corpus/train.spacy", "corpus/dev.spacy"
RUN_FILES = FINGERPRINT, _CONFIG, CHECKPOINT, HISTORY, *_SPLITS, _PARSER, HELD_OUT
"""What a run writes to its folder beside the model. The first marks the folder as a run's."""

NOT_RESUMABLE = "was trained with other data or settings, so it cannot be resumed: add --overwrite"
_ALREADY_TRAINED = "already holds a model: pass --resume or --overwrite, or name another"
# With fewer entities in dev, one of them moves F1 by more than a point.
_ROUGH_DEV = 50
# With fewer, the best of a dozen checkpoints is mostly luck, and its score flatters the model.
_SMALL_DEV = 1000


class Run(NamedTuple):
    """A config with its data, ready to train into `folder`."""

    config: Config
    splits: Splits
    folder: Path
    fixed: dict[str, Any]
    """The settings that the user gave, which fitting the schedule leaves alone."""
    meta: dict[str, Any]
    keep_last: bool = False
    """Whether the model that is saved is the last, whatever dev says."""


def run_training(options: TrainingOptions) -> TrainingResult:
    """Read and split the data, build the config, train and calibrate, and save the pipeline."""
    start = fine_tuning.starting_pipeline(options)
    with run_folder(options, [*options.inputs, *paths_among([start])]), training_device(options.gpu_id):
        nlp = blank_pipeline(options, start)
        base = start or find_base(str(nlp.lang), options.base)
        # The pipeline of `--from` either gets a new component, or has one that is fine-tuned.
        host = start if start and extending.lacks_our_components(start) else None
        trained = None if host else start
        options = replace(options, from_model=None) if host else options

        splits = read_splits(options, nlp)
        options = choose_model(options, splits, nlp, trained)
        options = extending.fit_options(options, host) if host else options
        known_labels = fine_tuning.known_labels(options, trained) if trained else []
        warnings = check_data(splits, flat=options.description.flat, known_labels=known_labels)
        keep_last, refit = _uses_of_dev(options, splits, warnings)

        if trained:
            config, splits = fine_tuning.prepare(options, trained, splits, nlp, warnings, keep_last=keep_last)
        else:
            config = check_config(options)
        for warning in warnings:
            options.say(f"Warning: {warning}")
        upstream = _train_parser(options, splits, nlp, base) if options.grammar == "treebank" else base
        config = build_config(
            options, config, splits, nlp, upstream, known_labels, keep_last=keep_last, keep_tokens=bool(host)
        )
        if host:
            extending.join_pipeline(config, host, options.component)
        labels = {*count_labels(splits.train + splits.dev, flat=options.description.flat), *known_labels}
        if start:
            # The entities of the pipeline's other components are no mistakes.
            fine_tuning.mark(splits.dev, labels)

        meta = _meta(options, base, trained)
        run = Run(config, _as_read(config, splits), options.folder, dict(options.overrides), meta, keep_last)
        history = _train_and_refit(options, run, nlp, labels) if refit else _train(options, run, nlp)
        if added_component(options.folder / BEST) and not options.quiet:
            unseen = load_pipeline(options.folder / HELD_OUT / BEST if refit else options.folder / BEST)
            options.say(f"On dev:\n{extending.measure_changes(unseen, splits.dev)}")
    return TrainingResult(options.folder, history, warnings)


@contextmanager
def run_folder(options: RunOptions, inputs: list[Path]) -> Iterator[None]:
    """Hold the output folder for one run, if writing there loses nothing."""
    folder = options.folder
    with locked_folder(folder):
        claim_folder(folder, RUN_FILES, inputs, replaced=[BEST])
        if (folder / BEST).exists() and not (options.resume or options.overwrite):
            raise InputError(_ALREADY_TRAINED, folder)
        try:
            yield
        except ConfigValidationError as error:
            raise InputError(str(error).strip()) from None
        except OSError as error:
            if error.errno and any(folder.rglob(CHECKPOINT)) and not getattr(error, "__notes__", None):
                error.add_note("Once that is mended, --resume goes on from the last checkpoint.")
            raise


def _uses_of_dev(options: TrainingOptions, splits: Splits, warnings: list[str]) -> tuple[bool, bool]:
    """Whether dev is too small to choose a checkpoint, and whether to train on dev too in the end."""
    n_entities = count_labels(splits.dev, flat=options.description.flat).total()
    if n_entities < _ROUGH_DEV:
        warnings.append(
            f"dev has {n_entities} entities, too few to choose a model on, so its score is rough "
            f"and the last model is kept{', with the old calibration' if options.from_model else ''}"
        )
    is_small_data = options.dev is None and n_entities < _SMALL_DEV and not options.from_model
    is_slow = options.silver or options.grammar == "treebank"
    is_quick = options.config in ("default", "stock", "transformer") and not is_slow
    # spaCy's own components have no schedule that ends, so they need dev to stop them.
    keep_last = options.keep_last or n_entities < _ROUGH_DEV or (is_small_data and options.config != "stock")
    return keep_last, is_small_data and is_quick if options.refit is None else options.refit


def _as_read(config: Config, splits: Splits) -> Splits:
    """Our reader takes whole documents. Any other gets their sentences."""
    is_ours = config["corpora"]["train"].get("@readers") == READER
    return splits if is_ours else Splits(*map(sentences_of, splits))


def _meta(options: TrainingOptions, base: Path | None, trained: Path | None) -> dict[str, Any]:
    """The entries of meta.json. They credit the data and the base, and record what `trained` has seen."""
    meta = {"name": options.model, "requirements": ["spacy-ner-grammar>=0.2.0"], **options.meta}
    if trained:
        meta[META_KEY] = meta.get(META_KEY, {}) | record_parents(trained)
    return meta | {"sources": [*options.sources, *(credits(base) if base else [])]}


def _train_parser(options: TrainingOptions, splits: Splits, nlp: Language, base: Path | None) -> Path:
    """Train the components of `--grammar treebank`, and return their pipeline."""
    treebank = treebank_of(options, splits)
    options.say("Training a tagger, lemmatizer and parser on the corpus's treebank.")
    folder = Path(options.parser or options.folder / _PARSER)
    _mark_as_run(options.folder)
    with locked_folder(folder):
        _train(options, Run(parser_config(str(nlp.lang), base), treebank, folder, {}, {}), nlp)
    return (folder / BEST).resolve()


def _train_and_refit(options: TrainingOptions, run: Run, nlp: Language, labels: set[str]) -> list[HistoryRow]:
    """Train twice: first to measure and calibrate on dev, and then on dev too.

    Returns the history of the first run, since only its scores are on unseen text.
    """
    first = run.folder / HELD_OUT
    _mark_as_run(run.folder)
    history = _train(options, run._replace(config=run.config.copy(), folder=first), nlp)

    quiet, steps = replace(options, quiet=True), saved_row(history)["step"]
    everything, steps = refitting.prepare(quiet, run.config, run.splits, sorted(labels), first / BEST, steps)
    options.say(f"Refitting for {steps:,} steps, on dev too.")
    length = {"training.max_steps": steps, "training.eval_frequency": steps, "training.patience": 0}
    second = run._replace(splits=everything, fixed=run.fixed | length, keep_last=True)
    _train(quiet, second, nlp, is_refit=True)

    # The second run's own scores are on text that it was trained on, so none of them is kept.
    meta = run.folder / BEST / "meta.json"
    honest = load_meta(meta) | {"performance": load_meta(first / BEST / "meta.json")["performance"]}
    for path, content in (meta, honest), (run.folder / HISTORY, history):
        with replacing(path) as temporary:
            srsly.write_json(temporary, content)
    options.say(f"Saved {run.folder / BEST}. It has seen dev, so the score above stands for it.")
    return history


def _train(options: TrainingOptions, run: Run, nlp: Language, *, is_refit: bool = False) -> list[HistoryRow]:
    """Train one config into its folder, or resume it, or find it done. Returns the history."""
    config, splits, folder = run.config, run.splits, run.folder
    for name, file in zip(splits._fields, _SPLITS, strict=True):
        set_path(config, config["paths"], name, folder.resolve() / file)
    keep_user_dictionary(config, folder / "corpus")
    fit_schedule(config, splits.train, nlp, run.fixed)

    fingerprint, has_model = _fingerprint(config, splits), (folder / BEST).exists()
    resumes = options.resume and read_stamp(folder) == fingerprint
    if resumes and has_model and (folder / HISTORY).exists():
        options.say(f"{folder / BEST} is already trained.")
        return read_history(folder)
    if has_model and not resumes and not options.overwrite:
        raise InputError(NOT_RESUMABLE if options.resume else _ALREADY_TRAINED, folder)
    if not resumes:
        write_splits(folder, splits, fingerprint)

    record = run.meta.get(META_KEY, {})
    record = record | record_training(
        folder / "corpus", is_gold=record.get("gold", True), is_refitted=is_refit
    )
    history = train_loop(config, folder, options, meta=run.meta | {META_KEY: record}, keep_last=run.keep_last)
    saved = saved_row(history)
    gold = " with gold grammar" if config["corpora"]["dev"].get("given") == "grammar" else ""
    options.say(f"Saved {folder / BEST}: {100 * saved['score']:.2f} on dev{gold}, at step {saved['step']}.")
    return history


def _fingerprint(config: Config, splits: Splits) -> str:
    """A digest of all that decides the result, so that a run resumes only into itself."""
    digest = hashlib.sha256(config.to_str(interpolate=False).encode())
    for doc in splits.train + splits.dev:
        spans = [(span.start, span.end, span.label) for group in doc.spans.values() for span in group]
        digest.update(doc.to_array(["ORTH", "SPACY", "ENT_IOB", "LEMMA", "POS", "HEAD", "DEP"]).tobytes())
        digest.update(repr((spans, doc.user_data.get(MARKED_LABELS))).encode())
    return digest.hexdigest()


def read_stamp(folder: Path) -> str:
    """The fingerprint of the model that was trained in this folder itself. It is blank if there is none."""
    return (folder / FINGERPRINT).read_text() if (folder / FINGERPRINT).exists() else ""


def _mark_as_run(folder: Path) -> None:
    """Show that a run wrote what is about to go into the folder. Any fingerprint there stays as it is."""
    (folder / FINGERPRINT).touch()


def _stamp(folder: Path, fingerprint: str) -> None:
    with replacing(folder / FINGERPRINT) as temporary:
        temporary.write_text(fingerprint)


def write_splits(folder: Path, splits: Splits, fingerprint: str) -> None:
    """Start a run afresh in its folder. The fingerprint is blank until the corpus is whole."""
    _stamp(folder, "")
    for name in CHECKPOINT, HISTORY:
        (folder / name).unlink(missing_ok=True)
    for docs, file in zip(splits, _SPLITS, strict=True):
        write_docs(docs, folder / file)
    _stamp(folder, fingerprint)
