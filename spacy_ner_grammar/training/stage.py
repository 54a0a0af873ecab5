"""Training one config into one folder: its corpus, its schedule, and whether it is already done."""

import hashlib
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Config

from ..errors import InputError
from ..files import replacing
from ..formats import write_docs
from ..formats.splitting import MARKED_LABELS
from ..pipeline.provenance import META_KEY, SILVER_TRAIN, record_training
from .checkpoint import remove_leftovers
from .config.fitting import set_path
from .config.schedule import fit_schedule
from .data.corpus import READER
from .data.gold import Splits, sentences_of
from .loop import run_training
from .options import TrainingJob
from .result import BEST, CHECKPOINT, HISTORY, HistoryRow, read_history, saved_row
from .silver.setup import fit_silver_schedule

ALREADY_TRAINED = "already holds a model: pass --resume or --overwrite, or name another"
_FINGERPRINT = "fingerprint"


def _fingerprint(config: Config, splits: Splits) -> str:
    digest = hashlib.sha256(config.to_str(interpolate=False).encode())
    for doc in splits.train + splits.dev:
        spans = [(span.start, span.end, span.label) for group in doc.spans.values() for span in group]
        digest.update(doc.to_array(["ORTH", "SPACY", "ENT_IOB", "LEMMA", "POS", "HEAD", "DEP"]).tobytes())
        digest.update(repr((spans, doc.user_data.get(MARKED_LABELS))).encode())
    return digest.hexdigest()


def _epoch_lengths(config: Config, docs: list[Doc], nlp: Language) -> list[int]:
    """The length of each example that the config's reader gives in one epoch."""
    settings = config.interpolate()
    if settings["corpora"]["train"]["@readers"] != READER:
        return [len(doc) for doc in docs]
    corpus = registry.resolve({"corpus": settings["corpora"]["train"]})["corpus"]
    seed = settings["training"].get("seed") or 0
    examples = corpus.make_examples(nlp, docs, seed)
    return [len(example) for example in corpus.draw(examples, seed, 0)]


def _start_afresh(output: Path, splits: Splits, fingerprint: str) -> None:
    for name in CHECKPOINT, HISTORY:
        (output / name).unlink(missing_ok=True)
    for name, docs in splits._asdict().items():
        write_docs(docs, output / "corpus" / f"{name}.spacy")
    with replacing(output / _FINGERPRINT) as temporary:
        temporary.write_text(fingerprint)


def for_reader(config: Config, splits: Splits) -> Splits:
    """Our reader takes whole documents. Any other gets their sentences."""
    if config["corpora"]["train"].get("@readers") == READER:
        return splits
    return Splits(sentences_of(splits.train), sentences_of(splits.dev))


def train_stage(
    job: TrainingJob,
    config: Config,
    splits: Splits,
    output: Path,
    nlp: Language,
    *,
    overrides: dict[str, Any],
    meta: dict[str, Any],
    keep_last: bool = False,
) -> list[HistoryRow]:
    """Train `config` into `output`, or resume it, or find it done. Returns the history.

    `overrides` are the settings that the user fixed, which fitting the schedule leaves alone. With
    `keep_last`, the model that is saved is the last, whatever dev says.
    """
    for name in splits._fields:
        set_path(config, config["paths"], name, output.resolve() / "corpus" / f"{name}.spacy")
    lengths = _epoch_lengths(config, splits.train, nlp)
    fit_schedule(config, lengths, overrides)
    if "silver" in config["corpora"]:
        fit_silver_schedule(config, lengths, overrides)

    fingerprint, stamp = _fingerprint(config, splits), output / _FINGERPRINT
    has_model = (output / BEST).exists()
    resumes = job.resume and has_model and stamp.exists() and stamp.read_text() == fingerprint
    if resumes and (output / HISTORY).exists():
        job.say(f"{output / BEST} is already trained.")
        return read_history(output)
    if has_model and not resumes and not job.overwrite:
        changed = "was trained with other data or settings, so it cannot be resumed"
        raise InputError(changed if job.resume else ALREADY_TRAINED, output)
    if not resumes:
        _start_afresh(output, splits, fingerprint)
    remove_leftovers(output)

    is_gold = not (output / "corpus" / SILVER_TRAIN).exists()
    record = record_training(
        output / "corpus", is_gold=is_gold, is_refitted=job.refit and output == job.output
    )
    meta = meta | {META_KEY: record}
    history = run_training(config, output, job, meta=meta, keep_last=keep_last)
    saved = saved_row(history)
    gold = " with gold grammar" if config["corpora"]["dev"].get("given") == "grammar" else ""
    job.say(f"Saved {output / BEST}: {100 * saved['score']:.2f} on dev{gold}, at step {saved['step']}.")
    return history
