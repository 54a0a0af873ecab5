"""From records to documents: tells the kinds of record apart, and sends each to its reader."""

import re
from collections.abc import Iterator

from ..document import Document, Sentence, join
from ..source import Source, show
from ..standoff.offsets import place
from ..tagged.tags import Tagged, decode_tags
from .json_values import Record, read_records
from .keys import Draft, GoldKeys, answer_of, find_texts
from .label_studio import find_controls, is_row, is_task, read_row, read_task
from .with_text import read_draft, with_text
from .with_tokens import read_dygie, read_sentence, tag_key, token_key, with_lists

_JSON = re.compile(r'\s*(```\w*\s*)?(\{\s*"[^"\n]+"\s*:|\[\s*(\{\s*"|\[\s*"|"[^\n]*"\s*,\s*\{|\]\s*$))')


def looks_like_json(source: Source) -> bool:
    return source.name.endswith((".json", ".jsonl", ".jsonlines", ".ndjson")) or bool(
        _JSON.match(source.text)
    )


def parse_json(source: Source) -> Iterator[Document]:
    return read_documents(list(read_records(source)), source)


def _has_relations(record: Record) -> bool:
    values = (record.fields.get(key) for key in ("relations", "relation_mentions"))
    return any(isinstance(value, list) and any(value) for value in values)


class _Reader:
    """Reads a file's records one by one. Tags and offsets wait, as the whole file settles their scheme."""

    def __init__(self, records: list[Record], source: Source) -> None:
        self.source = source
        self.gold_keys = GoldKeys(records, source)
        self.controls = find_controls([record for record in records if is_row(record)], source)
        self.tagged: Tagged = []
        self.unannotated = 0

    def read(self, record: Record) -> Iterator[Draft | Sentence | Document]:
        fields, line = record
        source, answer = self.source.about(record.id), answer_of(record)
        if _has_relations(record):
            source.leave_out("relations", line)
        if is_task(record):
            yield from read_task(record, source)
        elif is_row(record):
            yield from read_row(record, self.controls, source)
        elif answer in ("reject", "ignore"):
            source.leave_out(f"a task with the answer {answer}", line)
        elif isinstance(fields.get("sentences"), list) and "text" not in fields:
            yield from filter(None, [read_dygie(record, source)])
        else:
            keys, tokens = self.gold_keys.of(record), token_key(record)
            if not (keys or answer or (tokens and tag_key(record))):
                self.unannotated += 1
                source.leave_out("a record with no list of entities; an empty list would keep it", line)
            elif tokens:
                self.tagged.append(read_sentence(record, tokens, keys, source))
                yield self.tagged[-1][0]
            else:
                yield read_draft(record, keys, source)


def read_documents(records: list[Record], source: Source) -> Iterator[Document]:
    """The documents of one file's records, in order."""
    records = [with_lists(record, source) for record in records]
    reader = _Reader(records, source)
    found = [(record, item) for record in records for item in reader.read(record)]
    if records and reader.unannotated == len(records):
        raise source.error(
            f"found no entities or tags under the keys {show(list(records[0].fields))}: expected 'text' with "
            "'spans', 'entities' or 'label', or 'tokens' with 'tags' or 'entities'. "
            "--spans-key names another key",
            records[0].line,
        )
    decode_tags(reader.tagged, source)
    drafts = [item for _, item in found if isinstance(item, Draft)]
    texts = find_texts(drafts, source)
    unplaced = [with_text(draft, text, source) for draft, text in zip(drafts, texts, strict=True)]
    place(unplaced, source)
    placed = (item.document for item in unplaced)
    for record, item in found:
        if isinstance(item, Draft):
            document = next(placed)
        elif isinstance(item, Document):
            document = item
        elif item.words:
            marked = "sent_id" in record.fields or "sentence" in record.fields
            document = join([item], spaced=source.options.spaced, marked=marked)
        else:
            document = Document("", record.line)
        document.id = record.id
        yield document
