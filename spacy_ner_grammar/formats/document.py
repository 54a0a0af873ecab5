"""The one kind of annotated document that every parser yields."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

Range = tuple[int, int]


class Mention(NamedTuple):
    """An entity and its line. `fragments` count tokens in a Sentence, and characters in a Document."""

    fragments: tuple[Range, ...]
    label: str
    line: int

    def order(self) -> tuple[int, int]:
        """The key that sorts by start, and then longest first."""
        return self.fragments[0][0], -self.fragments[-1][1]


class Name(NamedTuple):
    """An entity that a file gives without offsets."""

    text: str
    label: str


class Rule(Enum):
    """What several annotations of one task come to: the latest, the one with most entities, or all."""

    LATEST = auto()
    FULLEST = auto()
    MERGED = auto()


class Version(NamedTuple):
    """Marks a document as one annotation of a task. One that is `final` was approved over the others.

    `member` tells annotators apart where one record holds the work of several.
    """

    task: Hashable
    rule: Rule
    time: str = ""
    final: bool = False
    member: int = 0

    @property
    def rank(self) -> tuple[bool, str]:
        """Sorts the versions of a task so that the one to keep comes last."""
        return self.final, self.time


class Grammar(NamedTuple):
    """A token's grammar. An empty string is a missing value, and `head` is a distance in tokens."""

    lemma: str = ""
    pos: str = ""
    tag: str = ""
    morph: str = ""
    head: int = 0
    dep: str = ""


@dataclass
class Document:
    """Text and character offsets. `tokens` is None where the file has none; `grammar` is one item a token.

    `sentence_lines` pairs each sentence's first character with its line.
    """

    text: str
    line: int
    mentions: list[Mention] = field(default_factory=list)
    tokens: list[Range] | None = None
    sentence_starts: list[int] = field(default_factory=list)
    unknown: list[Range] = field(default_factory=list)
    grammar: list[Grammar] = field(default_factory=list)
    id: str | None = None
    sentence_lines: list[tuple[int, int]] = field(default_factory=list)
    names: Sequence[Name] = ()
    version: Version | None = None


@dataclass
class Sentence:
    """Tokens and token offsets. `text` settles the spacing if it matches, then `spaces`."""

    words: list[str]
    line: int
    mentions: list[Mention] = field(default_factory=list)
    unknown: list[int] = field(default_factory=list)
    grammar: list[Grammar] = field(default_factory=list)
    text: str | None = None
    spaces: list[bool] | None = None
    starts_document: bool = False
    document_id: str | None = None


def locate(words: Sequence[str], text: str) -> list[Range] | None:
    """Where each word is, or None unless the text is exactly these words and whitespace."""
    ranges, at = [], 0
    for word in words:
        while not text.startswith(word, at):
            if not text[at : at + 1].isspace():
                return None
            at += 1
        ranges.append((at, at + len(word)))
        at += len(word)
    return None if text[at:].strip() else ranges


def _lay_out(sentence: Sentence, spaced: bool) -> tuple[str, list[Range]]:
    if sentence.text is not None and (ranges := locate(sentence.words, sentence.text)):
        return sentence.text, ranges
    spaces = [*(sentence.spaces or [spaced] * len(sentence.words))[:-1], False]
    parts, ranges, at = [], [], 0
    for word, space in zip(sentence.words, spaces, strict=True):
        parts.append(word + " " * space)
        ranges.append((at, at + len(word)))
        at += len(word) + space
    return "".join(parts), ranges


def join(sentences: Sequence[Sentence], *, spaced: bool, marked: bool = True) -> Document:
    """Make one document. `marked` is False where the file does not say that these are sentences."""
    document = Document("", sentences[0].line, id=sentences[0].document_id)
    document.tokens = []
    has_grammar = any(sentence.grammar for sentence in sentences)
    texts, at = [], 0
    for sentence in sentences:
        text, ranges = _lay_out(sentence, spaced)
        ranges = [(start + at, end + at) for start, end in ranges]
        document.tokens += ranges
        document.unknown += [ranges[i] for i in sentence.unknown]
        for mention in sentence.mentions:
            fragments = tuple((ranges[start][0], ranges[end - 1][1]) for start, end in mention.fragments)
            document.mentions.append(mention._replace(fragments=fragments))
        if has_grammar:
            document.grammar += sentence.grammar or [Grammar()] * len(ranges)
        if marked:
            document.sentence_starts.append(ranges[0][0])
        document.sentence_lines.append((at, sentence.line))
        texts.append(text)
        at += len(text) + spaced
    document.text = (" " * spaced).join(texts)
    return document


def group(sentences: Iterable[Sentence], *, spaced: bool, marked: bool = True) -> Iterator[Document]:
    """Join the sentences of each marked document. In a file with no marks, each sentence is one."""
    sentences = list(sentences)
    has_marks = any(sentence.starts_document for sentence in sentences)
    groups: list[list[Sentence]] = []
    for sentence in sentences:
        if sentence.starts_document or not has_marks or not groups:
            groups.append([])
        groups[-1].append(sentence)
    return (join(members, spaced=spaced, marked=marked) for members in groups)


def is_spaced(lang: str | None) -> bool:
    """Whether the language puts spaces between its words."""
    return lang not in ("zh", "ja")
