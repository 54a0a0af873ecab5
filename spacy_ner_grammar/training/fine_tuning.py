"""`train --from`: going on from a trained pipeline without losing what it knows."""

import os
import random
from collections.abc import Iterable
from math import ceil
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_meta
from thinc.api import Config

from ..errors import InputError
from ..formats import read_docs
from ..formats.docs import set_entities
from ..formats.splitting import MARKED_LABELS
from ..pipeline.loading import find_pipeline, load_pipeline
from ..pipeline.provenance import read_provenance
from ..pipeline.targets import SOFT_KEY
from ..runtime.entities import GOLD_KEY, read_entities
from .base import added_component, base_config, enabled_components, last_component
from .config import BASE, keep_components, set_path, shipped_config
from .corpus import READER
from .options import TrainingOptions
from .result import BEST
from .splits import Splits, count_labels, sentences_of

# About what the shortest run reads, so that it meets few rehearsed sentences twice.
_REHEARSED_TOKENS = 100_000
_LEAST_NEW_SHARE = 0.2
_MOST_REPEATS = 50
_MOST_SLOWING = 20


def starting_pipeline(options: TrainingOptions) -> Path | None:
    """The folder of the pipeline that `--from` names, if any. For an export, that of its original."""
    if not options.from_model:
        return None
    folder = find_pipeline(os.fspath(options.from_model)).resolve()
    if "export" not in load_meta(folder / "meta.json"):
        return folder
    corpus = read_provenance(folder).train
    trained = corpus and corpus.parents[1] / BEST
    if trained is None or trained == folder or not trained.is_dir():
        raise InputError("is exported, and the trained pipeline that it was made from is not found", folder)
    return trained


def prepare(
    options: TrainingOptions,
    trained: Path,
    splits: Splits,
    nlp: Language,
    warnings: list[str],
    *,
    keep_last: bool,
) -> tuple[Config, Splits]:
    """The config that goes on from `trained`, and the data with what it rehearses. Adds to `warnings`."""
    repeats = 1
    if options.rehearse:
        splits, repeats = _rehearse(options, trained, splits, nlp, warnings)
    config = _fine_tuning_config(options, trained, repeats)
    if keep_last:
        # Dev is too small to calibrate on, so the old calibration stays.
        config["training"]["before_to_disk"] = None
    return config, splits


def tuned_component(options: TrainingOptions, trained: Path) -> str:
    """The name of the pipeline's last component of the run's kind."""
    config = base_config(trained)
    name = last_component(config, [options.component])
    if name is None:
        raise InputError(
            f"has no {options.component} component to fine-tune, only {enabled_components(config)}", trained
        )
    return name


def known_labels(options: TrainingOptions, trained: Path) -> list[str]:
    """The labels that the component has already."""
    return load_meta(trained / "meta.json")["labels"].get(tuned_component(options, trained), [])


def _fit_training(training: dict[str, Any], old: dict[str, Any], repeats: int) -> None:
    """Take the old optimizer, and count each repeat of the new data as an epoch."""
    training["max_epochs"] = ceil(training["max_epochs"] / repeats)
    gentle_rate = training["optimizer"]["learn_rate"]["rate"] / min(repeats, _MOST_SLOWING)
    if "spacy_ner_grammar" in str(old["optimizer"]):
        training["optimizer"] = old["optimizer"]
    if repeats > 1:
        # At the full rate, a short run shakes the weights more than it has time to mend.
        schedule = training["optimizer"]["learn_rate"]
        schedule["rate"] = min(schedule["rate"], gentle_rate)


def _fine_tuning_config(options: TrainingOptions, trained: Path, repeats: int) -> Config:
    """Source everything from a trained pipeline, and go on training its entity component.

    repeats: how often an epoch has the new data.
    """
    old = base_config(trained)
    target = tuned_component(options, trained)
    encoder = old["components"][target].get("model", {}).get("tok2vec") or {}
    is_transformer = "Transformer" in encoder.get("@architectures", "")
    config = shipped_config(str(options.model), "transformer" if is_transformer else "default")
    _fit_training(config["training"], old["training"], repeats)
    # New kinds of example would move the model further than the new data asks.
    reader, old_reader = config["corpora"]["train"], old["corpora"].get("train", {})
    for setting in "passage_tokens", "augmenter":
        reader.pop(setting, None)
        if old_reader.get("@readers") == READER and setting in old_reader:
            reader[setting] = old_reader[setting]
    set_path(config, config["paths"], "base", trained)
    config["components"] = {target: {"source": BASE}}
    config["initialize"] = {"after_init": {"@callbacks": "spacy_ner_grammar.add_labels.v1"}}
    is_extending = added_component(trained) == target
    keep_components(config, trained, old["nlp"]["pipeline"], target, is_extending=is_extending)
    return config


def mark(docs: Iterable[Doc], labels: Iterable[str]) -> None:
    """Record that the Docs say nothing of other labels than these, unless they have such a record."""
    marked = sorted(labels)
    for doc in docs:
        doc.user_data.setdefault(MARKED_LABELS, marked)


def _add_predictions(options: TrainingOptions, trained: Path, docs: list[Doc], labels: set[str]) -> None:
    """Add to the gold what the starting model finds of `labels`. A flat model's must not overlap the gold."""
    nlp = load_pipeline(trained)
    spans_key = nlp.get_pipe_config(tuned_component(options, trained)).get("spans_key")
    for doc, predicted in zip(docs, nlp.pipe(doc.text for doc in docs), strict=True):
        spans = list(doc.spans[GOLD_KEY])
        for entity in read_entities(predicted, spans_key):
            span = doc.char_span(entity.start, entity.end, entity.label)
            if span is None or entity.label not in labels or len(entity.fragments) > 1:
                continue
            if not (options.description.flat and any(token.ent_type for token in span)):
                spans.append(span)
        set_entities(doc, spans, [token.i for token in doc if not token.ent_iob])
        if MARKED_LABELS in doc.user_data:
            doc.user_data[MARKED_LABELS] = sorted({*doc.user_data[MARKED_LABELS], *labels})


def _old_sentences(options: TrainingOptions, trained: Path, nlp: Language, new: Splits) -> list[Doc]:
    """A sample of what the pipeline was trained on, but for sentences that the new data has."""
    path = read_provenance(trained).train
    if path is None:
        return []
    # Older runs kept nested gold only under the component's own key.
    block = base_config(trained)["components"][tuned_component(options, trained)]
    spans_key = None if options.description.flat or block["spans_key"] == GOLD_KEY else block["spans_key"]
    docs = [doc for doc in read_docs(path, nlp, spans_key=spans_key)[0] if SOFT_KEY not in doc.spans]
    seen = {doc.text.strip() for doc in sentences_of(new.train + new.dev)}
    sample: list[Doc] = []
    n_tokens = 0
    for doc in random.Random(0).sample(docs, len(docs)):
        for sentence in sentences_of([doc]):
            if sentence.text.strip() not in seen:
                seen.add(sentence.text.strip())
                sample.append(sentence)
                n_tokens += len(sentence)
        if n_tokens >= _REHEARSED_TOKENS:
            break
    return sample


def _rehearse(
    options: TrainingOptions, trained: Path, splits: Splits, nlp: Language, warnings: list[str]
) -> tuple[Splits, int]:
    """The splits with what keeps the old labels alive, and how often they repeat the new data.

    An old label that the new data never has is taken as not annotated there, and the starting model fills it
    in. The pipeline's own training sentences are mixed in, if its corpus folder is beside it.
    """
    old_labels = set(known_labels(options, trained))
    new_labels = set(count_labels(splits.train + splits.dev, flat=False))
    absent = old_labels - new_labels
    if absent:
        options.say(
            f"The new data has no {', '.join(sorted(absent))}: the starting model's predictions stand in."
        )
        _add_predictions(options, trained, splits.train, absent)
        mark(splits.dev, new_labels)

    old = _old_sentences(options, trained, nlp, splits)
    if not old:
        warnings.append(
            f"there is no other training text in {trained.parent / 'corpus'} to rehearse, so the model may "
            "forget what the new data does not show: add some of its old data with --extra"
        )
        return splits, 1
    if new_labels - old_labels:
        mark(old, old_labels)
    n_old, n_new = sum(map(len, old)), sum(map(len, splits.train))
    repeats = min(ceil(n_old * _LEAST_NEW_SHARE / (1 - _LEAST_NEW_SHARE) / n_new), _MOST_REPEATS)
    options.say(f"Rehearsing {len(old):,} of the pipeline's own training sentences.")
    return Splits(splits.train * repeats + old, splits.dev), repeats
