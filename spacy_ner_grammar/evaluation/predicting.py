"""Running a pipeline over gold sentences, and keeping only what is scored."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from ..runtime.entities import Entity, output_key, read_entities
from .given import disabled_components, make_input
from .gold import Sentence

ENTS = "ents"
HEAD_THRESHOLD = 0.5
BATCH_SIZE = 64


@dataclass(frozen=True)
class Prediction:
    """A pipeline's answer for one sentence.

    `entities` maps each to its probability, if it has one. It leaves out the `ignored` ones, which are not
    gold but touch a token of unknown annotation. `unreachable` are the gold entities with an edge inside a
    token. `heads` holds the offsets that the "start" and "end" heads chose, if there are such heads.
    """

    sentence: Sentence
    entities: dict[Entity, float | None]
    ignored: int
    unreachable: frozenset[Entity]
    heads: dict[str, set[int]] | None


@dataclass(frozen=True)
class Run:
    """`key` is the group that was read, or None for `doc.ents`; `groups` are all that the pipeline wrote."""

    predictions: list[Prediction]
    key: str | None
    groups: set[str]
    labels: set[str]


def run_pipeline(
    nlp: Language, sentences: list[Sentence], given: str, spans_key: str | None, *, key_required: bool = True
) -> Run:
    """Without `key_required`, a pipeline that does not write `spans_key` is read in its usual place."""
    usual = output_key(nlp)
    wanted = usual if spans_key is None else None if spans_key == ENTS else spans_key
    edges: deque[tuple[set[int], set[int]]] = deque()

    def inputs() -> Iterator[Doc]:
        for sentence in sentences:
            doc = make_input(nlp, sentence, given)
            edges.append(_token_edges(doc))
            yield doc

    docs = nlp.pipe(
        inputs(), batch_size=min(nlp.batch_size, BATCH_SIZE), disable=disabled_components(nlp, given)
    )
    predictions = []
    groups: set[str] = set()
    for sentence, doc in zip(sentences, docs, strict=True):
        groups.update(doc.spans)
        key = wanted if key_required or wanted is None or wanted in doc.spans else usual
        predictions.append(_prediction(sentence, doc, key, edges.popleft()))
    if wanted is not None and wanted not in groups:
        if key_required and spans_key is not None:
            found = ", ".join(map(repr, sorted(groups))) or "none"
            raise InputError(
                f"the pipeline writes no span group {wanted!r}. The groups it writes: {found}. "
                f"The key {ENTS!r} reads doc.ents."
            )
        wanted = usual
    predicted_labels = {entity.label for prediction in predictions for entity in prediction.entities}
    return Run(predictions, wanted, groups, _declared_labels(nlp, wanted) | predicted_labels)


def _token_edges(doc: Doc) -> tuple[set[int], set[int]]:
    return {token.idx for token in doc}, {token.idx + len(token) for token in doc}


def _prediction(
    sentence: Sentence, doc: Doc, key: str | None, input_edges: tuple[set[int], set[int]]
) -> Prediction:
    if doc.text != sentence.text:
        raise InputError(
            f"the pipeline changed the text of sentence {sentence.number}, so its offsets cannot be compared "
            "with the gold. If its tokenizer does that, give it the gold tokens with --given tokens."
        )
    gold = set(sentence.entities)
    found = read_entities(doc, key)
    entities = {
        entity: float(score) if score is not None and 0 <= score <= 1 else None
        for entity, score in found.items()
        if entity in gold or not sentence.is_unknown(entity.fragments)
    }
    # Components split and merge tokens, so an edge is in reach if it was there before or after them.
    starts, ends = (before | after for before, after in zip(input_edges, _token_edges(doc), strict=True))
    unreachable = frozenset(
        entity
        for entity in gold
        if entity not in entities and not all(a in starts and b in ends for a, b in entity.fragments)
    )
    return Prediction(sentence, entities, len(found) - len(entities), unreachable, _heads(sentence, doc))


def _heads(sentence: Sentence, doc: Doc) -> dict[str, set[int]] | None:
    heads = {}
    for head, name, side in (("start", "entity_starts", 0), ("end", "entity_ends", 1)):
        probabilities = doc._.get(name) if Doc.has_extension(name) else None
        if probabilities is None or len(probabilities) != len(doc):
            return None
        gold = {(entity.start, entity.end)[side] for entity in sentence.entities}
        tokens = [(token.idx, token.idx + len(token)) for token in doc]
        heads[head] = {
            token[side]
            for token, probability in zip(tokens, probabilities, strict=True)
            if probability >= HEAD_THRESHOLD and (token[side] in gold or not sentence.is_unknown([token]))
        }
    return heads


def _declared_labels(nlp: Language, key: str | None) -> set[str]:
    labels: set[str] = set()
    for name, component in nlp.pipeline:
        config = nlp.get_pipe_config(name)
        if key is None:
            writes = "doc.ents" in nlp.get_pipe_meta(name).assigns or config.get("annotate_ents")
        else:
            writes = config.get("spans_key") == key
        if writes:
            labels.update(getattr(component, "labels", ()))
    return labels
