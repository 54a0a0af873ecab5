"""From records to documents, whether they came from JSON, a table, Parquet or a Python list."""

import io
import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from ...errors import InputError
from ..document import Document, Mention, Name, Range, Rule, Sentence, Version, join, locate
from ..placing import Quoted, Unplaced, offset, place
from ..records import (
    ARROW_FILE,
    ARROW_STREAM,
    PARQUET,
    Record,
    decode_json,
    first_key,
    lower_keys,
    open_arrow,
    read_batches,
)
from ..source import Source, show
from .fields import (
    TEXT_KEYS,
    Draft,
    GoldKeys,
    ambiguous,
    answer_of,
    find_texts,
    looks_like_spans,
    read_name,
    read_span,
)
from .tags import Tagged, decode_tags
from .tokens import read_dygie, read_sentence, tag_key, token_key, with_lists
from .tools import (
    find_controls,
    find_question,
    flatten_argilla,
    flatten_sagemaker,
    is_row,
    is_task,
    read_responses,
    read_row,
    read_task,
)

_JSON = re.compile(
    r'\s*(```\w*\s*)?(\{\s*"[^"\n]+"\s*:|\[\s*(\{\s*"|\[\s*(\{\s*)?"|"[^\n]*"\s*,\s*\{|\]\s*$))'
)
# Comments, and the fences that a language model puts around its answer.
_BETWEEN = re.compile(r"[\s,\ufeff]*(?:(?:#|//|```)[^\r\n]*[\s,\ufeff]*)*")
_LIST_OF_RECORDS = re.compile(r"\[\s*(?:[{\[\]]|null)")
_LINE_END = re.compile(r"\r\n?|\n")
_WRAPPERS = ("annotations", "data", "documents", "examples", "items", "records", "rows", "tasks", "pubtator3")


def _cluener(labels: dict[str, Any], line: int, source: Source) -> list[Quoted]:
    """{label: {entity text: [[first, last], ...]}}, where `last` is inclusive."""
    spans = []
    for label, names in labels.items():
        if not isinstance(names, dict) or not all(isinstance(places, list) for places in names.values()):
            raise source.error(f"expected CLUENER's names and offsets under {show(label)}", line)
        for name, places in names.items():
            for pair in places:
                if not isinstance(pair, list) or len(pair) != 2:
                    raise source.error(f"expected two offsets for {show(name)}, not {show(pair)}", line)
                end = offset(pair[1], line, source) + 1
                spans += read_span({"start": pair[0], "end": end, "label": label, "text": name}, line, source)
    return spans


def _names_by_label(groups: dict[str, Any], text: str) -> list[Name] | None:
    """{label: [name, ...]}, {label: name} or {name: label}. None for any other object."""
    names = []
    for key, value in groups.items():
        if isinstance(value, str):
            names.append(Name(key, value) if key in text and value not in text else Name(value, key))
        elif isinstance(value, list) and all(type(name) in (str, int, float) for name in value):
            names += [Name(str(name), key) for name in value]
        elif value is not None:
            return None
    return [name for name in names if name.text.strip()]


def _entities(record: Record, key: str, source: Source) -> list[Quoted | Name]:
    fields, line = record
    value = fields[key]
    if isinstance(value, dict):
        text = next((fields[key] for key in TEXT_KEYS if isinstance(fields.get(key), str)), "")
        if isinstance(
            value.get("start"), list
        ):  # Hugging Face keeps a list of objects as an object of lists.
            columns = {name: column for name, column in value.items() if isinstance(column, list)}
            value = [dict(zip(columns, row, strict=True)) for row in zip_longest(*columns.values())]
        elif isinstance(value.get("entities"), list):
            value = value["entities"]
        elif (names := _names_by_label(value, text)) is not None:
            return [*names]
        elif key == "spans":  # Doc.to_json writes groups.
            group = source.options.spans_key if source.options.spans_key in value else "sc"
            for name in sorted(value.keys() - {group}):
                source.leave_out(f"a span group other than {group}", line, name)
            value = value.get(group) or []
        else:
            return [*_cluener(value, line, source)]
    if not isinstance(value, list):
        raise source.error(f"expected a list of entities under {key!r}", line)
    entities: list[Quoted | Name] = []
    for item in value:
        if isinstance(item, dict) and item.get("answer") not in (None, "accept"):
            source.leave_out("a span that was not accepted", line)
        elif isinstance(item, dict) and item.get("entity_type") == "O":  # Presidio's mark for no entity.
            continue
        elif name_only := read_name(item):
            entities.append(name_only)
        else:
            entities += read_span(item, line, source)
    return entities


def _own_tokens(tokens: Any, text: str, line: int, source: Source) -> list[Range] | None:
    if not isinstance(tokens, list) or not tokens:
        return None
    if all(isinstance(token, dict) for token in tokens):
        words = [token.get("text") for token in tokens]
        edges = [(token.get("start"), token.get("end")) for token in tokens]
        if None in words and all(type(start) is type(end) is int for start, end in edges):
            words = [text[start:end] for start, end in edges]
        if all(isinstance(word, str) and word for word in words) and (ranges := locate(words, text)):
            return ranges
    source.repair("tokenized the text afresh, as the record's tokens do not spell it", line)
    return None


def _version(record: Record, keys: list[str]) -> Version | None:
    fields = record.fields
    if fields.get("_input_hash") is not None:  # Prodigy
        return Version(str(fields["_input_hash"]), Rule.MERGED, f"{fields.get('_timestamp') or 0!s:0>20}")
    if "id" in fields and set(keys) <= {"label", "labels", "entities"}:  # doccano
        return Version(record.id, Rule.FULLEST)
    return None


def read_draft(record: Record, keys: list[str], source: Source) -> Draft:
    """The record's entities under `keys`."""
    spans: list[Quoted] = []
    names: list[Name] = []
    groups = record.fields.get("spans")
    if isinstance(groups, dict) and source.options.spans_key in groups:
        keys = ["spans"]
    rivals: dict[frozenset[Mention], str] = {}
    for key in keys:
        entities = _entities(record, key, source)
        quoted = [entity for entity in entities if isinstance(entity, Quoted)]
        names += [entity for entity in entities if isinstance(entity, Name)]
        seen = {span.mention for span in spans}
        spans += [span for span in quoted if span.mention not in seen]
        if len(quoted) == len(entities):
            rivals.setdefault(frozenset(span.mention for span in quoted), key)
    # Doc.to_json has both ents and spans.
    if len(rivals) > 1 and set(keys) != {"ents", "spans"}:
        raise ambiguous(rivals.values(), record.line, source)
    version = None if names else _version(record, keys)
    either_unit = not {"spans", "ents"} & set(keys)
    return Draft(record, record.fields, spans, names, version, either_unit=either_unit)


def with_text(draft: Draft, text: str, source: Source) -> Unplaced:
    """The draft's document, with the tokens and sentences that its record gives."""
    fields, line = draft.record
    source = source.about(draft.record.id)
    document = Document(text, line, id=draft.record.id, names=draft.names, version=draft.version)
    document.tokens = _own_tokens(fields.get("tokens"), text, line, source)
    if isinstance(fields.get("sents"), list):
        starts = (sent.get("start") if isinstance(sent, dict) else sent for sent in fields["sents"])
        document.sentence_starts = [offset(start, line, source) for start in starts]
    if fields.get("_view_id") == "ner":  # Prodigy asked about one span, and about nothing else.
        document.unknown = [(0, len(text))]
    return Unplaced(document, draft.spans, draft.either_unit)


def looks_like_json(source: Source) -> bool:
    """Whether the file is named as JSON, or starts with a record."""
    return source.name.endswith((".json", ".jsonl", ".jsonlines", ".ndjson", ".manifest")) or bool(
        _JSON.match(source.text)
    )


def parse_json(source: Source) -> Iterator[Document]:
    """Read a JSON or JSONL file of records."""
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
        self.question = find_question(records, source)
        self.tagged: Tagged = []
        self.unannotated = 0

    def read(self, record: Record) -> Iterator[Draft | Sentence | Document]:
        fields, line = record
        source, answer = self.source.about(record.id), answer_of(record)
        if _has_relations(record):
            source.leave_out("relations", line)
        if is_task(record):
            yield from read_task(record, source)
        elif self.question:
            yield from read_responses(record, self.question, source)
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


def _no_gold(records: list[Record], source: Source) -> InputError:
    """The error for a file in which no record is annotated. It points to a list that may be meant as gold."""
    start = "found no entities or tags"
    for fields, line in records:
        for key, value in fields.items():
            if looks_like_spans(value):
                advice = f"those under {key!r} seem to be a model's, and --spans-key {key} would read them"
                return source.error(f"{start}: {advice}", line)
            if isinstance(value, list) and value and isinstance(value[0], dict | list) and key != "tokens":
                advice = f"{show(value[0])} under {key!r} is not a span with a start, an end and a label"
                return source.error(f"{start}: {advice}", line)
    return source.error(
        f"{start} under the keys {show(list(records[0].fields))}: expected 'text' with 'spans', 'entities' "
        "or 'label', or 'tokens' with 'tags' or 'entities'. --spans-key names another key",
        records[0].line,
    )


def read_documents(records: list[Record], source: Source) -> Iterator[Document]:
    """The documents of one file's records, in order."""
    records = [flatten_argilla(record) for record in records]
    records = [with_lists(flatten_sagemaker(record, source), source) for record in records]
    reader = _Reader(records, source)
    found = [(record, item) for record in records for item in reader.read(record)]
    if records and reader.unannotated == len(records):
        raise _no_gold(records, source)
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


def _values(source: Source) -> Iterator[tuple[Any, int]]:
    """Values one after another, or the items of a list. Reading them singly gives each its line."""
    text = source.text
    at = counted = 0
    line, in_list = 1, False
    while (gap := _BETWEEN.match(text, at)) and (at := gap.end()) < len(text):
        line, counted = line + len(_LINE_END.findall(text, counted, at)), at
        if text[at] == "]" if in_list else _LIST_OF_RECORDS.match(text, at):
            at, in_list = at + 1, not in_list
            continue
        try:
            value, end, was_mended = decode_json(text, at)
        except json.JSONDecodeError as error:
            line += len(_LINE_END.findall(text, at, error.pos)) if in_list or "\n" in text[at : at + 3] else 0
            raise source.error(
                f"not valid JSON: {error.msg} near {show(text[error.pos : error.pos + 30])}", line
            ) from None
        except ValueError as error:
            raise source.error(str(error), line) from None
        if was_mended:
            source.repair("replaced half of a surrogate pair with U+FFFD", line)
        yield value, line
        at = end
    if in_list:
        raise source.error("not valid JSON: the list is never closed. Is the file cut short?", line)


def _unwrap(value: Any) -> list[Any]:
    """The records in {"data": [...]} and its like, or the value itself."""
    if isinstance(value, dict):
        fields = lower_keys(value)
        own = {"text", "content", "tokens", "words", "sentence", "sentences", "passages"} & fields.keys()
        if (
            not own
            and not isinstance(fields.get("data"), dict)
            and (key := first_key(fields, _WRAPPERS, list))
        ):
            return fields[key]
    return [value]


def as_records(value: Any, line: int, source: Source) -> Iterator[Record]:
    """The records that a JSON value stands for, with their keys in lower case."""
    for item in _unwrap(value):
        match item:
            case dict():
                yield Record(lower_keys(item), line)
            case [str(text), dict(fields)]:
                yield Record({**lower_keys(fields), "text": text}, line)
            case [{"text": str(), "ner": _}, *_] if all(isinstance(token, dict) for token in item):
                # Stanza's sentence. The words inside a multiword token have no tag of their own.
                tokens = [token for token in item if "ner" in token]
                words, tags = [token.get("text") for token in tokens], [token["ner"] for token in tokens]
                yield Record({"sentence": words, "ner": tags}, line)
            case None | []:
                source.leave_out("a record that is null", line)
            case _:
                raise source.error(f"expected a record in braces, not {show(item)}", line)


def read_records(source: Source) -> Iterator[Record]:
    """The records of a JSON or JSONL file."""
    return (record for value, line in _values(source) for record in as_records(value, line, source))


def looks_like_arrow(source: Source) -> bool:
    """Whether the file is named as Parquet or Arrow, or starts as one does."""
    if source.name.endswith((".parquet", ".arrow")):
        return True
    is_parquet = source.data.startswith(PARQUET) and source.data.endswith(PARQUET)
    return is_parquet or source.data.startswith((ARROW_FILE, ARROW_STREAM))


def _features(metadata: dict[bytes, bytes] | None) -> Any:
    """What Hugging Face's `datasets` noted about each column."""
    match json.loads((metadata or {}).get(b"huggingface", b"{}")):
        case {"info": {"features": features}}:
            return features
    return None


def _with_names(value: Any, feature: Any) -> Any:
    """Replace each class's number by its name. A negative number stands for no label."""
    match value, feature:
        case list(), [inner] | {"feature": inner}:
            return [_with_names(item, inner) for item in value]
        case list(), dict():
            return [_with_names(item, feature) for item in value]
        case dict(), {"feature": dict(inner), "_type": str()}:
            return _with_names(value, inner)
        case dict(), dict():
            return {key: _with_names(item, feature.get(key)) for key, item in value.items()}
        case int(), {"names": list(names)} if value < len(names):
            return names[value] if value >= 0 else None
    return value


def parse_arrow(source: Source) -> Iterator[Document]:
    """Read Parquet or Arrow, as Hugging Face's `datasets` and `ner-grammar annotate` write them."""
    import pyarrow as pa

    try:
        schema, batches = open_arrow(io.BytesIO(source.data))
        features = None if source.options.tag_names else _features(schema.metadata)
        held, size = [], 0
        for batch in batches:
            size += batch.nbytes
            source.check_size(size)
            held.append(batch)
    except (pa.ArrowException, OSError, OverflowError, UnicodeError, json.JSONDecodeError) as error:
        raise source.error(f"not a Parquet or Arrow file, or a damaged one ({error})") from None
    rows = source.well_formed(read_batches(held))
    return read_documents(
        [Record(lower_keys(_with_names(row, features)), line) for row, line in rows], source
    )
