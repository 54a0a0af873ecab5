"""JSON records with a text and character offsets: doccano, Prodigy, CLUENER, spaCy and their like."""

from typing import Any

from .document import Document, Range, locate
from .json_spans import Quoted, offset, read_span, span_keys
from .offsets import Unplaced
from .records import Record, first_key
from .source import Source, show

TEXT_KEYS = ("text", "content", "sentence", "data", "document", "raw_text", "ner")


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


def _spans(key: str, value: Any, line: int, source: Source) -> list[Quoted]:
    if isinstance(value, dict) and key == "spans":  # Doc.to_json writes groups.
        for name in sorted(value.keys() - {"sc"}):
            source.leave_out("a span group other than sc", line, name)
        value = value.get("sc") or []
    elif isinstance(value, dict):
        if not isinstance(value.get("entities"), list):
            return _cluener(value, line, source)
        value = value["entities"]
    if not isinstance(value, list):
        raise source.error(f"expected a list of entities under {key!r}", line)
    spans = []
    for item in value:
        if isinstance(item, dict) and item.get("answer", "accept") != "accept":
            source.leave_out("a span that was not accepted", line)
        else:
            spans += read_span(item, line, source)
    return spans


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


def read_text_record(record: Record, source: Source) -> Unplaced | None:
    fields, line = record
    answer = str(fields.get("answer", "accept")).lower()
    if answer in ("reject", "ignore"):
        source.leave_out(f"a task with the answer {answer}", line)
        return None
    key = first_key(fields, TEXT_KEYS, str)
    if key is None:
        raise source.error(
            f"the record has no string under 'text' and no list under 'tokens': {show(fields)}", line
        )
    text = fields[key]
    document = Document(text, line, tokens=_own_tokens(fields.get("tokens"), text, line, source))
    if isinstance(fields.get("sents"), list):
        starts = (sent.get("start") if isinstance(sent, dict) else sent for sent in fields["sents"])
        document.sentence_starts = [offset(start, line, source) for start in starts]
    if fields.get("_view_id") == "ner":  # Prodigy asked about one span, and about nothing else.
        document.unknown = [(0, len(text))]
    spans: list[Quoted] = []
    keys = span_keys(record)
    for key in keys:
        seen = {span.mention for span in spans}
        spans += [span for span in _spans(key, fields[key], line, source) if span.mention not in seen]
    return Unplaced(document, spans, either_unit=not {"spans", "ents"} & set(keys))
