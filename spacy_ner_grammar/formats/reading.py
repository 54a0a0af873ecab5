"""The steps from a file or folder to gold Docs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from .detection import open_sources, parse
from .docbin import read_docbin
from .docs import count_doc, is_annotated, make_doc, relabel
from .origins import Origin
from .report import Report
from .source import Options, Source
from .splitting import split_sentences


def _docs(name: str, source: Source, nlp: Language) -> Iterator[tuple[Doc, Origin]]:
    if name == "spacy":
        for doc in read_docbin(source, nlp.vocab, source.options.spans_key):
            yield doc, Origin(source.path, id=doc.user_data.get("id"))
    else:
        for document in parse(name, source):
            yield make_doc(document, nlp, source), Origin.of(document, source.path)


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


def read_gold(path: Path, nlp: Language, options: Options, report: Report) -> list[Doc]:
    """Read the Docs, and fill in the report."""
    docs: list[Doc] = []
    labels_found: Counter[str] = Counter()
    for name, source in open_sources(path, options, report):
        for whole, start in _docs(name, source, nlp):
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
        raise InputError(f"holds no annotated documents{reason}", path)
    _report_labels(labels_found, Source(path, options, report))
    return docs
