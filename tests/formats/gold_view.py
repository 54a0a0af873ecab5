"""Plain views of what was read, to compare with what a test expects."""

import json

from spacy_ner_grammar.runtime.entities import read_entities


def entities(*docs):
    """Each entity as (text, label), by start and then longest first. A gap shows as three dots."""
    return [
        (" ... ".join(doc.text[start:end] for start, end in entity.fragments), entity.label)
        for doc in docs
        for entity in sorted(read_entities(doc, "sc"), key=lambda e: (e.start, -e.end, e.label))
    ]


def notes(report):
    return [(repair.line, repair.message) for repair in report.repairs]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
