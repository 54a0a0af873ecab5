"""JSON and JSONL: tells the kinds of record apart, and sends each to its reader."""

from collections.abc import Iterator

from .document import Document, Sentence, join
from .json_spans import span_keys
from .label_studio import is_task, read_task
from .offsets import Unplaced, place
from .records import Record, first_key, read_records
from .source import Source, show
from .tags import Tagged, decode_tags
from .text_json import read_text_record
from .token_json import read_dygie, read_sentence, tag_key, token_key


def _is_annotated(record: Record) -> bool:
    has_tags = token_key(record) and tag_key(record)
    return bool(has_tags or span_keys(record) or is_task(record) or {"answer", "ners"} & record.fields.keys())


def _has_relations(record: Record) -> bool:
    values = (record.fields.get(key) for key in ("relations", "relation_mentions"))
    return any(isinstance(value, list) and any(value) for value in values)


def parse_json(source: Source) -> Iterator[Document]:
    return read_documents(list(read_records(source)), source)


def read_documents(records: list[Record], source: Source) -> Iterator[Document]:
    # Tools leave the key out of a record that has no entities, so only a file without it is a fault.
    if records and not any(map(_is_annotated, records)):
        raise source.error(
            f"found no entities or tags under the keys {show(list(records[0].fields))}: expected 'text' with "
            "'spans', 'entities' or 'label', or 'tokens' with 'tags' or 'entities'",
            records[0].line,
        )
    found: list[tuple[Record, Document | Sentence]] = []
    unplaced: list[Unplaced] = []
    tagged: Tagged = []
    for record in records:
        if _has_relations(record):
            source.leave_out("relations", record.line)
        if isinstance(record.fields.get("sentences"), list) and "text" not in record.fields:
            if document := read_dygie(record, source):
                found.append((record, document))
        elif key := token_key(record):
            tagged.append(read_sentence(record, key, source))
            found.append((record, tagged[-1][0]))
        elif item := (read_task if is_task(record) else read_text_record)(record, source):
            unplaced.append(item)
            found.append((record, item.document))
    decode_tags(tagged, source)
    place(unplaced, source)
    for (fields, line), parsed in found:
        if isinstance(parsed, Sentence):
            marked = "sent_id" in fields or "sentence" in fields
            spaced = source.options.spaced
            parsed = join([parsed], spaced=spaced, marked=marked) if parsed.words else Document("", line)
        if key := first_key(fields, ("doc_id", "doc_key", "orig_id", "org_id", "id"), (str, int)):
            parsed.id = str(fields[key])
        yield parsed
