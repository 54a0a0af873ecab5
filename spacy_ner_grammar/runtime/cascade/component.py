"""The spaCy component that `cascade` puts in the place of the fast pipeline's recogniser."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import get_lang_class, load_config_from_str, load_model_from_path

from ...errors import InputError
from ..candidates import LEAST_PROBABILITY, Candidates, candidate_pipe, likeliest
from ..exported.component import PACKAGE
from ..learned import CFG, Learned, reading
from ..predicting_pipe import PredictingPipe
from ..recognisers.base import Prediction, Recogniser, check_threshold
from ..spans import taken_spans
from .excerpts import choose_excerpts, find_disputes, join_opinions

FORMAT_VERSION = 1
FACTORY = f"{PACKAGE}_cascade"
SECOND = "second"
"""The folder of the second stage's pipeline, inside the component's."""
DEFAULT_CONFIG = {"doubt_threshold": 0.01, "context": 6, "weight": 0.5}


def candidates_of(nlp: Language, texts: list[str], floor: float) -> list[Candidates]:
    """What the pipeline's last recogniser finds possible in each text."""
    name = candidate_pipe(nlp)
    assert name is not None
    docs = list(nlp.pipe(texts, disable=nlp.pipe_names[nlp.pipe_names.index(name) :]))
    return nlp.get_pipe(name).likely_entities(docs, floor)  # type: ignore[attr-defined]


class Cascade(PredictingPipe):
    """`first` is a disabled component of the same pipeline, which also writes the entities. They share `cfg`.

    `n_tokens` and `n_reread` count what this object has read, and what of that it sent on.
    """

    def __init__(self, name: str, first: Recogniser, **settings: Any) -> None:
        self.name = name
        self.first = first
        self._second: Language | None = None
        self.nested = first.nested
        self.cfg = first.cfg
        self.cfg.update(settings)
        self.n_tokens = 0
        self.n_reread = 0

    @property
    def labels(self) -> tuple[str, ...]:
        return self.first.labels

    @property
    def share(self) -> float:
        """The share of the tokens so far that the second stage reread."""
        return self.n_reread / max(self.n_tokens, 1)

    @property
    def second(self) -> Language:
        """The slow pipeline."""
        if self._second is None:
            raise InputError(f"{self.name} has no second stage: make a cascade with `ner-grammar cascade`")
        return self._second

    @second.setter
    def second(self, nlp: Language) -> None:
        self._second = nlp

    def _candidates(self, docs: list[Doc], floor: float) -> list[Prediction]:
        context = self.cfg["context"]
        predictions = self.first.predict_candidates(docs, LEAST_PROBABILITY)
        excerpts = [
            choose_excerpts(
                doc, find_disputes(doc, prediction.entities, context), self.cfg["doubt_threshold"]
            )
            for doc, prediction in zip(docs, predictions, strict=True)
        ]
        texts = [excerpt.text for of_doc in excerpts for excerpt in of_doc]
        opinions = iter(candidates_of(self.second, texts, LEAST_PROBABILITY))
        for doc, prediction, of_doc in zip(docs, predictions, excerpts, strict=True):
            self.n_tokens += len(doc)
            self.n_reread += sum(map(len, of_doc))
            reread = [(excerpt, next(opinions)) for excerpt in of_doc]
            joined = join_opinions(
                prediction.entities, reread, margin=context // 2, weight=self.cfg["weight"]
            )
            joined = self._clear_of_earlier(doc, joined) if reread else joined
            prediction.entities = {entity: p for entity, p in joined.items() if p >= floor}
        return predictions

    def _clear_of_earlier(self, doc: Doc, candidates: Candidates) -> Candidates:
        """The second stage reads plain text, so it does not know what earlier components have taken."""
        if self.nested:
            return candidates
        spans = taken_spans(doc, overwrite=self.cfg["overwrite"])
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
        self.first.set_annotations(docs, scores)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return self.first.score(examples, **kwargs)  # type: ignore[attr-defined]

    def _cfg_bytes(self) -> bytes:
        return Learned(list(self.labels)).to_files(FORMAT_VERSION)[CFG]

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        Path(path, CFG).write_bytes(self._cfg_bytes())
        self.second.to_disk(Path(path, SECOND))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        Learned.from_files(lambda name: Path(path, name).read_bytes(), FORMAT_VERSION, str(path))
        with reading(f"{path}/{SECOND}"):
            self.second = load_model_from_path(Path(path, SECOND))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        config = self.second.config.to_str(interpolate=False)
        return srsly.msgpack_dumps({CFG: self._cfg_bytes(), "config": config, SECOND: self.second.to_bytes()})

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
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
    threshold: float,
    doubt_threshold: float,
    context: int,
    weight: float,
) -> Cascade:
    """A component in which a slow pipeline rereads what a fast component doubts.

    first: the name of the fast component, which is disabled.
    spans_key, threshold: as for that component, whose own they replace.
    doubt_threshold: the least doubt for which a span is reread. 0 rereads everything.
    context: the tokens on either side of a doubtful span that are reread with it.
    weight: the slow pipeline's share in the probability of a span that it reread.
    """
    check_threshold(threshold)
    if doubt_threshold < 0 or context < 0 or not 0 <= weight <= 1:
        raise InputError(
            f"doubt_threshold ({doubt_threshold}) and context ({context}) must be 0 or more, "
            f"and weight ({weight}) from 0 to 1"
        )
    stage = nlp.get_pipe(first) if first in nlp.component_names else None
    if not isinstance(stage, Recogniser):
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
