"""The baseline that a model has to beat: looking up the names of its training data."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from ..formats.labels import LabelMap
from .gold import entity_text, gold_entities


def training_names(docs: Iterable[Doc], labels: LabelMap) -> dict[str, str]:
    """The text of each gold entity, with the label that it has most often."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for doc in docs:
        text = doc.text
        for entity in gold_entities(doc, labels):
            counts[entity_text(text, entity)][entity.label] += 1
    return {name: found.most_common(1)[0][0] for name, found in counts.items()}


def lookup_pipeline(names: dict[str, str], like: Language) -> Language:
    """An `entity_ruler` of the names, for the language of the pipeline `like`."""
    nlp = spacy.blank(like.lang or "xx")
    nlp.max_length = like.max_length
    patterns = [{"label": label, "pattern": name} for name, label in names.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)  # type: ignore[attr-defined]
    return nlp
