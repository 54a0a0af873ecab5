"""Likely annotation errors: where a held-out model, or the rest of the corpus, disagrees with the gold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from spacy.matcher import PhraseMatcher
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..formats.source import Origin
from ..runtime.entities import Entity
from .gold import Sentence, entity_text
from .mistakes import Mistake, find_mistakes
from .predicting import Prediction
from .report.text import counted

KIND_MEANINGS = {
    "unmarked": "looks like an entity, and is not marked",
    "wrong_label": "the same words, another label",
    "wrong_boundary": "starts or ends elsewhere",
    "not_an_entity": "is marked, and looks like none",
}
# What a model's mistake means if the model is right and the annotation is not.
_KINDS = {"spurious": "unmarked", "missed": "not_an_entity"}
# What stands in for the model's score where it did not make the suggestion, or gave it no score.
_PRIOR = 0.25
_SUREST = 0.999
# Names alone make a suspect if another treatment is at least this many times as frequent elsewhere.
_MAJORITY = 2
# Longer entities seldom recur, and matching them would take time that grows with the square of a text.
_MAX_NAME_TOKENS = 12


class Suspect(NamedTuple):
    """A likely annotation error. docs/outputs.md describes the fields."""

    score: float
    kind: str
    file: str | None
    line: int | None
    id: str | None
    sentence: int
    text: str
    annotated: Entity | None
    suggested: Entity | None
    model_score: float | None
    support: int
    against: int
    reason: str

    @property
    def place(self) -> str:
        """Where to find it, as `file:line` if the file has lines."""
        place = f"{self.file}:{self.line}" if self.line else f"sentence {self.sentence:,}"
        return place if self.id is None else f"{place} (id {self.id})"

    def to_json(self) -> dict[str, object]:
        """Its line of the JSONL file."""
        entities = {"annotated": self.annotated, "suggested": self.suggested}
        return self._asdict() | {key: _entity_json(self.text, entity) for key, entity in entities.items()}

    @property
    def change(self) -> str:
        """The suggestion in a few words, as in `'Oslo' ORG -> 'Oslo' LOC`."""
        return f"{_quoted(self.text, self.annotated)} -> {_quoted(self.text, self.suggested)}"

    def __str__(self) -> str:
        return f"{self.score:.3f}  {self.place}: {self.change}"


def _entity_json(text: str, entity: Entity | None) -> dict[str, object] | None:
    if entity is None:
        return None
    fields: dict[str, object] = {
        "start": entity.start,
        "end": entity.end,
        "label": entity.label,
        "text": entity_text(text, entity),
    }
    return fields | {"fragments": entity.fragments} if len(entity.fragments) > 1 else fields


def _quoted(text: str, entity: Entity | None) -> str:
    return "no entity" if entity is None else f"{entity_text(text, entity)!r} {entity.label}"


def find_suspects(
    sentences: list[Sentence], predictions: list[Prediction] | None, origins: Mapping[Doc, Origin]
) -> list[Suspect]:
    """Rank the likely errors, the likeliest first. No prediction may come from a model that saw its sentence.

    With no predictions, only the names are compared. `origins` say where in the files each Doc lies.
    """
    if predictions is None:
        predictions = [Prediction(each, each.text, dict.fromkeys(each.entities)) for each in sentences]
    usage = _Usage(predictions)
    suspects = []
    for prediction in predictions:
        # Where the gold cuts one of the model's tokens, the tokenizer is at fault.
        changes = [each for each in find_mistakes(prediction) if each.gold not in prediction.unreachable]
        changes += _name_changes(prediction, usage)
        origin = origins.get(prediction.sentence.span.doc)
        suspects += _one_for_each_place([_weigh(change, usage, origin) for change in changes])
    return sorted(suspects, key=lambda suspect: -suspect.score)


class _Occurrence(NamedTuple):
    """A name in a sentence, with its gold label, or None if no gold entity touches it."""

    start: int
    end: int
    label: str | None


class _Usage:
    """The occurrences of every name that the gold or the model marks somewhere.

    Those inside a longer entity or on tokens of unknown annotation say nothing, and are left out.
    """

    def __init__(self, predictions: list[Prediction]) -> None:
        vocab = Vocab()
        matcher = PhraseMatcher(vocab)
        names = {words for prediction in predictions for words in _marked_words(prediction)}
        matcher.add("name", [Doc(vocab, list(words)) for words in names])
        self.occurrences: dict[int, list[_Occurrence]] = {}
        self._counts: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        for prediction in predictions:
            sentence = prediction.sentence
            matches = matcher(Doc(vocab, [token.text for token in sentence.span]))
            found = list(_occurrences(sentence, [(first, stop) for _, first, stop in matches]))
            self.occurrences[sentence.number] = found
            for start, end, label in found:
                self._counts[sentence.text[start:end]][label] += 1

    def elsewhere(self, name: str, here: str | None) -> Counter[str | None]:
        """How often the name has each label, or None, apart from one occurrence with the label `here`."""
        return self._counts[name] - Counter([here])

    def count(self, name: str, label: str | None) -> int:
        """How often the name has this label."""
        return self._counts[name][label]


def _marked_words(prediction: Prediction) -> Iterator[tuple[str, ...]]:
    sentence = prediction.sentence
    for entity in [*sentence.entities, *prediction.entities]:
        tokens = sentence.tokens_under(entity.start, entity.end)
        if len(entity.fragments) == 1 and 0 < len(tokens) <= _MAX_NAME_TOKENS:
            yield tuple(sentence.span[i].text for i in tokens)


def _occurrences(sentence: Sentence, matches: list[tuple[int, int]]) -> Iterator[_Occurrence]:
    """`matches` are ranges of tokens."""
    labels: defaultdict[tuple[tuple[int, int], ...], list[str]] = defaultdict(list)
    not_plain = set(sentence.unknown)
    for entity in sentence.entities:
        labels[entity.fragments].append(entity.label)
        not_plain.update(sentence.tokens_under(entity.start, entity.end))
    for first, stop in sorted(matches):
        start, end = sentence.starts[first], sentence.ends[stop - 1]
        for label in labels.get(((start, end),), ()):
            yield _Occurrence(start, end, label)
        if not_plain.isdisjoint(range(first, stop)):
            yield _Occurrence(start, end, None)


def _name_changes(prediction: Prediction, usage: _Usage) -> Iterator[Mistake]:
    """A change to the usual treatment, for each name that is treated otherwise here."""
    sentence = prediction.sentence
    gold = set(sentence.entities)
    for start, end, label in usage.occurrences[sentence.number]:
        elsewhere = usage.elsewhere(sentence.text[start:end], label)
        usual, count = elsewhere.most_common(1)[0] if elsewhere else (label, 0)
        if usual != label and count >= _MAJORITY * elsewhere[label]:
            annotated = None if label is None else Entity(((start, end),), label)
            suggested = None if usual is None else Entity(((start, end),), usual)
            kind = "spurious" if annotated is None else "missed" if suggested is None else "wrong_label"
            # Nested data may give the same words both labels.
            if suggested not in gold:
                yield Mistake(kind, annotated, suggested, prediction)


def _weigh(change: Mistake, usage: _Usage, origin: Origin | None) -> Suspect:
    """The score is the model's odds for the change, times the odds that the name's other occurrences give."""
    prediction, annotated, suggested = change.prediction, change.gold, change.predicted
    sentence = prediction.sentence
    _, old_label, new_label = change.cell
    old_name = entity_text(prediction.text, change.entity)
    new_name = entity_text(prediction.text, suggested or change.entity)
    support, against = usage.count(new_name, new_label), usage.elsewhere(old_name, old_label)[old_label]
    model_score = prediction.entities.get(suggested) if suggested else None
    if model_score is not None:
        belief = min(model_score, _SUREST)
    else:
        agreement = prediction.entities.get(annotated) if annotated else None
        belief = _PRIOR * (1 - (agreement or 0))
    odds = belief / (1 - belief) * (1 + support) / (1 + against)

    reasons = []
    if suggested in prediction.entities:
        with_score = "" if model_score is None else f", with a score of {model_score:.2f}"
        reasons.append(f"A model that never saw this sentence suggests it{with_score}.")
    elif annotated and annotated not in prediction.entities:
        reasons.append("A model that never saw this sentence does not find the annotated entity.")
    if support or against:
        subject = "" if old_name == new_name else f"{old_name!r} is "
        reasons.append(
            f"Elsewhere, {new_name!r} is {new_label or 'unmarked'} {counted(support, 'time')}, "
            f"and {subject}{old_label or 'unmarked'} {counted(against, 'time')}."
        )
    return Suspect(
        score=odds / (1 + odds),
        kind=_KINDS.get(change.kind, change.kind),
        file=None if origin is None else str(origin.path),
        line=None if origin is None else origin.line_at(sentence.span.start_char + change.entity.start),
        id=None if origin is None else origin.id,
        sentence=sentence.number,
        text=sentence.text,
        annotated=annotated,
        suggested=suggested,
        model_score=model_score,
        support=support,
        against=against,
        reason=" ".join(reasons),
    )


def _one_for_each_place(suspects: list[Suspect]) -> list[Suspect]:
    """Of one sentence's suspects, the likeliest for each annotated entity and each stretch of plain words."""
    kept = []
    entities: set[Entity] = set()
    characters: set[int] = set()
    for suspect in sorted(suspects, key=lambda suspect: -suspect.score):
        annotated, suggested = suspect.annotated, suspect.suggested
        stretch = range(suggested.start, suggested.end) if suggested else range(0)
        if annotated in entities or (annotated is None and not characters.isdisjoint(stretch)):
            continue
        kept.append(suspect)
        characters.update(stretch)
        if annotated is not None:
            entities.add(annotated)
    return kept
