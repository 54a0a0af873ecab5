"""The tasks of Label Studio's full JSON export."""

from typing import Any

from .document import Document
from .json_spans import Quoted, read_span
from .offsets import Unplaced
from .records import Record, first_key
from .source import Source, show


def is_task(record: Record) -> bool:
    return isinstance(record.fields.get("data"), dict)


def _objects(value: Any, name: str, line: int, source: Source) -> list[dict[str, Any]]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise source.error(f"expected a list of objects under {name!r}, not {show(value)}", line)
    return value or []


def _regions(annotation: dict[str, Any], line: int, source: Source) -> list[dict[str, Any]]:
    results = _objects(annotation.get("result"), "result", line, source)
    if other := next(
        (r["type"] for r in results if r.get("type") in ("hypertextlabels", "paragraphlabels")), None
    ):
        raise source.error(
            f"the offsets of {other} do not count plain text: only Labels on Text can be read", line
        )
    return [result for result in results if result.get("type", "labels") == "labels"]


def _spans(regions: list[dict[str, Any]], line: int, source: Source) -> list[Quoted]:
    return [span for region in regions for span in read_span(region, line, source)]


def _joined(
    regions: list[dict[str, Any]], relations: list[dict[str, Any]], line: int, source: Source
) -> list[Quoted]:
    """The entities. Regions of one label that `fragment` relations link are one discontinuous entity."""
    read = [read_span(region, line, source) for region in regions]
    index_of = {str(region.get("id")): i for i, region in enumerate(regions) if len(read[i]) == 1}
    groups, unused = [[i] for i in range(len(regions))], False
    for relation in relations:
        ends = [
            index_of[name] for key in ("from_id", "to_id") if (name := str(relation.get(key))) in index_of
        ]
        labels = {read[i][0].mention.label for i in ends}
        if relation.get("labels") != ["fragment"] or len(ends) < 2 or len(labels) > 1:
            unused = True
        elif groups[ends[0]] is not groups[ends[1]]:
            smaller, larger = sorted((groups[i] for i in ends), key=len)
            larger += smaller
            for i in smaller:
                groups[i] = larger
    if unused:
        source.leave_out("relations", line)
    spans = []
    for i, group in enumerate(groups):
        if len(group) == 1:
            spans += read[i]
        elif group[0] == i:
            fragments = sorted(part for member in group for part in read[member][0].mention.fragments)
            spans.append(Quoted(read[i][0].mention._replace(fragments=tuple(fragments))))
    return spans


def _text(data: dict[str, Any], regions: list[dict[str, Any]], line: int, source: Source) -> str:
    """The export does not say which field was shown, but names and quotations nearly always do."""
    targets = tuple({str(region.get("to_name")) for region in regions})
    if len(targets) > 1:
        raise source.error(
            f"the task labels several texts, {show(sorted(targets))}: export one at a time", line
        )
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    quotes = [span.quote for span in _spans(regions[:1], line, source) if span.quote]
    quoting = {key: text for key, text in texts.items() if all(quote in text for quote in quotes)} or texts
    if key := first_key(quoting, (*targets, "text", "ner", "content", "sentence"), str):
        return quoting[key]
    if len(quoting) != 1:
        raise source.error(
            f"cannot tell which of {show(list(data))} in 'data' is the text: name it 'text'", line
        )
    return next(iter(quoting.values()))


def read_task(record: Record, source: Source) -> Unplaced | None:
    fields, line = record
    annotations = _objects(fields.get("annotations", fields.get("completions")), "annotations", line, source)
    done = [item for item in annotations if not item.get("was_cancelled") and not item.get("skipped")]
    if not done:
        source.leave_out("a skipped task" if annotations else "a task with no annotation", line)
        return None
    done = [item for item in done if item.get("ground_truth")] or done
    done.sort(key=lambda item: str(item.get("updated_at") or item.get("created_at") or ""))
    versions = [_regions(item, line, source) for item in done]
    if len({frozenset(span.mention for span in _spans(regions, line, source)) for regions in versions}) > 1:
        source.repair("kept the latest of several annotations that differ", line)
    document = Document(_text(fields["data"], versions[-1], line, source), line)
    relations = [result for result in done[-1].get("result") or [] if result.get("type") == "relation"]
    return Unplaced(document, _joined(versions[-1], relations, line, source), either_unit=True)
