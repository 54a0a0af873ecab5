"""From annotation files to a trained pipeline: what `train`, `distill` and the workflows all run."""

from pathlib import Path
from typing import Any

import spacy
from confection import ConfigValidationError
from spacy.language import Language
from thinc.api import Config

from ..errors import InputError
from ..files import locked_folder
from ..pipeline.loading import find_pipeline
from ..runtime.entities import GOLD_KEY
from . import fine_tuning
from .config import fitting
from .config.upstream import base_config, credits, find_base
from .data.gold import LEAST_DEV_ENTITIES, Splits, check_data, copy_gold, count_labels, read_splits
from .data.infixes import add_infixes, count_unreachable, learn_infixes
from .device import training_device
from .grammar import use_grammar
from .names import use_names
from .options import TrainingJob
from .refit import train_and_refit
from .result import BEST, CHECKPOINT, TrainingResult
from .silver.setup import add_silver
from .stage import ALREADY_TRAINED, for_reader, train_stage

__all__ = ["TrainingJob", "train_pipeline"]


def train_pipeline(job: TrainingJob) -> TrainingResult:
    """Run a job, with its output folder locked and on its device."""
    job.check()
    with locked_folder(job.output), training_device(job.gpu_id, small_network=job.config == "default"):
        if (job.output / BEST).exists() and not (job.resume or job.overwrite):
            raise InputError(ALREADY_TRAINED, job.output)
        try:
            return _train(job)
        except ConfigValidationError as error:
            raise InputError(str(error).strip()) from None
        except OSError as error:
            if error.errno and (job.output / CHECKPOINT).exists():
                error.add_note("Once that is mended, --resume goes on from the last evaluation.")
            raise


def _train(job: TrainingJob) -> TrainingResult:
    trained = _starting_pipeline(job)
    nlp = _blank_pipeline(job, trained)
    base = trained or find_base(str(nlp.lang), job.base)
    flat = job.description.flat

    splits = read_splits(job, nlp)
    old_labels = fine_tuning.known_labels(job, trained) if trained else []
    warnings = check_data(splits, flat=flat, known_labels=old_labels)
    n_dev_entities = count_labels(splits.dev, flat=flat).total()
    dev_is_small = n_dev_entities < LEAST_DEV_ENTITIES
    if dev_is_small:
        warnings.append(
            f"dev has {n_dev_entities} entities, too few to choose a model on, so its score is rough "
            f"and the last model is kept{', with the old calibration' if trained else ''}"
        )
    repeats = 1
    if trained and job.rehearse:
        splits, repeats, more_warnings = fine_tuning.rehearse(job, trained, splits, nlp)
        warnings += more_warnings
    for warning in warnings:
        job.say(f"Warning: {warning}")

    if trained:
        config = fine_tuning.fine_tuning_config(job, trained, repeats)
    else:
        config = _new_config(job, splits, nlp, base)
    if dev_is_small:
        config["training"]["patience"] = 0
        if trained:
            config["training"]["before_to_disk"] = None
    labels = sorted({*count_labels(splits.train, flat=flat), *old_labels})
    if job.silver:
        add_silver(config, job.silver, job.output / "corpus", labels)
    if job.names:
        use_names(job, config, splits.train, labels)
    config = fitting.override(config, job.overrides)
    if not flat:
        _use_spans_key(job, config, splits, trained)

    splits = for_reader(config, splits)
    meta = _meta(job, base)
    if job.refit:
        history = train_and_refit(job, config, splits, nlp, meta=meta, keep_last=dev_is_small)
    else:
        history = train_stage(
            job, config, splits, job.output, nlp, overrides=job.overrides, meta=meta, keep_last=dev_is_small
        )
    return TrainingResult(job.output, history, warnings)


def _starting_pipeline(job: TrainingJob) -> Path | None:
    if not job.from_model:
        return None
    trained = find_pipeline(job.from_model).resolve()
    if trained == (job.output / BEST).resolve():
        raise InputError("is the model being fine-tuned: name another output folder", job.output)
    return trained


def _blank_pipeline(job: TrainingJob, trained: Path | None) -> Language:
    """The pipeline whose tokenizer and vocabulary the files are read with."""
    lang = job.lang if trained is None else base_config(trained)["nlp"]["lang"]
    if job.lang not in (None, lang):
        raise InputError(f"is a pipeline for {lang!r}, not {job.lang!r}", trained)
    try:
        return spacy.blank(lang or "")
    except ImportError as error:
        raise InputError(f"spaCy cannot make a tokenizer for --lang {lang}: {error}") from None


def _new_config(job: TrainingJob, splits: Splits, nlp: Language, base: Path | None) -> Config:
    """The job's config, fitted to its language, base pipeline, encoder, grammar and tokens."""
    config = fitting.shipped_config(job.model, job.config)
    component = job.component if job.component in config["components"] else job.description.peer
    if component not in config["components"]:
        raise InputError(f"has no [components.{job.component}] block", job.config)
    # A bad override should fail before a parser is trained. These blocks do not exist yet.
    later = ("corpora.silver.", "initialize.before_init.")
    fitting.override(
        config, {key: value for key, value in job.overrides.items() if not key.startswith(later)}
    )
    if job.encoder:
        fitting.use_encoder(config, component, job.encoder)
    if job.description.reads_grammar and component == job.description.factory:
        base = use_grammar(job, config, splits, nlp, base)
    fitting.use_base(config, str(nlp.lang), base)
    _learn_tokens(job, config, splits, nlp)
    return config


def _learn_tokens(job: TrainingJob, config: Config, splits: Splits, nlp: Language) -> None:
    """Add the splits that the training entities call for to the tokenizer."""
    unreachable = count_unreachable(splits.train, nlp)
    if not unreachable:
        return
    message = f"{unreachable:,} training entities start or end inside a token."
    infixes = learn_infixes(splits.train, nlp)
    if infixes:
        config["initialize"]["before_init"] = {
            "@callbacks": "spacy_ner_grammar.add_infixes.v1",
            "infixes": infixes,
            "first": config["initialize"].get("before_init"),
        }
        add_infixes(nlp, infixes)
        message += (
            f" With {len(infixes)} more rules for the tokenizer, {count_unreachable(splits.train, nlp):,} do."
        )
    job.say(message)


def _use_spans_key(job: TrainingJob, config: Config, splits: Splits, trained: Path | None) -> None:
    """Converted gold is under "sc". A component with another `spans_key` wants it, and its score, there."""
    if trained:
        block = base_config(trained)["components"][fine_tuning.tuned_component(job, trained)]
    else:
        block = config["components"].get(job.component, {})
    spans_key = block.get("spans_key", GOLD_KEY)
    if spans_key != GOLD_KEY:
        copy_gold(splits.train + splits.dev, spans_key)
        weights = config["training"]["score_weights"]
        weights.update(dict.fromkeys(weights) | {f"spans_{spans_key}_f": 1.0})


def _meta(job: TrainingJob, base: Path | None) -> dict[str, Any]:
    meta = {"name": job.model, "requirements": ["spacy-ner-grammar>=0.1.0"]} | job.meta
    sources = job.meta.get("sources", [{"name": path.name} for path in (job.train, *job.extra)])
    return meta | {"sources": [*sources, *(credits(base) if base else [])]}
