"""The cascade: a fast model reads everything, and escalates what it is uncertain of to a slow one."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Self

import srsly
from cymem.cymem import Pool
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import get_lang_class, load_config_from_str, load_model_from_path

from ..errors import InputError
from .candidates import LEAST_PROBABILITY, Candidates, find_candidates, likeliest, uncertainty
from .decoding.decoders import Decoder, DecodingPipe, Prediction
from .entities import Entity
from .exported.component import PACKAGE, PredictingPipe
from .gazetteer import NameRow, add_names
from .learned import CFG, Learned, reading
from .saving import save_pipeline
from .thresholds import ThresholdSetting, read_thresholds


class Dispute(NamedTuple):
    """Overlapping candidates: their characters, the tokens around them, and their uncertainty."""

    start: int
    end: int
    tokens: range
    uncertainty: float


def _rivals(candidates: Candidates) -> Iterator[list[Entity]]:
    group: list[Entity] = []
    end = 0
    for entity in sorted(candidates):
        if group and entity.start >= end:
            yield group
            group = []
        group.append(entity)
        end = max(end, entity.end)
    if group:
        yield group


def find_disputes(doc: Doc, candidates: Candidates, context: int) -> list[Dispute]:
    """The groups of overlapping candidates, in text order, each with `context` tokens on either side."""
    disputes = []
    for group in _rivals(candidates):
        start, end = group[0].start, max(entity.end for entity in group)
        span = doc.char_span(start, end, alignment_mode="expand")
        assert span is not None
        tokens = range(max(0, span.start - context), min(len(doc), span.end + context))
        disputes.append(
            Dispute(start, end, tokens, uncertainty((candidates[each] for each in group), len(tokens)))
        )
    return disputes


def choose_excerpts(doc: Doc, disputes: list[Dispute], threshold: float) -> list[Span]:
    """The tokens around each dispute whose uncertainty reaches the threshold. 0 gives the whole Doc."""
    if not threshold:
        return [doc[:]] if len(doc) else []
    excerpts: list[Span] = []
    for dispute in disputes:
        if dispute.uncertainty >= threshold:
            start = dispute.tokens.start
            if excerpts and start <= excerpts[-1].end:
                start = excerpts.pop().start
            excerpts.append(doc[start : dispute.tokens.stop])
    return excerpts


def _trusted(excerpt: Span, margin: int) -> tuple[int, int]:
    """The characters that are `margin` tokens or more from where the excerpt was cut out of its Doc."""
    start = excerpt.start + margin * (excerpt.start > 0)
    stop = excerpt.end - margin * (excerpt.end < len(excerpt.doc))
    inner = excerpt.doc[start:stop]
    return inner.start_char, inner.end_char


def join_opinions(
    first: Candidates, escalated: list[tuple[Span, Candidates]], *, margin: int, weight: float
) -> Candidates:
    """Where the second stage read a span with enough context, it gets `weight` of the say.

    escalated: each excerpt, in text order, with the second stage's candidates by offsets in the excerpt.
    """
    joined = dict(first)
    waiting = sorted(first, reverse=True)
    for excerpt, second in escalated:
        start, end = _trusted(excerpt, margin)
        while waiting and waiting[-1].start < end:
            entity = waiting.pop()
            if start <= entity.start and entity.end <= end:
                joined[entity] *= 1 - weight
        for local, probability in second.items():
            entity = local.shifted(excerpt.start_char)
            if start <= entity.start and entity.end <= end:
                joined[entity] = joined.get(entity, 0.0) + weight * probability
    return joined


FORMAT_VERSION = 1
FACTORY = f"{PACKAGE}_cascade"
SECOND = "second"
"""The folder of the second stage's pipeline, inside the component's."""
DEFAULT_CONFIG = {"doubt_threshold": 0.01, "context": 6, "weight": 0.5}


class Cascade(PredictingPipe):
    """The component that `cascade` puts in the place of the fast pipeline's own.

    `first`, the fast stage, is a disabled component of the same pipeline. It also writes the entities, and
    shares `cfg` with this one. `n_tokens` and `n_escalated` count the tokens read so far, and those sent on.
    """

    def __init__(self, name: str, first: DecodingPipe, **settings: Any) -> None:
        self.name = name
        self.first = first
        self._second: Language | None = None
        self.nested = first.nested
        self.cfg = first.cfg
        self.cfg.update(settings)
        self.n_tokens = 0
        self.n_escalated = 0

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels, which both stages share."""
        return self.first.labels

    @property
    def decoder(self) -> Decoder:
        """The first stage's, which applies the thresholds and writes the entities."""
        return self.first.decoder

    @property
    def share(self) -> float:
        """The share of the tokens so far that were escalated to the second stage."""
        return self.n_escalated / max(self.n_tokens, 1)

    @property
    def second(self) -> Language:
        """The slow pipeline."""
        if self._second is None:
            raise InputError(f"{self.name} has no second stage: make a cascade with `ner-grammar cascade`")
        return self._second

    @second.setter
    def second(self, nlp: Language) -> None:
        self._second = nlp

    def add_names(self, names: Iterable[NameRow]) -> None:
        """Add (name, label) or (name, label, id) rows to the gazetteers of both stages."""
        names = list(names)
        self.first.add_names(names)
        add_names(self.second, names)

    def memory_zone(self, mem: Pool | None = None) -> AbstractContextManager[Pool]:
        """`nlp.memory_zone` calls this, so that the second stage's own vocabulary forgets new words too."""
        return self.second.memory_zone(mem)

    def _candidates(self, docs: list[Doc], floor: float) -> list[Prediction]:
        context = self.cfg["context"]
        predictions = self.decoder.predict_candidates(docs, LEAST_PROBABILITY)
        excerpts = [
            choose_excerpts(
                doc, find_disputes(doc, prediction.entities, context), self.cfg["doubt_threshold"]
            )
            for doc, prediction in zip(docs, predictions, strict=True)
        ]
        texts = [excerpt.text for of_doc in excerpts for excerpt in of_doc]
        opinions = (found for _, found in find_candidates(self.second, texts, earlier=False))
        for doc, prediction, of_doc in zip(docs, predictions, excerpts, strict=True):
            self.n_tokens += len(doc)
            self.n_escalated += sum(map(len, of_doc))
            escalated = [(excerpt, next(opinions)) for excerpt in of_doc]
            joined = join_opinions(
                prediction.entities, escalated, margin=context // 2, weight=self.cfg["weight"]
            )
            joined = self._clear_of_earlier(doc, joined) if escalated else joined
            prediction.entities = {entity: p for entity, p in joined.items() if p >= floor}
        return predictions

    def _clear_of_earlier(self, doc: Doc, candidates: Candidates) -> Candidates:
        """The second stage reads plain text, so it does not know what earlier components have taken."""
        if self.nested:
            return candidates
        spans = self.decoder.taken_spans(doc)
        taken = {i for span in spans for i in range(span.start_char, span.end_char)}
        return {each: p for each, p in candidates.items() if taken.isdisjoint(range(each.start, each.end))}

    def likely_entities(self, docs: list[Doc], floor: float) -> list[Candidates]:
        """Each Doc's possible entities, rivals included, whose uncalibrated probability reaches the floor."""
        return [prediction.entities for prediction in self._candidates(docs, floor)]

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        """Find the entities without touching the Docs."""
        predictions = self._candidates(list(docs), LEAST_PROBABILITY)
        for prediction in predictions:
            prediction.entities = likeliest(prediction.entities, flat=not self.nested)
        return predictions

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        """Write what `predict` found to the Docs."""
        self.first.set_annotations(docs, scores)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """Score the examples as the first stage does."""
        return self.first.score(examples, **kwargs)

    def _cfg_bytes(self) -> bytes:
        return Learned(list(self.labels)).to_files(FORMAT_VERSION)[CFG]

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """Save the second stage. The pipeline saves the first, as it does any component."""
        Path(path).mkdir(parents=True, exist_ok=True)
        Path(path, CFG).write_bytes(self._cfg_bytes())
        save_pipeline(self.second, Path(path, SECOND))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_disk` saved."""
        Learned.from_files(lambda name: Path(path, name).read_bytes(), FORMAT_VERSION, str(path))
        with reading(f"{path}/{SECOND}"):
            self.second = load_model_from_path(Path(path, SECOND))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialise the second stage and its config."""
        config = self.second.config.to_str(interpolate=False)
        return srsly.msgpack_dumps({CFG: self._cfg_bytes(), "config": config, SECOND: self.second.to_bytes()})

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_bytes` gave."""
        with reading(self.name):
            parts = srsly.msgpack_loads(bytes_data)
            Learned.from_files(parts.__getitem__, FORMAT_VERSION, self.name)
            config = load_config_from_str(parts["config"])
            self.second = get_lang_class(config["nlp"]["lang"]).from_config(config).from_bytes(parts[SECOND])
        return self


@Language.factory(
    FACTORY,
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc.spans"],
    default_config=DEFAULT_CONFIG,
)
def make_cascade(
    nlp: Language,
    name: str,
    first: str,
    spans_key: str,
    threshold: ThresholdSetting,
    doubt_threshold: float,
    context: int,
    weight: float,
) -> Cascade:
    """A component in which a fast one escalates its uncertain spans to a slow pipeline.

    first: the name of the fast component, which is disabled.
    spans_key, threshold: as for that component, whose own they replace.
    doubt_threshold: the least uncertainty for which a span is escalated. 0 escalates everything.
    context: the tokens on either side of an uncertain span that go with it.
    weight: the slow pipeline's share in the probability of an escalated span.
    """
    read_thresholds(threshold)
    if doubt_threshold < 0 or context < 0 or not 0 <= weight <= 1:
        raise InputError(
            f"doubt_threshold ({doubt_threshold}) and context ({context}) must be 0 or more, "
            f"and weight ({weight}) from 0 to 1"
        )
    stage = nlp.get_pipe(first) if first in nlp.component_names else None
    if not isinstance(stage, DecodingPipe):
        raise InputError(f"{name} needs its first stage, {first!r}, before it: disabled, but not excluded")
    return Cascade(
        name,
        stage,
        spans_key=spans_key,
        threshold=threshold,
        doubt_threshold=doubt_threshold,
        context=context,
        weight=weight,
    )
