"""The registered callbacks with which a config calibrates a model and prepares one for fine-tuning."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from spacy.language import Language
from spacy.lookups import Lookups
from spacy.pipeline import SpanCategorizer
from spacy.training import Example
from spacy.util import registry, resolve_dot_names

from ..errors import InputError
from ..models.table import MODELS
from ..pipeline.base import EntityPipe
from ..pipeline.storage import FORMAT_VERSION
from ..runtime.entities import read_entities
from ..runtime.gold import Gold
from ..runtime.learned import Learned
from ..runtime.scoring import Counts
from .base import base_config

# The first wins a tie.
_THRESHOLDS = 0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7, 0.25, 0.2
_REPLACING = "replace_threshold"


def _trained_pipes(nlp: Language) -> list[EntityPipe]:
    frozen = nlp.config.interpolate()["training"]["frozen_components"]
    return [pipe for name, pipe in nlp.components if isinstance(pipe, EntityPipe) and name not in frozen]


def _spancat(nlp: Language, name: str) -> SpanCategorizer:
    pipe = dict(nlp.components).get(name)
    if not isinstance(pipe, SpanCategorizer):
        raise InputError(
            f"training.before_to_disk.spancat is {name!r}, but no span categorizer has that name"
        )
    return pipe


def _saved(folder: Path) -> Learned:
    return Learned.from_files(lambda name: (folder / name).read_bytes(), FORMAT_VERSION, str(folder))[0]


@registry.callbacks("spacy_ner_grammar.calibrate.v1")
def create_calibrate(like: str | None = None, spancat: str | None = None) -> Callable[[Language], Language]:
    """For [training.before_to_disk]: fit the entity scores, and any `replace_threshold`, to the dev corpus.

    `spancat` names a span categorizer, whose threshold is chosen on dev too. With `like`, the folder of a
    pipeline, take that one's calibration and threshold instead.
    """

    def copy_calibration(nlp: Language) -> Language:
        for pipe in _trained_pipes(nlp):
            saved = _saved(Path(str(like), pipe.name))
            pipe.learned.calibration = saved.calibration
            pipe.learned.gazetteer = replace(pipe.learned.gazetteer, weight=saved.gazetteer.weight)
            if pipe.decoder.replace_threshold is not None:
                block = base_config(Path(str(like)))["components"][pipe.name]
                pipe.cfg[_REPLACING] = nlp.get_pipe_config(pipe.name)[_REPLACING] = block[_REPLACING]
        if spancat:
            saved_settings = json.loads(Path(str(like), spancat, "cfg").read_bytes())
            _spancat(nlp, spancat).cfg["threshold"] = saved_settings["threshold"]
        return nlp

    def calibrate(nlp: Language) -> Language:
        config = nlp.config.interpolate()
        (corpus,) = resolve_dot_names(config, [config["training"]["dev_corpus"]])
        examples = [Example(eg.predicted.copy(), eg.reference) for eg in corpus(nlp)]
        # What had to run before the pipe in training has to run before it here.
        earlier = [
            name
            for name, pipe in nlp.pipeline
            if name in config["training"]["annotating_components"] or getattr(pipe, "listeners", None)
            if name not in config["corpora"].get("dev", {}).get("upstream", ())
        ]
        skipped = [name for name in nlp.pipe_names if name not in earlier]
        for _ in nlp.pipe((eg.predicted for eg in examples), disable=skipped):
            pass
        for pipe in _trained_pipes(nlp):
            pipe.calibrate(examples)
            if pipe.decoder.replace_threshold is not None:
                nlp.get_pipe_config(pipe.name)[_REPLACING] = pipe.decoder.replace_threshold
        if spancat:
            choose_threshold(_spancat(nlp, spancat), examples)
        return nlp

    return calibrate if like is None else copy_calibration


@registry.callbacks("spacy_ner_grammar.add_labels.v1")
def create_add_labels(labels: Sequence[str] | None = None) -> Callable[[Language], Language]:
    """For [initialize.after_init]: give new labels to the components that are being fine-tuned.

    By default they are those of the training corpus.
    """

    def add_labels(nlp: Language) -> Language:
        for pipe in _trained_pipes(nlp):
            for label in _corpus_labels(nlp, pipe) if labels is None else labels:
                pipe.add_label(label)
        return nlp

    return add_labels


@registry.callbacks("spacy_ner_grammar.load_weights.v1")
def create_load_weights(
    pipeline: str, then: Callable[[Language], Language] | None = None
) -> Callable[[Language], Language]:
    """For [initialize.after_init]: start from the components of the same names in the folder `pipeline`.

    They get any new labels of the training corpus. The callback `then` runs afterwards.
    """

    def load_weights(nlp: Language) -> Language:
        for pipe in _trained_pipes(nlp):
            pipe.from_disk(Path(pipeline, pipe.name))
        nlp = create_add_labels()(nlp)
        return then(nlp) if then else nlp

    return load_weights


def _corpus_labels(nlp: Language, pipe: EntityPipe) -> list[str]:
    config = nlp.config.interpolate()
    (corpus,) = resolve_dot_names(config, [config["training"]["train_corpus"]])
    factory = nlp.get_pipe_meta(pipe.name).factory
    flat = all(model.flat for model in MODELS.values() if model.factory == factory)
    spans_key = None if flat else pipe.cfg["spans_key"]
    return sorted({entity.label for eg in corpus(nlp) for entity in read_entities(eg.reference, spans_key)})


@registry.misc("spacy_ner_grammar.saved_lookups.v1")
def load_saved_lookups(pipeline: str, component: str) -> Lookups:
    """The tables of a saved pipeline's lemmatizer."""
    return Lookups().from_disk(Path(pipeline, component, "lookups"))


def choose_threshold(pipe: SpanCategorizer, examples: Sequence[Example]) -> None:
    """Give the component the threshold at which its strict F1 on the examples is highest."""
    pipe.cfg["threshold"] = min(_THRESHOLDS)
    docs = pipe.pipe((example.predicted for example in examples), batch_size=256)
    golds = [Gold.read(example.reference, pipe.key) for example in examples]
    found = [
        {entity: score for entity, score in read_entities(doc, pipe.key).items() if gold.judges(entity)}
        for doc, gold in zip(docs, golds, strict=True)
    ]
    wanted = [gold.entities for gold in golds]

    def f1(threshold: float) -> float:
        kept = ([entity for entity, score in each.items() if (score or 0.0) >= threshold] for each in found)
        return Counts.total(map(Counts.of, kept, wanted)).f1

    pipe.cfg["threshold"] = max(_THRESHOLDS, key=f1)
