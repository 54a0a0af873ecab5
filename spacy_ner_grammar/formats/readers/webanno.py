"""WebAnno TSV 3, which INCEpTION exports: a token on each line, and a column for each feature of each layer.

A file is one annotator's version of one document. Its offsets count UTF-16 units.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..document import Document, Mention, Range, Rule, Version
from ..placing import converter
from ..source import Source, show
from ..streams import MAX_NESTING

_FORMAT = re.compile(r"#FORMAT=WebAnno TSV 3", re.IGNORECASE)
_SPAN_LAYER = re.compile(r"#T_SP=(.*)", re.IGNORECASE)
_OTHER_LAYER = re.compile(r"#T_(?:RL|CH)=([^|]*)", re.IGNORECASE)
_TEXT = re.compile(r"#Text=(.*)", re.IGNORECASE)
_TOKEN = re.compile(r" *[0-9]+-[0-9]+(\.[0-9]+)? *\t *([0-9]{1,12})-([0-9]{1,12}) *\t(.*)")
_STACKED = re.compile(r"(?:\\.|[^\\|])+")
_NUMBERED = re.compile(r"(.*)\[([0-9]+)\]")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_LABEL_FEATURES = ("value", "label", "type", "tag", "category")


class Feature(NamedTuple):
    """One property of the annotations of an INCEpTION layer, whose full name is `type`."""

    type: str
    name: str

    @property
    def layer(self) -> str:
        """The layer's short name, such as NamedEntity."""
        return self.type.rpartition(".")[2]

    @property
    def built_in(self) -> bool:
        """Whether the layer comes with INCEpTION."""
        return self.type.lower().startswith("de.tudarmstadt.ukp.")


class _Row(NamedTuple):
    """`cells` are the token's text, then a value for each feature."""

    line: int
    edges: Range
    is_subtoken: bool
    cells: list[str]


@dataclass
class _Sentence:
    lines: list[str] = field(default_factory=list)
    rows: list[_Row] = field(default_factory=list)


def looks_like_webanno(source: Source) -> bool:
    """Whether the file declares itself as WebAnno TSV 3."""
    return any(_FORMAT.match(line.lstrip(' "')) for line in source.sample[:10])


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)


def _read(source: Source) -> tuple[list[Feature], list[_Sentence]]:
    features: list[Feature] = []
    sentences: list[_Sentence] = []
    for line, row in enumerate(source.lines, 1):
        row = row.rstrip("\t")
        if token := _TOKEN.fullmatch(row):
            if not sentences:
                raise source.error("a token comes before any #Text= line", line)
            edges = int(token[2]), int(token[3])
            sentences[-1].rows.append(_Row(line, edges, bool(token[1]), token[4].split("\t")))
        elif text := _TEXT.match(row):
            if not sentences or sentences[-1].rows:
                sentences.append(_Sentence())
            sentences[-1].lines.append(_unescape(text[1]))
        elif declared := _SPAN_LAYER.match(row):
            layer, *names = declared[1].strip().split("|")
            features += [Feature(layer, name) for name in names or [""]]
        elif declared := _OTHER_LAYER.match(row):
            source.leave_out("a layer of relations or chains", line, declared[1].rpartition(".")[2])
        elif not row.strip() or row.startswith("#"):
            continue
        elif not features and not sentences:
            source.repair("skipped a line above the header", line, show(row))
        else:
            raise source.error(f"expected a token such as '1-1<tab>0-4<tab>Kari', not {show(row)}", line)
    return features, sentences


def label_feature(features: list[Feature], source: Source) -> int | None:
    """Which feature holds the labels: NamedEntity's value, or else that of the only custom layer."""
    names = [f"{feature.layer}.{feature.name}" for feature in features]
    wanted = source.options.spans_key
    if wanted in names:
        return names.index(wanted)
    if wanted:
        found = [feature for feature in features if feature.layer == wanted]
    else:
        found = [feature for feature in features if feature.layer.lower() == "namedentity"]
        found = found or [feature for feature in features if not feature.built_in]
    if not found:
        return None
    if len({feature.layer for feature in found}) == 1:
        found = [feature for feature in found if feature.name.lower() in _LABEL_FEATURES] or found
    if len(found) > 1:
        raise source.error(f"cannot tell which of {', '.join(names)} has the labels: give it as --spans-key")
    return features.index(found[0])


def _annotations(row: _Row, column: int, source: Source) -> Iterator[tuple[str, str | None]]:
    """Each label on the row, with the number that ties it to other rows."""
    if len(row.cells) <= column + 1:
        raise source.error("the line has fewer columns than the header declares", row.line)
    values = _STACKED.findall(row.cells[column + 1].strip())
    if len(values) > MAX_NESTING:
        raise source.error(f"a token has more than the limit of {MAX_NESTING} annotations", row.line)
    for value in values:
        if numbered := _NUMBERED.fullmatch(value):
            yield numbered[1], numbered[2]
        elif value != "_":
            yield value, None


def _lay_out(sentences: list[_Sentence], document: Document, source: Source) -> Iterator[tuple[_Row, Range]]:
    """Give the document its text, tokens and sentences, and yield where each row is in the text."""
    parts: list[str] = []
    size = last_end = 0
    document.tokens = []
    for sentence in sentences:
        if not sentence.rows:
            continue
        text, first = "\n".join(sentence.lines), sentence.rows[0].edges[0]
        # The format does not record what stands between two sentences.
        gap = " " if parts and first > last_end else ""
        size += len(gap)
        document.sentence_starts.append(size)
        document.sentence_lines.append((size, sentence.rows[0].line))
        convert = converter(text, "utf16")
        for row in sentence.rows:
            start, end = (convert(at - first) for at in row.edges)
            if not 0 <= start <= end <= len(text) or text[start:end] not in (
                row.cells[0],
                _unescape(row.cells[0]),
            ):
                found = f"the sentence has {show(text[start:end])} at {row.edges[0]}-{row.edges[1]}"
                raise source.error(f"{found}, but the token is {show(row.cells[0])}", row.line)
            if not row.is_subtoken and start < end:
                if document.tokens and size + start < document.tokens[-1][1]:
                    raise source.error("the token overlaps the one before it", row.line)
                document.tokens.append((size + start, size + end))
                last_end = row.edges[1]
            yield row, (size + start, size + end)
        parts += [gap, text]
        size += len(text)
    document.text = "".join(parts)


def project_version(source: Source) -> Version:
    """Marks a file as one person's version of a document in an INCEpTION project. The curator's is final."""
    curated = source.name.startswith("curation_user") or source.path.parent.parent.name == "curation"
    return Version("inception", Rule.FULLEST, final=curated)


def parse_webanno(source: Source) -> Iterator[Document]:
    """Read the file's one document, with the entities of one layer."""
    features, sentences = _read(source)
    column = label_feature(features, source)
    for layer in dict.fromkeys(feature.layer for feature in features):
        if column is None or layer != features[column].layer:
            source.leave_out(f"the layer {layer}")
    document = Document("", 1, version=project_version(source))
    # A layer is declared only if it was used. An annotator may never have begun, but a curator has decided.
    if column is None and not project_version(source).final:
        source.leave_out("a document with no layer of entities")
        return
    found: dict[object, Mention] = {}
    for row, (start, end) in _lay_out(sentences, document, source):
        for label, number in _annotations(row, column, source) if column is not None else ():
            key = number or (row.line, label)
            first = found.get(key, Mention(((start, end),), label, row.line))
            found[key] = first._replace(fragments=((first.fragments[0][0], end),))
    for mention in found.values():
        if mention.label == "*":
            source.repair("dropped a region that has no label", mention.line)
        else:
            document.mentions.append(mention._replace(label=_unescape(mention.label)))
    yield document
