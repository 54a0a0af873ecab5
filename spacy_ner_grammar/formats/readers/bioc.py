"""BioC, as XML or JSON: documents of passages, and annotations at offsets into the document.

The specification counts UTF-8 bytes and most tools count characters. The annotations' own texts settle it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple
from xml.parsers import expat

from ..document import Document, Mention
from ..placing import Quoted, Unplaced, converter, first_fault, offset
from ..records import lower_keys
from ..source import Source, show
from ..streams import MAX_NESTING
from .fields import objects
from .structured import read_records
from .webanno import Feature, label_feature, project_version

_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_LISTS = ("document", "passage", "sentence", "annotation", "location", "relation")
_UNITS = ("codepoints", "utf8", "utf16")
_LAYER = re.compile(r"(de\.tudarmstadt\.ukp|webanno\.custom|custom)\.")
_HEAD_BYTES = 1 << 16
Part = dict[str, Any]


class XmlReader:
    """Reads XML with line numbers, which ElementTree lacks. `path` has the names of the open elements."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path: list[str] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self.characters
        self._parser.EntityDeclHandler = self._refuse_entity
        self._blank_lines = 0

    @property
    def line(self) -> int:
        """The line of the file that is being read."""
        return self._parser.CurrentLineNumber + self._blank_lines

    def read(self, data: bytes) -> None:
        """Send the events of a whole file."""
        xml = data.removeprefix(b"\xef\xbb\xbf").lstrip()
        self._blank_lines = data.count(b"\n", 0, len(data) - len(xml))
        try:
            self._parser.Parse(xml, True)
        except expat.ExpatError as error:
            raise self.source.error(f"not valid XML: {expat.ErrorString(error.code)}", self.line) from None
        except (LookupError, ValueError) as error:
            if type(error) not in (LookupError, ValueError):
                raise
            raise self.source.error(
                f"cannot read the XML's encoding ({error}): save it as UTF-8", 1
            ) from None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        """Handle a start tag."""

    def characters(self, text: str) -> None:
        """Handle text between tags."""

    def end(self, name: str) -> None:
        """Handle an end tag."""

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.path) >= MAX_NESTING:
            message = f"the XML is nested deeper than the limit of {MAX_NESTING} levels"
            raise self.source.error(message, self.line)
        self.path.append(name)
        self.start(name, attributes)

    def _end(self, name: str) -> None:
        self.end(name)
        self.path.pop()

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self.source.error(f"declares the XML entity {show(name)}", self.line)


class _Segment(NamedTuple):
    """The text of a passage or a sentence, and the offset that the file gives it."""

    offset: int
    text: str


class _Reading(NamedTuple):
    """One way to take a document's offsets. `repair` is None for that of the specification."""

    segments: list[_Segment]
    spans: list[Quoted]
    repair: str | None


def looks_like_bioc(source: Source) -> bool:
    """Whether the file starts as BioC's XML or JSON does."""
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


def _infons(annotation: Part) -> dict[str, Any]:
    infons = annotation.get("infons")
    return lower_keys(infons) if isinstance(infons, dict) else {}


def _label_feature(documents: list[tuple[Part, int]], source: Source) -> Feature | None:
    """The infon that has the labels, if INCEpTION wrote the file. There `type` names the layer."""
    features: dict[Feature, None] = {}
    for fields, line in documents:
        for part in _parts(fields, line, source):
            for infons in map(_infons, objects(part, "annotations", line, source)):
                if _LAYER.match(layer := str(infons.get("type"))):
                    features |= {Feature(layer, name): None for name in infons if name != "type"}
    index = label_feature(list(features), source)
    return None if index is None else list(features)[index]


def _annotation(annotation: Part, feature: Feature | None, line: int, source: Source) -> Quoted | None:
    infons = _infons(annotation)
    name = "type" if infons.get("type") or "class" not in infons else "class"
    if _LAYER.match(layer := str(infons.get("type"))):
        if feature is None or layer != feature.type:
            source.leave_out(f"an annotation of the layer {layer.rpartition('.')[2]}", line)
            return None
        name = feature.name
    fragments = []
    for location in objects(annotation, "locations", line, source):
        start = offset(location.get("offset"), line, source)
        fragments.append((start, start + offset(location.get("length"), line, source)))
    if not fragments:
        source.leave_out("an annotation with no location", line)
        return None
    label = infons.get(name)
    if not isinstance(label, str) or not label.strip():
        source.repair(f"dropped an annotation that has no infon named {name}", line, show(list(infons)))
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


def _readings(segments: list[_Segment], spans: list[tuple[int, Quoted]]) -> Iterator[_Reading]:
    """The ways in which tools count. Each span comes with the number of the segment that holds it."""
    as_given = [span for _, span in spans]
    yield _Reading(sorted(segments, key=lambda segment: segment.offset), as_given, None)
    if not all(span.quote and number >= 0 for number, span in spans):
        return
    # tmVar counts an XML escape in a passage's offset, but not in those of the annotations.
    starts = accumulate((len(segment.text) + 1 for segment in segments), initial=0)
    joined = [_Segment(start, segment.text) for start, segment in zip(starts, segments, strict=False)]
    yield _Reading(joined, as_given, "moved passages to where their annotations have them")
    # Some versions of INCEpTION count from the start of the sentence.
    local = []
    for number, (mention, quote) in spans:
        by = joined[number].offset
        local.append(
            Quoted(mention._replace(fragments=tuple((a + by, b + by) for a, b in mention.fragments)), quote)
        )
    yield _Reading(joined, local, "read offsets as counting from their own passage or sentence")


def _document(fields: Part, feature: Feature | None, line: int, source: Source) -> Document:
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
            if span := _annotation(annotation, feature, _line(annotation, here), source):
                spans.append((len(segments) - 1, span))
        if part.get("relations"):
            source.leave_out("relations", here)
    in_project = source.path.parent.parent.name in ("annotation", "curation")
    faults = []
    for reading in _readings(segments, spans):
        starts = [0, *accumulate(len(segment.text) + 1 for segment in reading.segments)][:-1]
        document = Document(" ".join(segment.text for segment in reading.segments), line, id=name)
        document.sentence_starts = starts if has_sentences else []
        document.version = project_version(source) if in_project else None
        for unit in [source.options.offsets] if source.options.offsets else _UNITS:
            document.mentions = _placed(reading.spans, reading.segments, starts, unit)
            if fault := first_fault(Unplaced(document, reading.spans), document.mentions):
                faults.append(fault)
                continue
            if reading.repair:
                source.repair(reading.repair, line)
            return document
    raise source.error(*faults[0])


def parse_bioc(source: Source) -> Iterator[Document]:
    """Read BioC. A document's passages are joined by a space."""
    if _XML.match(source.data):
        collection = _Collection(source)
        collection.read(source.data)
        found = [(part, part["line"]) for part in collection.open_parts[0].get("documents", [])]
    else:
        found = [(record.fields, record.line) for record in read_records(source)]
    feature = _label_feature(found, source)
    return (_document(fields, feature, line, source) for fields, line in found)
