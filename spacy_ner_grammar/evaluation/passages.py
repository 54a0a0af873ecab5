"""The passages that a pipeline is given: single sentences, or whole documents."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import accumulate, groupby
from typing import NamedTuple

from .gold import Sentence

# Where the data marks no documents, this many consecutive sentences stand for one.
RUN_LENGTH = 20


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


class Documents(NamedTuple):
    """Sentences whose passages are documents. `run_length` is None where the data marks its own."""

    sentences: list[Sentence]
    run_length: int | None


def passages(sentences: list[Sentence]) -> Iterator[Passage]:
    """Join the consecutive sentences that have the same `passage`."""
    for _, group in groupby(sentences, key=lambda sentence: sentence.passage):
        members = list(group)
        offsets = [0]
        for sentence in members[:-1]:
            offsets.append(offsets[-1] + len(sentence.text) + len(sentence.gap))
        before_last = "".join(sentence.text + sentence.gap for sentence in members[:-1])
        yield Passage(before_last + members[-1].text, members, offsets)


def in_documents(sentences: list[Sentence], *, spaced: bool) -> Documents:
    """Put the sentences of each document in one passage. `spaced`: the language parts words by spaces."""
    keys = _marked_documents(sentences)
    run_length = None
    if keys is None:
        run_length = RUN_LENGTH
        keys = [index // RUN_LENGTH for index in range(len(sentences))]
    joined = []
    for sentence, key in zip(sentences, keys, strict=True):
        ends_doc = sentence.span.end == len(sentence.span.doc)
        gap = " " if ends_doc and spaced else sentence.gap
        joined.append(replace(sentence, passage=key, gap=gap))
    return Documents(joined, run_length)


def _marked_documents(sentences: list[Sentence]) -> list[Hashable] | None:
    """A key for each sentence's document, or None if the data is only a list of sentences."""
    docs = [sentence.span.doc for sentence in sentences]
    has_several_sentences = any(sentence.span.start > 0 for sentence in sentences)
    # A record from an annotation tool has no sentence marks, and is a document however short.
    has_records = any(not doc.has_annotation("SENT_START") for doc in docs)
    if has_several_sentences or has_records:
        return list(accumulate(int(sentence.span.start == 0) for sentence in sentences))
    # `convert --sentences` leaves the document's id on each of its sentences.
    names = [doc.user_data.get("id") for doc in docs]
    if None not in names and len(set(names)) < len(names):
        return names
    return None
