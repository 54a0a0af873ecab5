"""`train --from`: going on from a trained pipeline without losing what it knows."""

import random
from collections.abc import Iterable
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import load_meta
from thinc.api import Config

from ..errors import InputError
from ..formats import read_docs
from ..formats.docs import set_entities
from ..formats.splitting import MARKED_LABELS
from ..pipeline.loading import load_pipeline
from ..pipeline.soft import SOFT_KEY
from ..runtime.entities import GOLD_KEY, read_entities
from .config import fitting
from .config.upstream import base_config, enabled_components, grammar_components, last_component
from .data.corpus import READER
from .data.gold import Splits, count_labels, sentences_of
from .options import TrainingJob

# About what the shortest run reads, so that it meets few rehearsed sentences twice.
_REHEARSED_TOKENS = 100_000
_LEAST_NEW_SHARE = 0.2
_MOST_REPEATS = 50
_MOST_SLOWING = 20


class Rehearsal(NamedTuple):
    """`splits.train` holds the new data `repeats` times."""

    splits: Splits
    repeats: int
    warnings: list[str]


def tuned_component(job: TrainingJob, trained: Path) -> str:
    """The name of the pipeline's last component of the job's kind."""
    config = base_config(trained)
    name = last_component(config, [job.component])
    if name is None:
        raise InputError(
            f"has no {job.component} component to fine-tune, only {enabled_components(config)}", trained
        )
    return name


def known_labels(job: TrainingJob, trained: Path) -> list[str]:
    """The labels that the component has already."""
    return load_meta(trained / "meta.json")["labels"].get(tuned_component(job, trained), [])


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


def fine_tuning_config(job: TrainingJob, trained: Path, repeats: int) -> Config:
    """Source everything from a trained pipeline, and go on training its entity component.

    repeats: how often an epoch has the new data.
    """
    old, config = base_config(trained), fitting.shipped_config(job.model)
    names, target = enabled_components(old), tuned_component(job, trained)
    _fit_training(config["training"], old["training"], repeats)
    # New kinds of example would move the model further than the new data asks.
    reader, old_reader = config["corpora"]["train"], old["corpora"].get("train", {})
    for setting in "passage_tokens", "augmenter":
        reader.pop(setting, None)
        if old_reader.get("@readers") == READER and setting in old_reader:
            reader[setting] = old_reader[setting]
    config["nlp"].update(lang=old["nlp"]["lang"], pipeline=names)
    fitting.set_path(config, config["paths"], "base", trained)
    config["components"] = {target: {"source": fitting.BASE}}
    config["initialize"] = {
        "before_init": {
            "@callbacks": "spacy.copy_from_base_model.v1",
            "tokenizer": fitting.BASE,
            "vocab": fitting.BASE,
        },
        "after_init": {"@callbacks": "spacy_ner_grammar.add_labels.v1"},
    }
    fitting.use_tokenizer(config, old["nlp"]["tokenizer"])
    upstream = [name for name in names[: names.index(target)] if name in grammar_components(trained)]
    fitting.freeze(config, trained, [name for name in names if name != target], upstream)
    return config


def _mark(docs: Iterable[Doc], labels: Iterable[str]) -> None:
    marked = sorted(labels)
    for doc in docs:
        doc.user_data.setdefault(MARKED_LABELS, marked)


def _add_predictions(job: TrainingJob, trained: Path, docs: list[Doc], labels: set[str]) -> None:
    """Add to the gold what the starting model finds of `labels`. A flat model's must not overlap the gold."""
    nlp = load_pipeline(trained)
    spans_key = nlp.get_pipe_config(tuned_component(job, trained)).get("spans_key")
    for doc, predicted in zip(docs, nlp.pipe(doc.text for doc in docs), strict=True):
        spans = list(doc.spans[GOLD_KEY])
        for entity in read_entities(predicted, spans_key):
            span = doc.char_span(entity.start, entity.end, entity.label)
            if span is None or entity.label not in labels or len(entity.fragments) > 1:
                continue
            if not (job.description.flat and any(token.ent_type for token in span)):
                spans.append(span)
        set_entities(doc, spans, [token.i for token in doc if not token.ent_iob])
        if MARKED_LABELS in doc.user_data:
            doc.user_data[MARKED_LABELS] = sorted({*doc.user_data[MARKED_LABELS], *labels})


def _old_sentences(job: TrainingJob, trained: Path, nlp: Language, new: Splits) -> list[Doc]:
    """A sample of what the pipeline was trained on, but for sentences that the new data has."""
    path = trained.parent / "corpus" / "train.spacy"
    if not path.exists():
        return []
    # Older runs kept nested gold only under the component's own key.
    block = base_config(trained)["components"][tuned_component(job, trained)]
    spans_key = None if job.description.flat or block["spans_key"] == GOLD_KEY else block["spans_key"]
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


def rehearse(job: TrainingJob, trained: Path, splits: Splits, nlp: Language) -> Rehearsal:
    """The splits with what keeps the old labels alive.

    An old label that the new data never has is taken as not annotated there, and the starting model fills it
    in. The pipeline's own training sentences are mixed in, if its corpus folder is beside it.
    """
    old_labels = set(known_labels(job, trained))
    new_labels = set(count_labels(splits.train + splits.dev, flat=False))
    absent = old_labels - new_labels
    if absent:
        job.say(
            f"The new data has no {', '.join(sorted(absent))}: the starting model's predictions stand in."
        )
        _add_predictions(job, trained, splits.train, absent)
        _mark(splits.dev, new_labels)

    old = _old_sentences(job, trained, nlp, splits)
    if not old:
        warning = (
            f"there is no other training text in {trained.parent / 'corpus'} to rehearse, so the model may "
            "forget what the new data does not show: add some of its old data with --extra"
        )
        return Rehearsal(splits, 1, [warning])
    if new_labels - old_labels:
        _mark(old, old_labels)
    n_old, n_new = sum(map(len, old)), sum(map(len, splits.train))
    repeats = min(ceil(n_old * _LEAST_NEW_SHARE / (1 - _LEAST_NEW_SHARE) / n_new), _MOST_REPEATS)
    job.say(f"Rehearsing {len(old):,} of the pipeline's own training sentences.")
    return Rehearsal(Splits(splits.train * repeats + old, splits.dev), repeats, [])
