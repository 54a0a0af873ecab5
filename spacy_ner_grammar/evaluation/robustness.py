"""Scores on noisy copies of the gold: in another case, with other accents or spacing, and as lists."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from spacy.tokens import Doc
from spacy.util import get_words_and_spaces, minibatch
from spacy.vocab import Vocab

from ..formats.noise import CHANGES, Changed, name_list
from .bootstrap import Bootstrap, Score, Tally
from .gold import Sentence, entity_text, gold_sentences
from .mistakes import depths
from .predicting import Run
from .scores import Figures, boundary_counts

NAMES_IN_A_LIST = 5
_LISTS = {"names_on_lines": "\n", "names_with_tabs": "\t"}


def robustness_table(as_written: Run, predict: Callable[[list[Sentence]], Run]) -> Figures:
    """Score each noisy copy. `predict` runs the pipeline of the run `as_written` on other sentences."""
    sentences = [prediction.sentence for prediction in as_written.predictions]
    table = {"as_written": _scores(as_written)}
    for name, noisy in _noisy_copies(sentences):
        table[name] = _scores(predict(noisy))
    return table


def _noisy_copies(sentences: list[Sentence]) -> Iterator[tuple[str, list[Sentence]]]:
    for name, change in CHANGES.items():
        rng = random.Random(0)
        yield name, [_follow(sentence, change(sentence.text, rng)) for sentence in sentences]
    if lists := _lists_of_names(sentences):
        vocab = sentences[0].span.vocab
        for name, separator in _LISTS.items():
            yield name, gold_sentences(_list_doc(vocab, names, separator) for names in lists)


def _list_doc(vocab: Vocab, names: list[tuple[str, str]], separator: str) -> Doc:
    text, entities = name_list(names, separator)
    doc = Doc(vocab, *get_words_and_spaces([name for name, _ in names], text))
    spans = (doc.char_span(entity.start, entity.end, entity.label) for entity in entities)
    doc.set_ents([span for span in spans if span is not None])
    return doc


def _follow(sentence: Sentence, changed: Changed) -> Sentence:
    return replace(
        sentence,
        text=changed.text,
        starts=[changed.offsets[start] for start in sentence.starts],
        ends=[changed.offsets[end] for end in sentence.ends],
        entities=[changed.follow(entity) for entity in sentence.entities],
    )


def _lists_of_names(sentences: list[Sentence]) -> list[list[tuple[str, str]]]:
    """Each different name that is outermost and in one piece, with its label. A list has one label."""
    by_label: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for sentence in sentences:
        for entity, depth in depths((), set(sentence.entities)).items():
            name = " ".join(entity_text(sentence.text, entity).split())
            if name and depth == 0 and len(entity.fragments) == 1:
                by_label[entity.label].append((name, entity.label))
    return [
        names for found in by_label.values() for names in minibatch(dict.fromkeys(found), NAMES_IN_A_LIST)
    ]


def _scores(run: Run) -> dict[str, Score]:
    tally = Tally(len(run.predictions))
    for index, prediction in enumerate(run.predictions):
        tally.add(index, "overall", prediction.counts)
        tally.add(index, "boundary_only", boundary_counts(prediction))
    scores = Bootstrap(tally)
    return {group: scores.score(group) for group in ("overall", "boundary_only")}
