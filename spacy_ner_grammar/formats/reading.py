"""The steps from a file or folder to gold Docs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from ..runtime.entities import GOLD_KEY, read_entities
from .cleaning import clean
from .detection import FORMATS, format_of
from .docbin import read_docbin
from .docs import count_doc, is_annotated, make_doc, relabel
from .folders import open_sources
from .origins import Origin
from .report import Report
from .source import Options, Source, show
from .splitting import split_sentences
from .standoff.offsets import UNITS
from .versions import Parsed, settle_versions


def parse_files(given: Source) -> tuple[list[Parsed], list[Source]]:
    """One clean document for each task in the files, and the DocBins among them, with their bytes read."""
    parsed, docbins = [], []
    for source in open_sources(given):
        name = format_of(source)
        source.report.formats[name] += 1
        parse = FORMATS[name].parse
        if parse is None:
            source.load()
            docbins.append(source)
            continue
        for document in parse(source):
            place = source.about(document.id)
            if document.text.strip() or document.mentions:
                parsed.append(Parsed(clean(document, place), place))
            else:
                place.leave_out("a document with no text", document.line)
    return settle_versions(parsed), docbins


def _docs(given: Source, nlp: Language) -> Iterator[tuple[Doc, Origin, Source]]:
    parsed, docbins = parse_files(given)
    parsed.reverse()  # Taken from the end, each document is freed once it is a Doc.
    while parsed:
        document, source = parsed.pop()
        yield make_doc(document, nlp, source), Origin.of(document, source.path), source
    for source in docbins:
        for doc in read_docbin(source, nlp.vocab, source.options.spans_key):
            yield doc, Origin(source.path, id=doc.user_data.get("id")), source


def _sentences(doc: Doc, origin: Origin, source: Source) -> Iterator[tuple[Doc, Origin]]:
    first = 0
    for part in split_sentences(doc, source):
        yield part, origin.after(doc[first].idx)
        first += len(part)


def _report_labels(found: Counter[str], source: Source) -> None:
    labels = source.options.labels
    dropped = {label: count for label, count in found.items() if labels.label(label) is None}
    if found and len(dropped) == len(found):
        raise source.error(f"--labels {labels} keeps no entity. The labels found are {', '.join(found)}")
    for label, count in dropped.items():
        source.leave_out(f"the label {label}, which --labels does not list", detail=f"{count:,} entities")
    for label in labels.unused(found):
        source.warn(f"no entity has the label {label}, which --labels lists")


def _report_conflicts(docs: list[Doc], given: Source) -> None:
    """Whatever the format, one text with two sets of entities teaches a model both."""
    first_with: dict[str, int] = {}
    origins = given.report.origins
    for number, doc in enumerate(docs):
        text = doc.text
        first = first_with.setdefault(text, number)
        if first == number:
            continue
        if read_entities(doc, GOLD_KEY).keys() != read_entities(docs[first], GOLD_KEY).keys():
            here, there = origins[number], origins[first]
            source = Source(here.path, given.options, given.report, record=here.id)
            place = f"{there.path.name}:{there.line}" if there.line else f"document {first + 1}"
            detail = f"{show(text)}, first in {place}"
            source.warn("kept a text that also occurs with other entities", here.line, detail)


def read_gold(path: Path, nlp: Language, options: Options, report: Report) -> list[Doc]:
    """Read the Docs, and fill in the report."""
    for option, value, allowed in ("format", options.format, FORMATS), ("offsets", options.offsets, UNITS):
        if value is not None and value not in allowed:
            raise InputError(f"--{option} must be one of {', '.join(sorted(allowed))}, not {value!r}")
    given = Source(path, options, report)
    docs: list[Doc] = []
    labels_found: Counter[str] = Counter()
    for whole, start, source in _docs(given, nlp):
        if options.labels:
            labels_found.update(relabel(whole, options.labels))
        for doc, origin in _sentences(whole, start, source) if options.sentences else [(whole, start)]:
            if is_annotated(doc):
                docs.append(doc)
                report.origins.append(origin)
                count_doc(doc, report)
            else:
                source.leave_out("a document in which every token is unknown", origin.line)
    if not docs:
        reason = f" ({report.repairs[0].message})" if report.repairs else ""
        raise given.error(f"holds no annotated documents{reason}")
    _report_labels(labels_found, given)
    _report_conflicts(docs, given)
    if not report.labels:
        given.warn("found no entity in any document")
    return docs
