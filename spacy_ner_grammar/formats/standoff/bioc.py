"""BioC, as XML or JSON: documents of passages, and annotations at offsets into the document.

The specification counts UTF-8 bytes and most tools count characters. The annotations' own texts settle it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from ..document import Document, Mention
from ..records.json_values import objects, read_records
from ..source import Source, show
from .offsets import Quoted, Unplaced, converter, first_fault, offset
from .xml_events import XmlReader

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_LISTS = ("document", "passage", "sentence", "annotation", "location", "relation")
_UNITS = ("codepoints", "utf8", "utf16")
_HEAD_BYTES = 1 << 16

Part = dict[str, Any]


class _Segment(NamedTuple):
    """The text of a passage or a sentence, and the offset that the file gives it."""

    offset: int
    text: str


def looks_like_bioc(source: Source) -> bool:
    head = source.data[:_HEAD_BYTES]
    if _XML.match(head):
        return bool(re.search(rb"<collection[\s>]", head))
    return bool(re.search(rb'"passages"\s*:\s*\[', head) and b'"infons"' in head)


class _Collection(XmlReader):
    """Gives the XML the shape that BioC has in JSON, and each part its line."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.open_parts: list[Part] = [{}]
        self.text: list[str] = []
        self.infon = ""

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self.text = []
        if name == "infon":
            self.infon = attributes.get("key", "")
        elif name in _LISTS:
            part: Part = {key: attributes[key] for key in ("offset", "length") if key in attributes}
            self.open_parts[-1].setdefault(f"{name}s", []).append(part)
            self.open_parts.append(part)
            self.open_parts[-1]["line"] = self.line

    def characters(self, text: str) -> None:
        self.text.append(text)

    def end(self, name: str) -> None:
        if name in _LISTS:
            self.open_parts.pop()
        elif name == "infon":
            self.open_parts[-1].setdefault("infons", {})[self.infon] = "".join(self.text)
        elif name in ("id", "offset", "text"):
            self.open_parts[-1][name] = "".join(self.text)


def _line(part: Part, otherwise: int) -> int:
    return part["line"] if type(part.get("line")) is int else otherwise


def _parts(document: Part, line: int, source: Source) -> Iterator[Part]:
    """The document, its passages and their sentences. Any of them may hold annotations."""
    yield document
    for passage in objects(document, "passages", line, source):
        yield passage
        yield from objects(passage, "sentences", line, source)


def _annotation(annotation: Part, line: int, source: Source) -> Quoted | None:
    infons = annotation.get("infons")
    infons = {key.lower(): value for key, value in infons.items()} if isinstance(infons, dict) else {}
    label = infons.get("type") or infons.get("class")
    fragments = []
    for location in objects(annotation, "locations", line, source):
        start = offset(location.get("offset"), line, source)
        fragments.append((start, start + offset(location.get("length"), line, source)))
    if not fragments:
        source.leave_out("an annotation with no location", line)
        return None
    if not isinstance(label, str) or not label.strip():
        source.repair("dropped an annotation that has no infon named type", line, show(list(infons)))
        return None
    # Tools write the text of a discontinuous annotation in several ways.
    quote = annotation.get("text") if len(fragments) == 1 else None
    return Quoted(Mention(tuple(fragments), label, line), quote if isinstance(quote, str) and quote else None)


def _placed(spans: list[Quoted], segments: list[_Segment], starts: list[int], unit: str) -> list[Mention]:
    """`starts` says where each segment is in the joined text. An offset in no segment becomes -1."""
    offsets = [segment.offset for segment in segments]
    converters = [converter(segment.text, unit) for segment in segments]

    def moved(at: int, *, is_end: bool) -> int:
        i = bisect_right(offsets, at - is_end) - 1
        local = converters[i](at - offsets[i]) if i >= 0 else -1
        return starts[i] + local if local >= 0 and local <= len(segments[i].text) else -1

    return [
        m._replace(fragments=tuple((moved(a, is_end=False), moved(b, is_end=b > a)) for a, b in m.fragments))
        for m, _ in spans
    ]


def _document(fields: Part, line: int, source: Source) -> Document:
    name = None if fields.get("id") is None else str(fields["id"]).strip()
    source = source.about(name)
    segments, spans, has_sentences = [], [], False
    for part in _parts(fields, line, source):
        here = _line(part, line)
        split = any(sentence.get("text") for sentence in objects(part, "sentences", here, source))
        has_sentences |= split
        if part is not fields and isinstance(part.get("text"), str) and part["text"] and not split:
            segments.append(_Segment(offset(part.get("offset"), here, source), part["text"]))
        for annotation in objects(part, "annotations", here, source):
            if span := _annotation(annotation, _line(annotation, here), source):
                spans.append(span)
        if part.get("relations"):
            source.leave_out("relations", here)
    segments.sort(key=lambda segment: segment.offset)
    starts = [0, *accumulate(len(segment.text) + 1 for segment in segments)][:-1]
    document = Document(" ".join(segment.text for segment in segments), line, id=name)
    document.sentence_starts = starts if has_sentences else []
    faults = []
    for unit in [source.options.offsets] if source.options.offsets else _UNITS:
        document.mentions = _placed(spans, segments, starts, unit)
        fault = first_fault(Unplaced(document, spans), document.mentions)
        if fault is None:
            return document
        faults.append(fault)
    raise source.error(*faults[0])


def parse_bioc(source: Source) -> Iterator[Document]:
    if _XML.match(source.data):
        collection = _Collection(source)
        collection.read(source.data)
        found = [(part, part["line"]) for part in collection.open_parts[0].get("documents", [])]
    else:
        found = [(record.fields, record.line) for record in read_records(source)]
    return (_document(fields, line, source) for fields, line in found)
