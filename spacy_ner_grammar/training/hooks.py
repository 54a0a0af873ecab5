"""The schedule and callbacks that the configs name."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

from spacy.language import Language
from spacy.training import Example
from spacy.util import registry, resolve_dot_names

from ..pipeline.base import EntityPipe


@registry.schedules("spacy_ner_grammar.Rate.v1")
def rate_schedule(
    rate: float,
    *,
    total_steps: int,
    epoch_steps: int,
    warmup: float = 0.0,
    cooldown: float = 0.0,
    decay: float = 0.0,
) -> Iterable[float]:
    """`rate` / (1 + `decay` * epoch), rising over the first `warmup` of the steps, falling over the last
    `cooldown`. With `total_steps` 0 it neither rises nor falls.
    """
    for step in count():
        rising = (step + 1) / (warmup * total_steps) if warmup * total_steps else 1.0
        falling = (total_steps - step) / (cooldown * total_steps) if cooldown * total_steps else 1.0
        yield rate / (1 + decay * (step // epoch_steps)) * min(1.0, rising, max(falling, 0.02))


def _trained_pipes(nlp: Language) -> list[EntityPipe]:
    frozen = nlp.config.interpolate()["training"]["frozen_components"]
    return [pipe for name, pipe in nlp.components if isinstance(pipe, EntityPipe) and name not in frozen]


@registry.callbacks("spacy_ner_grammar.calibrate.v1")
def create_calibrate() -> Callable[[Language], Language]:
    """For [training.before_to_disk]: fit the entity scores to the dev corpus."""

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
        return nlp

    return calibrate


@registry.callbacks("spacy_ner_grammar.add_labels.v1")
def create_add_labels(labels: Sequence[str]) -> Callable[[Language], Language]:
    """For [initialize.after_init]: give new labels to the components that are being fine-tuned."""

    def add_labels(nlp: Language) -> Language:
        for pipe in _trained_pipes(nlp):
            for label in labels:
                pipe.add_label(label)
        return nlp

    return add_labels
