"""A spaCy component around anything that gives candidates for texts, such as an ensemble."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ...errors import InputError
from ...runtime.boundaries import split_tokens
from ...runtime.candidates import LEAST_PROBABILITY, Candidates, average, candidate_pipe, likeliest
from ...runtime.entities import GOLD_KEY
from ...runtime.spans import write_entities
from .candidates import find_candidates

Finder = Callable[[list[str], float], list[Candidates]]
"""Gives each text's candidates that reach a probability."""


class TeacherPipe:
    """Writes the likeliest candidates to `doc.spans["sc"]`, and those that do not overlap to `doc.ents`."""

    finder: Finder
    labels: tuple[str, ...] = ()

    def likely_entities(self, docs: list[Doc], floor: float) -> list[Candidates]:
        """Each Doc's candidates."""
        return self.finder([doc.text for doc in docs], floor)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Annotate the Docs, cutting a token where an entity starts or ends inside it."""
        for batch in minibatch(docs, batch_size):
            for doc, candidates in zip(batch, self.likely_entities(batch, LEAST_PROBABILITY), strict=True):
                write_likeliest(doc, candidates, GOLD_KEY)
                yield doc

    def to_disk(self, *arguments: Any, **options: Any) -> None:
        """Refuse, since the saved pipeline would lack its model."""
        raise InputError("this teacher cannot be saved as a spaCy pipeline: distil it into one")


def write_likeliest(doc: Doc, candidates: Candidates, spans_key: str) -> None:
    """Put the likeliest candidates in a span group, and those that do not overlap in `doc.ents`."""
    entities = likeliest(candidates, flat=False)
    split_tokens(doc, [edge for entity in entities for fragment in entity.fragments for edge in fragment])
    write_entities(doc, spans_key, entities)
    flat = likeliest(candidates, flat=True)
    spans = [doc.char_span(e.start, e.end, e.label, alignment_mode="expand") for e in flat]
    doc.set_ents(list(filter(None, spans)), default="outside")


@Language.factory("spacy_ner_grammar_teacher")
def _make_teacher_pipe(nlp: Language, name: str) -> TeacherPipe:
    return TeacherPipe()


def wrap(nlp: Language, finder: Finder, labels: Iterable[str]) -> Language:
    """Give a blank pipeline a component that runs `finder`."""
    pipe = nlp.add_pipe("spacy_ner_grammar_teacher", name="teacher")
    assert isinstance(pipe, TeacherPipe)
    pipe.finder, pipe.labels = finder, tuple(sorted(labels))
    for label in pipe.labels:
        nlp.vocab.strings.add(label)
    return nlp


class Ensemble:
    """Averages the candidates of several pipelines, by character offsets, so their tokens may differ."""

    def __init__(self, members: Sequence[Language]) -> None:
        self._members = members
        names = [candidate_pipe(nlp) or nlp.pipe_names[-1] for nlp in members]
        self.labels = {
            label for nlp, name in zip(members, names, strict=True) for label in nlp.pipe_labels.get(name, ())
        }

    def __call__(self, texts: list[str], floor: float) -> list[Candidates]:
        by_member = [find_candidates(nlp, texts, floor=floor) for nlp in self._members]
        means = [average(found for _, found in opinions) for opinions in zip(*by_member, strict=True)]
        return [{entity: p for entity, p in mean.items() if p >= floor} for mean in means]
