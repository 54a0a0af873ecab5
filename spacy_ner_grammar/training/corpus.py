"""The gold corpus as a spaCy reader. It runs the frozen upstream components only once."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import srsly
from spacy.attrs import DEP, HEAD, LEMMA, MORPH, POS, TAG
from spacy.language import Language
from spacy.pipeline import Tok2Vec
from spacy.tokens import Doc, DocBin, Span, SpanGroup
from spacy.training import Example
from spacy.training.corpus import walk_corpus
from spacy.util import logger, minibatch, registry
from thinc.api import set_dropout_rate

from ..errors import InputError, check_choice
from ..formats.splitting import MARKED_LABELS, copy_metadata, split_document
from ..pipeline.targets import SOFT_KEY
from .augmentation import swap_examples

READER = "spacy_ner_grammar.Corpus.v1"
Augmenter = Callable[[Language, Example], Iterable[Example]]

_GRAMMAR = [LEMMA, POS, TAG, MORPH, HEAD, DEP]
_BATCH_DOCS = 128
# spaCy builds a new reader for initialising and for training, so the examples are kept with the pipeline.
_EXAMPLES: WeakKeyDictionary[Language, dict["Corpus", list[Example]]] = WeakKeyDictionary()


def has_grammar(doc: Doc) -> bool:
    """Whether the Doc has lemmas, parts of speech and a parse."""
    return all(doc.has_annotation(name) for name in ("LEMMA", "POS", "DEP"))


def _has_entities(doc: Doc) -> bool:
    return bool(doc.ents) or any(len(group) for group in doc.spans.values())


def _input_doc(nlp: Language, reference: Doc, given: str) -> Doc:
    if given == "text":
        return nlp.make_doc(reference.text)
    words = [token.text for token in reference]
    doc = Doc(nlp.vocab, words, [bool(token.whitespace_) for token in reference])
    if given == "grammar":
        doc.from_array(_GRAMMAR, reference.to_array(_GRAMMAR))  # type: ignore[arg-type]
    return doc


def _load_docs(path: Path, nlp: Language) -> Iterator[Doc]:
    files = walk_corpus(path, ".spacy")
    if not files:
        raise InputError("not a .spacy file or a folder of them: see `ner-grammar convert`", path)
    for file in files:
        for doc in DocBin().from_disk(file).get_docs(nlp.vocab):
            if MARKED_LABELS in doc.user_data:
                doc.user_data[MARKED_LABELS] = list(doc.user_data[MARKED_LABELS])  # DocBin gives a tuple.
            if len(doc):
                yield doc


def _augment(nlp: Language, references: list[Doc], augmenter: Augmenter, seed: int) -> list[Doc]:
    """The references of the examples that the augmenter makes."""
    augmented = []
    # spaCy's augmenters draw from Python's shared generator.
    state = random.getstate()
    random.seed(seed)
    try:
        for reference in references:
            for example in augmenter(nlp, Example(nlp.make_doc(reference.text), reference)):
                copy_metadata(reference, example.reference)
                augmented.append(example.reference)
    finally:
        random.setstate(state)
    return augmented


def _encode_with_dropout(pipe: Tok2Vec, docs: Iterable[Doc], rate: float) -> Iterator[Doc]:
    """The Docs, with the noisy vectors that the encoder gives in training, for its listeners to read."""
    model = pipe.model.copy()
    set_dropout_rate(model, rate)
    for batch in minibatch(docs, _BATCH_DOCS):
        pipe.set_annotations(batch, model(batch, is_train=True)[0])
        yield from batch


def _setting(nlp: Language, name: str) -> int:
    return nlp.config.interpolate()["training"][name] or 0


@dataclass(frozen=True)
class Corpus:
    """The gold examples of a .spacy file. `create_reader` describes the fields."""

    path: Path | None
    given: str
    upstream: tuple[str, ...]
    upstream_dropout: float
    passage_tokens: int
    empty_share: float
    swap_share: float
    augmenter: Augmenter | None = field(compare=False)
    # Each reader gets a new augmenter from the config, so readers are compared by what theirs pickle to.
    augmenter_state: bytes = field(repr=False)
    _epochs: Iterator[int] = field(default_factory=count, compare=False)

    def __call__(self, nlp: Language) -> Iterator[Example]:
        """Every example. With `max_epochs = -1`, spaCy calls once an epoch, and gets that epoch's draw."""
        if _setting(nlp, "max_epochs") == -1:
            return iter(self.epoch(nlp, next(self._epochs)))
        return iter(self.examples(nlp))

    def examples(self, nlp: Language) -> list[Example]:
        """Every example, in the file's order, annotated by the upstream components."""
        if self.path is None:
            raise InputError("no corpus was given: set --paths.train and --paths.dev")
        kept = _EXAMPLES.setdefault(nlp, {})
        if self not in kept:
            examples = self.make_examples(nlp, _load_docs(self.path, nlp), _setting(nlp, "seed"))
            kept[self] = self.run_upstream(nlp, examples)
        return kept[self]

    def epoch(self, nlp: Language, number: int) -> list[Example]:
        """The shuffled examples of one epoch. They depend only on the seed and on `number`."""
        examples, seed = self.examples(nlp), _setting(nlp, "seed")
        drawn = self.draw(examples, seed, number)
        if not self.swap_share:
            return drawn
        swapped = swap_examples(nlp, drawn, self.swap_share, random.Random(f"names {seed} {number}"))
        annotated = iter(self.run_upstream(nlp, [new for new in swapped if new is not None]))
        return [old if new is None else next(annotated) for old, new in zip(drawn, swapped, strict=True)]

    @property
    def varies(self) -> bool:
        """Whether one epoch's examples differ from another's."""
        return self.empty_share < 1 or self.swap_share > 0

    def draw(self, examples: list[Example], seed: int, epoch: int) -> list[Example]:
        """Every example that has an entity and `empty_share` of the others, shuffled."""
        rng = random.Random(f"{seed} {epoch}")
        drawn = list(examples)
        if self.empty_share < 1:
            empty = [example for example in examples if not _has_entities(example.reference)]
            drawn = [example for example in examples if _has_entities(example.reference)]
            drawn += rng.sample(empty, round(self.empty_share * len(empty)))
        rng.shuffle(drawn)
        return drawn

    def make_examples(self, nlp: Language, docs: Iterable[Doc], seed: int) -> list[Example]:
        """The examples that these gold Docs give, before the upstream components run."""
        if self.given == "grammar":
            docs = self._parsed_sentences(docs)
        references = sentences_and_passages(docs, self.passage_tokens, seed)
        if self.augmenter is not None:
            references = _augment(nlp, references, self.augmenter, seed)
        if self.given == "grammar":
            # An augmenter may make up text, such as a list of names, that has none.
            references = list(filter(has_grammar, references))
        given = "tokens" if self.given == "mixed" else self.given
        examples = [Example(_input_doc(nlp, doc, given), doc) for doc in references]
        if self.given == "mixed":
            examples += [Example(_input_doc(nlp, doc, "text"), doc) for doc in references[::6]]
        return examples

    def _parsed_sentences(self, docs: Iterable[Doc]) -> list[Doc]:
        sentences = [sentence for doc in docs for sentence in split_document(doc)]
        parsed = list(filter(has_grammar, sentences))
        if len(parsed) < len(sentences):
            logger.warning(
                f"{self.path}: skipped {len(sentences) - len(parsed)} sentences with no gold grammar"
            )
        return parsed

    def run_upstream(self, nlp: Language, examples: list[Example]) -> list[Example]:
        """The examples, with their predicted Docs annotated by the upstream components."""
        docs: Iterable[Doc] = (example.predicted for example in examples)
        for name in self.upstream:
            pipe = nlp.get_pipe(name)
            if isinstance(pipe, Tok2Vec) and self.upstream_dropout:
                docs = _encode_with_dropout(pipe, docs, self.upstream_dropout)
            else:
                docs = pipe.pipe(docs, batch_size=_BATCH_DOCS) if hasattr(pipe, "pipe") else map(pipe, docs)
        annotated = []
        for doc, example in zip(docs, examples, strict=True):
            # Encoder output is most of a Doc's size, and spaCy copies the Doc at every step.
            doc.tensor = np.zeros((0,), dtype="float32")
            doc.user_data = {}
            annotated.append(Example(doc, example.reference))
        return annotated


@registry.readers(READER)
def create_reader(
    path: Path | None,
    given: str = "text",
    upstream: Sequence[str] = (),
    passage_tokens: int = 0,
    empty_share: float = 1.0,
    augmenter: Augmenter | None = None,
    upstream_dropout: float = 0.0,
    swap_share: float = 0.0,
) -> Corpus:
    """Read gold Docs as examples: one a sentence, unless `passage_tokens` is set.

    given: what the pipeline gets of the gold: its `text`, its `tokens`, its tokens with their `grammar`, or
        `mixed`, which is tokens, and every sixth example once more as text.
    upstream: the frozen components to run on each example, once.
    passage_tokens: above 0, half of the text is joined into passages of up to this many tokens.
    empty_share: the share of the examples with no entity that each epoch draws.
    augmenter: one of spaCy's. It runs once, before the upstream components.
    upstream_dropout: the dropout of an upstream `tok2vec`. A parser that was trained on this text then errs
        on it as it will on new text.
    swap_share: the share of each epoch's examples whose names are swapped for others of their label.
    """
    check_choice("given", given, ("text", "tokens", "grammar", "mixed"))
    if passage_tokens < 0:
        raise InputError(f"passage_tokens is {passage_tokens}, but must be 0 or more")
    for name, share in ("empty_share", empty_share), ("swap_share", swap_share):
        if not 0 <= share <= 1:
            raise InputError(f"{name} is {share}, but must be from 0 to 1")
    if swap_share and given == "grammar":
        raise InputError("swap_share makes new text, which has no gold grammar")
    if not 0 <= upstream_dropout < 1:
        raise InputError(f"upstream_dropout is {upstream_dropout}, but must be at least 0 and under 1")
    return Corpus(
        path=None if path is None else Path(path),
        given=given,
        upstream=tuple(upstream),
        upstream_dropout=upstream_dropout,
        passage_tokens=passage_tokens,
        empty_share=empty_share,
        swap_share=swap_share,
        augmenter=augmenter,
        augmenter_state=srsly.pickle_dumps(augmenter),
    )


_UNSPACED = ("zh", "ja")


def _documents(docs: Iterable[Doc]) -> Iterator[list[Doc]]:
    """The sentences of each document. In a file with a Doc for each sentence, neighbours count as one."""

    def origin(numbered: tuple[int, list[Doc]]) -> object:
        number, sentences = numbered
        if len(sentences) > 1 or SOFT_KEY in sentences[0].spans:
            return number
        return sentences[0].user_data.get("id"), sentences[0].user_data.get(MARKED_LABELS)

    split = filter(None, map(split_document, docs))
    for _, members in groupby(enumerate(split), origin):
        yield [sentence for _, sentences in members for sentence in sentences]


def _fill(sentences: list[Doc], max_tokens: int) -> Iterator[list[Doc]]:
    passage: list[Doc] = []
    n_tokens = 0
    for sentence in sentences:
        if passage and n_tokens + len(sentence) > max_tokens:
            yield passage
            passage, n_tokens = [], 0
        passage.append(sentence)
        n_tokens += len(sentence)
    yield passage


def join_sentences(sentences: list[Doc]) -> Doc:
    """One Doc with the sentences' grammar and gold, spaced as their language is."""
    spaced = sentences[0].lang_ not in _UNSPACED
    passage = Doc.from_docs(sentences, ensure_whitespace=spaced, exclude=["spans", "user_data"])  # type: ignore[call-arg]
    offset = 0
    for number, sentence in enumerate(sentences):
        for key, group in sentence.spans.items():
            joined = passage.spans.setdefault(key, SpanGroup(passage, name=key))
            for span in group:
                # Two sentences may have used one id for the fragments of different entities.
                span_id = f"{number}-{span.id}" if span.id else 0
                joined.append(
                    Span(passage, offset + span.start, offset + span.end, span.label, span_id=span_id)
                )
        offset += len(sentence)
    copy_metadata(sentences[0], passage)
    return passage


def sentences_and_passages(docs: Iterable[Doc], passage_tokens: int, seed: int) -> list[Doc]:
    """All the text once: half as lone sentences and half as passages of up to `passage_tokens`.

    With `passage_tokens` 0, all of it as lone sentences.
    """
    coin = random.Random(seed)
    pieces = []
    for sentences in _documents(docs):
        for passage in _fill(sentences, passage_tokens):
            if len(passage) > 1 and coin.random() < 0.5:
                pieces.append(join_sentences(passage))
            else:
                pieces.extend(passage)
    return pieces
