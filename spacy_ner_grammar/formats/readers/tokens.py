"""Records that list their tokens, with a tag for each or with spans that count tokens."""

from itertools import pairwise
from typing import Any

from ..document import Document, Mention, Sentence, join, locate
from ..placing import Quoted, offset
from ..records import Record, first_key
from ..source import Source, show
from .fields import TEXT_KEYS, ambiguous, chosen_key, holds_spans, read_span
from .tags import Cell, split_tags, tag_name

TOKEN_KEYS = ("tokens", "words", "tokenized_text", "sentence", "token", "text")
TAG_KEYS = (
    "ner_tags",
    "ner",
    "tags",
    "labels",
    "label",
    "entities",
    "bio",
    "ner_labels",
    "tag",
    "word_labels",
    "ner_tag",
)


def token_key(record: Record) -> str | None:
    """The key of the record's list of tokens, unless these are objects with offsets of their own."""
    key = first_key(record.fields, TOKEN_KEYS, list)
    return None if key is None or any(isinstance(item, dict) for item in record.fields[key][:1]) else key


def tag_key(record: Record) -> str | None:
    """The key of the record's list with a tag for each token, if it has one."""
    for key in TAG_KEYS:
        tags = record.fields.get(key)
        if isinstance(tags, list) and tags and not isinstance(tags[0], dict | list):
            return key
    return None


def _tags_in(value: Any) -> list[Any] | None:
    if isinstance(value, str):
        return split_tags(value)
    if isinstance(value, list) and value and all(type(tag) in (str, int) for tag in value):
        return value if split_tags(" ".join(str(tag).partition(" ")[0] for tag in value)) else None
    return None


def with_lists(record: Record, source: Source) -> Record:
    """The record with lists of tokens and of tags, where it has either as one string."""
    fields, line = record
    # The fields that the user names take the usual names of tokens and of tags.
    if isinstance(words := fields.get(source.options.text_field or ""), list):
        fields = {**fields, TOKEN_KEYS[0]: words}
    if tags := _tags_in(fields.get(chosen_key([record], source) or "")):
        fields = {**fields, TAG_KEYS[0]: tags}
    record = Record(fields, line)
    tokens = token_key(record)
    if (tokens and tag_key(record)) or any(holds_spans(key, value) for key, value in fields.items()):
        return record
    for key in TAG_KEYS:
        tags = _tags_in(fields.get(key))
        # One number may be the class of the whole text.
        if tags and (len(tags) > 1 or not str(tags[0]).isdecimal() or "tag" in key):
            break
    else:
        return record
    if tokens:
        return Record({**fields, key: tags}, line)
    text_key = first_key(fields, (source.options.text_field or "text", *TOKEN_KEYS, *TEXT_KEYS), str)
    if text_key is None:
        return record
    text = fields[text_key]
    words = text.split()
    if len(words) != len(tags) and not source.options.spaced:
        words = list("".join(words))
    # Spaces that part Chinese tokens are not part of the text.
    text = text if source.options.spaced else None
    return Record({**fields, "text": text, "tokens": words, key: tags}, line)


def _words(values: Any, line: int, source: Source) -> list[str]:
    if not isinstance(values, list):
        raise source.error(f"expected a list of tokens, not {show(values)}", line)
    for value in values:
        if type(value) not in (str, int, float):
            raise source.error(f"the token {show(value)} is not a string", line)
    if "" in values:
        source.repair("read an empty token as a space", line)
    return [str(value) or " " for value in values]


def _checked(mention: Mention, size: int, source: Source) -> Mention:
    for start, end in mention.fragments:
        if not 0 <= start < end <= size:
            reason = (
                "is empty: ends are exclusive here" if start == end else f"does not fit the {size} tokens"
            )
            raise source.error(
                f"the {mention.label} entity from token {start} to {end} {reason}", mention.line
            )
    return mention


def _token_spans(item: Any, key: str, line: int, source: Source) -> list[Quoted]:
    if isinstance(item, dict) and isinstance(item.get("index"), list) and item["index"]:
        indices = sorted({offset(i, line, source) for i in item["index"]})  # W2NER
        gaps = [(a + 1, b) for a, b in pairwise(indices) if b > a + 1]
        edges = [indices[0], *(edge for gap in gaps for edge in gap), indices[-1] + 1]
        return read_span(
            {**item, "fragments": [edges[i : i + 2] for i in range(0, len(edges), 2)]}, line, source
        )
    if isinstance(item, dict) and "token_start" in item and "token_end" in item:
        end = offset(item["token_end"], line, source) + 1
        return read_span({**item, "start": item["token_start"], "end": end}, line, source)
    spans = read_span(item, line, source)
    if key == "ner" and isinstance(item, list) and spans:  # DyGIE and GLiNER name the last token.
        ((start, last),) = spans[0].mention.fragments
        return [Quoted(spans[0].mention._replace(fragments=((start, last + 1),)))]
    return spans


def _count_characters(spans: list[Quoted], sentence: Sentence, source: Source) -> list[Quoted]:
    """Beside both a text and its tokens, offsets may count either. Return them as counts of tokens."""
    ranges = locate(sentence.words, sentence.text or "") or []
    starts = {start: i for i, (start, _) in enumerate(ranges)}
    ends = {end: i + 1 for i, (_, end) in enumerate(ranges)}
    edges = [pair for span in spans for pair in span.mention.fragments]
    if not all(start in starts and end in ends for start, end in edges):
        return spans
    moved = [
        Quoted(mention._replace(fragments=tuple((starts[a], ends[b]) for a, b in mention.fragments)), quote)
        for mention, quote in spans
    ]
    if moved == spans or any(end > len(ranges) for _, end in edges):
        return moved
    for reading in (spans, moved):
        if all(span.quote and _quotes(span, sentence.words) for span in reading):
            return reading
    raise source.error(
        "the offsets could count tokens or characters: remove either the text or the tokens", sentence.line
    )


def _quotes(span: Quoted, words: list[str], extra: int = 0) -> bool:
    start, end = span.mention.fragments[0]
    return "".join("".join(words[start : end + extra]).split()) == "".join((span.quote or "").split())


def read_sentence(
    record: Record, key: str, span_keys: list[str], source: Source
) -> tuple[Sentence, list[Cell]]:
    """The record's tokens under `key`, its spans, and its tags for `decode_tags`."""
    fields, line = record
    sentence = Sentence(_words(fields[key], line, source), line)
    size = len(sentence.words)
    if text_key := first_key(fields, ("text", "sentence"), str):
        sentence.text = fields[text_key]
    spaces_key, tags_key = first_key(fields, ("spaces", "space_after"), list), tag_key(record)
    for other in filter(None, (spaces_key, tags_key)):
        if len(fields[other]) != size:
            raise source.error(f"{other!r} has {len(fields[other])} items for {size} tokens", line)
    if spaces_key:
        sentence.spaces = [bool(space) for space in fields[spaces_key]]
    keys = [key for key in span_keys if key != tags_key and fields[key]]
    if any(fields[other] != fields[keys[0]] for other in keys[1:]):
        raise ambiguous(keys, line, source)
    for other in keys[:1]:
        if not isinstance(fields[other], list):
            raise source.error(f"expected a list of entities under {other!r}", line)
        spans = [span for item in fields[other] for span in _token_spans(item, other, line, source)]
        if text_key == "text" and other != "ner" and "token_start" not in fields[other][0]:
            spans = _count_characters(spans, sentence, source)
        for span in spans:
            if span.quote and not _quotes(span, sentence.words):
                if _quotes(span, sentence.words, extra=1):
                    raise source.error(f"the end of {show(span.quote)} is inclusive: add 1 to each end", line)
                source.repair("kept an entity whose tokens differ from its text", line, show(span.quote))
            sentence.mentions.append(_checked(span.mention, size, source))
    # Beside ACE's golden mentions, the tags are a tagger's guesses.
    has_spans = sentence.mentions or "golden-entity-mentions" in fields
    tags = fields[tags_key] if tags_key and not has_spans else []
    names = ["-" if tag is None else tag_name(str(tag).strip(), line, source) for tag in tags]
    return sentence, [Cell([name], line, i, i + 1) for i, name in enumerate(names)]


def read_dygie(record: Record, source: Source) -> Document | None:
    """A document's `sentences`, and a list of entities for each, with inclusive ends.

    Offsets count from the start of the document under `ner`, and of the sentence under `ners`.
    """
    fields, line = record
    key, origin = ("ners", "sentence") if "ners" in fields else ("ner", "document")
    groups = fields.get(key)
    if not isinstance(groups, list) or len(groups) != len(fields["sentences"]):
        raise source.error(f"{key!r} must have one list of entities for each of the 'sentences'", line)
    sentences, at = [], 0
    for words, items in zip(fields["sentences"], groups, strict=True):
        sentence = Sentence(_words(words, line, source), line)
        if not isinstance(items, list):
            raise source.error(f"expected a list of entities, not {show(items)}", line)
        for mention, _ in (span for item in items for span in _token_spans(item, "ner", line, source)):
            fragments = tuple((start - at, end - at) for start, end in mention.fragments)
            if not all(0 <= start < end <= len(words) for start, end in fragments):
                raise source.error(
                    f"a {mention.label} entity lies outside its sentence, which has tokens {at} to "
                    f"{at + len(words) - 1}: offsets must count from the start of the {origin}",
                    line,
                )
            sentence.mentions.append(mention._replace(fragments=fragments))
        sentences += [sentence] if words else []
        at += len(words) if origin == "document" else 0
    return join(sentences, spaced=source.options.spaced) if sentences else None
