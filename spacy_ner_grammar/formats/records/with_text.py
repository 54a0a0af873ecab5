"""JSON records with a text and character offsets: doccano, Prodigy, CLUENER, spaCy and their like."""

from itertools import zip_longest
from typing import Any

from ..document import Document, Name, Range, Rule, Version, locate
from ..source import Source, show
from ..standoff.offsets import Quoted, Unplaced, offset
from .json_values import Record
from .keys import TEXT_KEYS, Draft
from .spans import read_name, read_span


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
    for key in keys:
        entities = _entities(record, key, source)
        names += [entity for entity in entities if isinstance(entity, Name)]
        seen = {span.mention for span in spans}
        new = [entity for entity in entities if isinstance(entity, Quoted) and entity.mention not in seen]
        # Doc.to_json has both ents and spans.
        if spans and new and set(keys) != {"ents", "spans"}:
            source.repair(
                "united several lists of spans, of which --spans-key would choose one",
                record.line,
                show(keys),
            )
        spans += new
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
