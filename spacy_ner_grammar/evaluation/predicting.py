"""Running a pipeline over gold sentences: what it is given of them, and what is kept of its answers."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation.teachers.loading import ask_ahead
from ..errors import InputError
from ..formats.labels import LabelMap
from ..runtime.entities import Entity, output_key, read_entities
from ..runtime.scoring import Counts
from ..runtime.thresholds import Thresholds
from .gold import ALL_LABELS, Sentence

INPUT_NAMES = {"text": "raw text", "tokens": "gold tokens", "grammar": "gold grammar"}
"""What a pipeline can be given of each gold sentence, and what the output calls that."""
ENTS = "ents"
HEAD_THRESHOLD = 0.5
SENTENCES_IN_A_BATCH = 64

_GRAMMAR = {"doc.sents"} | {
    f"token.{name}" for name in ("lemma", "pos", "tag", "morph", "head", "dep", "is_sent_start")
}


class Passage(NamedTuple):
    """One input of the pipeline. Each sentence starts at its offset in `text`."""

    text: str
    sentences: list[Sentence]
    offsets: list[int]

    @property
    def name(self) -> str:
        """What a message calls it."""
        first = f"sentence {self.sentences[0].number}"
        return first if len(self.sentences) == 1 else f"the document that starts with {first}"

    def locate(self, position: int) -> tuple[int, int]:
        """The index and the offset of the sentence that holds this position, its gap included."""
        index = bisect_right(self.offsets, position) - 1
        return index, self.offsets[index]


def passages(sentences: list[Sentence]) -> Iterator[Passage]:
    """Join the consecutive sentences that have the same `passage`."""
    for _, group in groupby(sentences, key=lambda sentence: sentence.passage):
        members = list(group)
        offsets = [0]
        for sentence in members[:-1]:
            offsets.append(offsets[-1] + len(sentence.text) + len(sentence.gap))
        before_last = "".join(sentence.text + sentence.gap for sentence in members[:-1])
        yield Passage(before_last + members[-1].text, members, offsets)


def usable_sentences(sentences: list[Sentence], given: str) -> list[Sentence]:
    """The sentences whose gold has all that the pipeline is to be given."""
    if given != "grammar":
        return sentences
    usable = [sentence for sentence in sentences if _has_grammar(sentence)]
    if not any(sentence.entities for sentence in usable):
        raise InputError(
            "scoring on gold grammar needs lemmas, parts of speech and dependencies, and no gold sentence "
            "with an entity has all three. Use a CoNLL-U file, or give the pipeline text or tokens."
        )
    return usable


def _has_grammar(sentence: Sentence) -> bool:
    words = [token for token in sentence.span if not token.is_space]
    return any(token.lemma for token in words) and all(token.pos and token.dep for token in words)


def disabled_components(nlp: Language, given: str) -> list[str]:
    """The components that would overwrite what is given."""
    if given != "grammar":
        return []
    metas = {name: nlp.get_pipe_meta(name) for name in nlp.pipe_names}
    # The attribute ruler sets lemmas and parts of speech without declaring it.
    return [
        name
        for name, meta in metas.items()
        if meta.factory == "attribute_ruler" or _GRAMMAR.intersection(meta.assigns)
    ]


def make_input(nlp: Language, passage: Passage, given: str) -> Doc:
    """The Doc that the pipeline gets. Only raw text comes in passages of several sentences."""
    if given == "text":
        if len(passage.text) > nlp.max_length:
            raise InputError(
                f"{passage.name} has {len(passage.text):,} characters, and the pipeline takes "
                f"at most {nlp.max_length:,}. Split the document, or mark its sentences."
            )
        return nlp.make_doc(passage.text)
    [sentence] = passage.sentences
    span = sentence.span
    words = [token.text for token in span]
    spaces = [bool(token.whitespace_) for token in span[:-1]] + [False]
    if given == "tokens":
        return Doc(nlp.vocab, words, spaces)
    return Doc(
        nlp.vocab,
        words,
        spaces,
        lemmas=[token.lemma_ for token in span],
        pos=[token.pos_ for token in span],
        tags=[token.tag_ for token in span],
        morphs=[str(token.morph) for token in span],
        heads=[(t.head.i if span.start <= t.head.i < span.end else t.i) - span.start for t in span],
        deps=[token.dep_ for token in span],
    )


@dataclass(frozen=True)
class Prediction:
    """A pipeline's answer for one sentence.

    `entities` maps each to its probability, if it has one. It leaves out the `ignored` ones, which are not
    gold but touch a token of unknown annotation. `unreachable` are the gold entities with an edge inside a
    token. `heads` holds the offsets that the "start" and "end" heads chose, if there are such heads.
    `text` is the sentence's, and goes on into the next sentence if an entity does.
    """

    sentence: Sentence
    text: str
    entities: dict[Entity, float | None]
    ignored: int = 0
    unreachable: frozenset[Entity] = frozenset()
    heads: dict[str, set[int]] | None = None

    @property
    def counts(self) -> Counts:
        """How many of the sentence's entities are correct, predicted and gold."""
        return Counts.of(self.entities, self.sentence.entities)


@dataclass(frozen=True)
class Run:
    """A pipeline's answers for all the sentences, and what a report needs to know about the pipeline.

    `key` is the span group that was read, or None for `doc.ents`, and `groups` are all that it wrote.
    `thresholds` has the least score of an entity, for each component that predicts there and has one.
    """

    predictions: list[Prediction]
    key: str | None
    groups: set[str]
    labels: set[str]
    thresholds: dict[str, Thresholds]


class _Edges(NamedTuple):
    """The offsets at which a passage's tokens start and end."""

    starts: set[int]
    ends: set[int]

    def fit(self, entity: Entity, offset: int) -> bool:
        """Whether tokens can make up an entity of the sentence that starts at `offset`."""
        return all(a + offset in self.starts and b + offset in self.ends for a, b in entity.fragments)


def run_pipeline(
    nlp: Language,
    sentences: list[Sentence],
    given: str = "text",
    spans_key: str | None = None,
    *,
    labels: LabelMap = ALL_LABELS,
    key_required: bool = True,
) -> Run:
    """Predict the entities of each sentence. `given`, `spans_key` and `labels` are as for `evaluate`.

    Without `key_required`, a pipeline that does not write `spans_key` is read in its usual place.
    """
    ask_ahead(nlp, lambda: (passage.text for passage in passages(sentences)))
    usual = output_key(nlp)
    wanted = usual if spans_key is None else None if spans_key == ENTS else spans_key
    predictions: list[Prediction] = []
    groups: set[str] = set()
    for passage, doc, edges in _annotated(nlp, sentences, given):
        groups.update(doc.spans)
        key = wanted if key_required or wanted is None or wanted in doc.spans else usual
        predictions += _predictions(passage, doc, labels.entities(read_entities(doc, key)), edges)
    if wanted is not None and wanted not in groups:
        if key_required and spans_key is not None:
            found = ", ".join(map(repr, sorted(groups))) or "none"
            raise InputError(
                f"the pipeline writes no span group {wanted!r}. The groups it writes: {found}. "
                f"The key {ENTS!r} reads doc.ents."
            )
        wanted = usual
    predicted_labels = {entity.label for prediction in predictions for entity in prediction.entities}
    writers = _writers(nlp, wanted)
    declared = {
        labels.label(label) for name in writers for label in getattr(nlp.get_pipe(name), "labels", ())
    }
    known = predicted_labels.union(filter(None, declared))
    return Run(predictions, wanted, groups, known, _thresholds(nlp, writers))


def _annotated(nlp: Language, sentences: list[Sentence], given: str) -> Iterator[tuple[Passage, Doc, _Edges]]:
    """Each passage, the pipeline's Doc of it, and the token edges that were there at any time."""
    waiting: deque[tuple[Passage, _Edges]] = deque()

    def inputs() -> Iterator[Doc]:
        for passage in passages(sentences):
            doc = make_input(nlp, passage, given)
            waiting.append((passage, _token_edges(doc)))
            yield doc

    n_passages = len({sentence.passage for sentence in sentences})
    batch_size = min(nlp.batch_size, ceil(SENTENCES_IN_A_BATCH * n_passages / len(sentences)))
    for doc in nlp.pipe(inputs(), batch_size=batch_size, disable=disabled_components(nlp, given)):
        passage, before = waiting.popleft()
        if doc.text != passage.text:
            raise InputError(
                f"the pipeline changed the text of {passage.name}, so its offsets cannot be compared "
                "with the gold. If its tokenizer does that, give it the gold tokens with --given tokens."
            )
        # Components split and merge tokens, so an edge is in reach if it was there before or after them.
        after = _token_edges(doc)
        yield passage, doc, _Edges(before.starts | after.starts, before.ends | after.ends)


def _token_edges(doc: Doc) -> _Edges:
    return _Edges({token.idx for token in doc}, {token.idx + len(token) for token in doc})


def _predictions(
    passage: Passage, doc: Doc, found: dict[Entity, float | None], edges: _Edges
) -> Iterator[Prediction]:
    """Share out the answer for a passage. An entity belongs to the sentence in which it starts."""
    by_sentence: list[dict[Entity, float | None]] = [{} for _ in passage.sentences]
    for entity, score in found.items():
        index, offset = passage.locate(entity.start)
        probability = float(score) if score is not None and 0 <= score <= 1 else None
        by_sentence[index][entity.shifted(-offset)] = probability
    heads = _heads(passage, doc)
    for index, (sentence, offset) in enumerate(zip(passage.sentences, passage.offsets, strict=True)):
        gold = set(sentence.entities)
        entities = {
            entity: score
            for entity, score in by_sentence[index].items()
            if entity in gold or not sentence.is_unknown(entity.fragments)
        }
        length = max([len(sentence.text), *(entity.end for entity in entities)])
        yield Prediction(
            sentence=sentence,
            text=passage.text[offset : offset + length],
            entities=entities,
            ignored=len(by_sentence[index]) - len(entities),
            unreachable=frozenset(e for e in gold.difference(entities) if not edges.fit(e, offset)),
            heads=None if heads is None else heads[index],
        )


def _heads(passage: Passage, doc: Doc) -> list[dict[str, set[int]]] | None:
    """For each sentence, the offsets that the "start" and "end" heads chose."""
    heads: list[dict[str, set[int]]] = [{"start": set(), "end": set()} for _ in passage.sentences]
    for head, extension in ("start", "entity_starts"), ("end", "entity_ends"):
        probabilities = doc._.get(extension) if Doc.has_extension(extension) else None
        if probabilities is None or len(probabilities) != len(doc):
            return None
        gold = [{getattr(entity, head) for entity in sentence.entities} for sentence in passage.sentences]
        for token, probability in zip(doc, probabilities, strict=True):
            if probability >= HEAD_THRESHOLD:
                index, offset = passage.locate(token.idx)
                start = token.idx - offset
                end = start + len(token)
                edge = start if head == "start" else end
                if edge in gold[index] or not passage.sentences[index].is_unknown([(start, end)]):
                    heads[index][head].add(edge)
    return heads


def _writers(nlp: Language, key: str | None) -> list[str]:
    """The names of the components that write the span group `key`, or `doc.ents` if it is None."""
    names = []
    for name in nlp.pipe_names:
        config = nlp.get_pipe_config(name)
        if key is None:
            writes = "doc.ents" in nlp.get_pipe_meta(name).assigns or config.get("annotate_ents")
        else:
            writes = config.get("spans_key") == key
        if writes:
            names.append(name)
    return names


def _thresholds(nlp: Language, writers: list[str]) -> dict[str, Thresholds]:
    # A component's `cfg` has any change that was made after loading, which the pipeline's config lacks.
    found = {}
    for name in writers:
        pipe = nlp.get_pipe(name)
        if ours := getattr(getattr(pipe, "decoder", None), "thresholds", None):
            found[name] = ours
        elif isinstance(value := getattr(pipe, "cfg", {}).get("threshold"), int | float):
            found[name] = Thresholds(float(value), {})
    return found
