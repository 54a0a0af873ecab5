"""Several teachers as one, and the spaCy component that runs any teacher that is no pipeline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ...errors import InputError
from ...pipeline.loading import RULERS
from ...runtime.candidates import LEAST_PROBABILITY, Candidates
from ...runtime.entities import GOLD_KEY, Entity
from .candidates import entity_keys, flat_entities, read_ids, teacher_candidates, write_likeliest

_FACTORY = "spacy_ner_grammar_teacher"

Finder = Callable[[list[str], float], list[Candidates]]
"""Gives each text's candidates that reach a probability."""


class Member(NamedTuple):
    """A pipeline in an ensemble, and the labels that it knows. With none listed, it may know any."""

    nlp: Language
    labels: frozenset[str]
    n_votes: int = 1

    @property
    def is_gazetteer(self) -> bool:
        """Whether it only matches a list, and so says nothing of the words that are not on it."""
        factories = {self.nlp.get_pipe_meta(name).factory for name in self.nlp.pipe_names}
        return factories <= {*RULERS, "sentencizer"}


class Ensemble:
    """Joins the candidates of several pipelines, by character offsets, so their tokens may differ.

    A member votes only on what it can know: a model on its own labels, and a gazetteer on its own names.
    """

    def __init__(self, members: Sequence[Member], *, nested: bool) -> None:
        self.models = [member for member in members if not member.is_gazetteer]
        self.gazetteers = [member.nlp for member in members if member.is_gazetteer]
        self._nested = nested

    def __call__(self, texts: list[str], floor: float) -> list[Candidates]:
        """Each text's candidates whose joint probability reaches the floor."""
        # A member's small probabilities count towards a mean that may reach a high floor.
        least = min(floor, LEAST_PROBABILITY)
        opinions = [teacher_candidates(model.nlp, texts, floor=least) for model in self.models]
        matches = [teacher_candidates(nlp, texts) for nlp in self.gazetteers]
        results = []
        for i in range(len(texts)):
            mean = self._mean([found[i][1] for found in opinions])
            listed = [entity for found in matches for entity in found[i][1]]
            joint = self._with_names(mean, listed) if listed else mean
            results.append({entity: p for entity, p in joint.items() if p >= floor})
        return results

    def _mean(self, opinions: list[Candidates]) -> Candidates:
        """Each candidate's mean probability over the models that know its label.

        Another model counts against it only as far as that one gives the same span a label of its own.
        """
        on_span: list[dict[tuple, float]] = [defaultdict(float) for _ in opinions]
        sums: Candidates = defaultdict(float)
        for model, totals, candidates in zip(self.models, on_span, opinions, strict=True):
            for entity, probability in candidates.items():
                totals[entity.fragments] += probability
                sums[entity] += model.n_votes * probability

        def n_votes(entity: Entity) -> float:
            return sum(
                model.n_votes
                if entity.label in model.labels or entity in candidates or not model.labels
                else model.n_votes * min(totals.get(entity.fragments, 0.0), 1.0)
                for model, candidates, totals in zip(self.models, opinions, on_span, strict=True)
            )

        return {entity: total / n_votes(entity) for entity, total in sums.items()}

    def _with_names(self, mean: Candidates, listed: list[Entity]) -> Candidates:
        """Where a listed name matches, the gazetteers have half of the vote, and the models the other half.

        Among flat entities the longest wins, so a listed "York" does not break up the models' "New York".
        """
        if self._nested:
            claimed = {entity.fragments for entity in listed}
            rivals = {entity for entity in mean if entity.fragments in claimed}
        else:
            likely = {offset: each for each in flat_entities(mean) for offset in _offsets(each)}
            taken: set[int] = set()
            longest_first, listed = sorted(listed, key=lambda entity: entity.start - entity.end), []
            for entity in longest_first:
                outer = likely.get(entity.start, entity)
                is_inside = entity.end <= outer.end and outer.fragments != entity.fragments
                if not is_inside and taken.isdisjoint(_offsets(entity)):
                    listed.append(entity)
                    taken.update(_offsets(entity))
            rivals = {entity for entity in mean if not taken.isdisjoint(_offsets(entity))}
        # The names come first, so that they win a tie.
        joint = {entity: (1 + mean.get(entity, 0.0)) / 2 if self.models else 1.0 for entity in listed}
        return joint | {each: p / 2 if each in rivals else p for each, p in mean.items() if each not in joint}

    def ids_in(self, text: str) -> dict[Entity, str]:
        """The ids that the gazetteers have for the names in a text. The first gazetteer's come first."""
        ids: dict[Entity, str] = {}
        for nlp in self.gazetteers:
            ids = read_ids(nlp(text), entity_keys(nlp)) | ids
        return ids


def _offsets(entity: Entity) -> range:
    return range(entity.start, entity.end)


class TeacherPipe:
    """Writes the likeliest candidates to a span group, and those that do not overlap to `doc.ents`."""

    finder: Finder
    labels: tuple[str, ...] = ()
    nested = False

    def __init__(self, spans_key: str) -> None:
        self._spans_key = spans_key

    def likely_entities(self, docs: list[Doc], floor: float) -> list[Candidates]:
        """Each Doc's candidates whose probability reaches the floor."""
        return self.finder([doc.text for doc in docs], floor)

    def __call__(self, doc: Doc) -> Doc:
        """Annotate one Doc."""
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Annotate the Docs, cutting a token where an entity starts or ends inside it."""
        for batch in minibatch(docs, batch_size):
            for doc, candidates in zip(batch, self.likely_entities(batch, LEAST_PROBABILITY), strict=True):
                ids = self.finder.ids_in(doc.text) if isinstance(self.finder, Ensemble) else {}
                write_likeliest(doc, candidates, self._spans_key, flat=not self.nested, ids=ids)
                yield doc

    def to_disk(self, *arguments: object, **options: object) -> None:
        """Refuse, since the saved pipeline would lack its model."""
        raise InputError("this teacher cannot be saved as a spaCy pipeline: distil it into one")


@Language.factory(_FACTORY, default_config={"spans_key": GOLD_KEY})
def _make_teacher_pipe(nlp: Language, name: str, spans_key: str) -> TeacherPipe:
    return TeacherPipe(spans_key)


def wrap(nlp: Language, finder: Finder, labels: Iterable[str], *, nested: bool) -> Language:
    """Give a blank pipeline a component that runs `finder`."""
    pipe = nlp.add_pipe(_FACTORY, name="teacher")
    assert isinstance(pipe, TeacherPipe)
    pipe.finder, pipe.labels, pipe.nested = finder, tuple(sorted(labels)), nested
    for label in pipe.labels:
        nlp.vocab.strings.add(label)
    return nlp


def pipelines_in(nlp: Language) -> list[Language]:
    """The pipeline and, if it is an ensemble, its members, each of which has a vocabulary of its own."""
    pipelines = [nlp]
    for _, pipe in nlp.pipeline:
        if isinstance(pipe, TeacherPipe) and isinstance(pipe.finder, Ensemble):
            pipelines += [*(model.nlp for model in pipe.finder.models), *pipe.finder.gazetteers]
    return pipelines
