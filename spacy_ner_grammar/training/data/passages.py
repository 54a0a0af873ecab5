"""Joining gold sentences into passages, so that a model also learns from running text."""

import random
from collections.abc import Iterable, Iterator
from itertools import groupby

from spacy.tokens import Doc, Span, SpanGroup

from ...formats.splitting import MARKED_LABELS, copy_metadata, split_document
from ...pipeline.soft import SOFT_KEY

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
