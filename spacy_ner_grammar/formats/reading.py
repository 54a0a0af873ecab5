"""The steps from files, or from Python's own values, to gold Docs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab

from ..errors import InputError
from ..runtime.entities import GOLD_KEY, Entity, read_entities
from .cleaning import Parsed, clean, settle_versions
from .detection import FORMATS, format_of, open_sources
from .docs import count_doc, is_annotated, make_doc, read_docbin, relabel
from .document import Document, is_spaced
from .placing import UNITS
from .readers.structured import as_records, read_documents
from .records import Record, plain
from .source import Options, Origin, Report, Source, show
from .splitting import split_sentences


class _Gold(NamedTuple):
    doc: Doc
    origin: Origin
    source: Source


def _cleaned(documents: Iterable[Document], source: Source) -> Iterator[Parsed]:
    for document in documents:
        place = source.about(document.id)
        if document.text.strip() or document.mentions:
            yield Parsed(clean(document, place), place)
        else:
            place.leave_out("a document with no text", document.line)


def parse_files(given: Source, vocab: Vocab) -> tuple[list[Parsed], list[_Gold]]:
    """One clean document for each task in the files, and the Docs of the DocBins among them."""
    parsed: list[Parsed] = []
    loaded: list[_Gold] = []
    for source in open_sources(given):
        name = format_of(source)
        source.report.formats[name] += 1
        if parse := FORMATS[name].parse:
            parsed += _cleaned(parse(source), source)
        else:
            for doc in read_docbin(source, vocab, source.options.spans_key):
                doc_id = doc.user_data.get("id")
                loaded.append(_Gold(doc, Origin(source.path, id=doc_id), source.about(doc_id)))
    return settle_versions(parsed), loaded


def _made(parsed: list[Parsed], nlp: Language) -> Iterator[_Gold]:
    parsed.reverse()  # Taken from the end, each document is freed once it is a Doc.
    while parsed:
        document, source = parsed.pop()
        yield _Gold(make_doc(document, nlp, source), Origin.of(document, source.path), source)


def _sentences(gold: _Gold) -> Iterator[_Gold]:
    first = 0
    for part in split_sentences(gold.doc, gold.source):
        yield _Gold(part, gold.origin.after(gold.doc[first].idx), gold.source)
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


def _entities(gold: _Gold) -> frozenset[Entity]:
    return frozenset(read_entities(gold.doc, GOLD_KEY))


def _place(gold: _Gold) -> str:
    return gold.origin.path.name + (f":{gold.origin.line}" if gold.origin.line else "")


def _corrected(earlier: list[_Gold], later: list[_Gold]) -> list[_Gold]:
    """Both inputs, less each earlier copy of a text that the later input has too."""
    copies = {gold.doc.text: gold for gold in later} if earlier else {}
    kept = []
    for gold in earlier:
        copy = copies.get(gold.doc.text)
        if copy is None:
            kept.append(gold)
        else:
            how = "repeats" if _entities(copy) == _entities(gold) else "corrects"
            detail = f"{show(gold.doc.text)}, in {_place(copy)}"
            gold.source.leave_out(f"a text that a later input {how}", gold.origin.line, detail)
    return kept + later


def _report_conflicts(found: list[_Gold]) -> None:
    """Whatever the format, one text with two sets of entities teaches a model both."""
    first_with: dict[str, _Gold] = {}
    for gold in found:
        first = first_with.setdefault(gold.doc.text, gold)
        if first is not gold and _entities(first) != _entities(gold):
            detail = f"{show(gold.doc.text)}, first in {_place(first)}"
            gold.source.warn("kept a text that also occurs with other entities", gold.origin.line, detail)


def _read_input(given: Source, nlp: Language, labels_found: Counter[str]) -> list[_Gold]:
    """The annotated Docs of one file or folder. `labels_found` counts their labels before --labels."""
    options, repairs = given.options, given.report.repairs
    n_repairs, found = len(repairs), []
    parsed, loaded = parse_files(given, nlp.vocab)
    for whole in chain(_made(parsed, nlp), loaded):
        if options.labels:
            labels_found.update(relabel(whole.doc, options.labels))
        for gold in _sentences(whole) if options.sentences else [whole]:
            if is_annotated(gold.doc):
                found.append(gold)
            else:
                gold.source.leave_out("a document in which every token is unknown", gold.origin.line)
    if not found:
        reason = f" ({repairs[n_repairs].message})" if len(repairs) > n_repairs else ""
        raise given.error(f"holds no annotated documents{reason}")
    return found


def read_gold(paths: Sequence[Path], nlp: Language, options: Options, report: Report) -> list[Doc]:
    """Read the Docs of these files and folders, and fill in the report."""
    for option, value, allowed in ("format", options.format, FORMATS), ("offsets", options.offsets, UNITS):
        if value is not None and value not in allowed:
            raise InputError(f"--{option} must be one of {', '.join(sorted(allowed))}, not {value!r}")
    if not paths:
        raise InputError("name a file or folder of gold data")
    found: list[_Gold] = []
    labels_found: Counter[str] = Counter()
    for path in paths:
        given = Source(path, options, report)
        found = _corrected(found, _read_input(given, nlp, labels_found))
    _report_labels(labels_found, given)
    _report_conflicts(found)
    for doc, origin, _ in found:
        report.origins.append(origin)
        count_doc(doc, report)
    if not report.labels:
        given.warn("found no entity in any document")
    return [gold.doc for gold in found]


def convert_gold(items: Iterable[object], nlp: Language, report: Report) -> list[Doc]:
    """The Docs of gold that is held in memory. An item's number, from 1, stands for its line."""
    source = Source(Path("<gold>"), Options(spaced=is_spaced(nlp.lang), offsets="codepoints"), report)
    numbered: list[tuple[int, Doc]] = []
    records: list[Record] = []
    for number, item in enumerate(items, 1):
        match item:
            case Doc():
                numbered.append((number, item))
            case Example():
                numbered.append((number, item.reference))
            case Mapping() | [str(), Mapping()]:
                records += as_records(plain(item), number, source)
            case _:
                kinds = 'Docs, Examples, dicts or pairs such as (text, {"entities": [(0, 4, "PER")]})'
                raise source.error(
                    f"gold data is paths, {kinds}, and this has a {type(item).__name__}", number
                )
    parsed = settle_versions(_cleaned(read_documents(records, source), source))
    numbered += [(origin.line or 0, doc) for doc, origin, _ in _made(parsed, nlp) if is_annotated(doc)]
    numbered.sort(key=lambda pair: pair[0])
    report.origins += [Origin(source.path, number, doc.user_data.get("id")) for number, doc in numbered]
    return [doc for _, doc in numbered]
