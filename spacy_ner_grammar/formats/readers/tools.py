"""Annotation tools whose exports need more than other key names: Label Studio, Argilla and SageMaker."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ..document import Rule, Version
from ..placing import Quoted
from ..records import Record, lower_keys
from ..source import Source, show
from .fields import Draft, ambiguous, chosen_key, holds_spans, looks_like_spans, objects, read_span

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")

Result = dict[str, Any]


def is_task(record: Record) -> bool:
    """Whether this is a task of the full JSON export."""
    return isinstance(record.fields.get("data"), dict) and "text" not in record.fields


def is_row(record: Record) -> bool:
    """Whether this is a row of the JSON-MIN or CSV export."""
    return {"annotation_id", "annotator"} <= record.fields.keys()


def _version(task: Hashable, annotation: dict[str, Any], number: Any) -> Version:
    """Where a spreadsheet has rewritten the time, the annotation's number still gives the order."""
    time = str(annotation.get("updated_at") or annotation.get("created_at"))
    time = time.replace(" ", "T") if _ISO_TIME.match(time) else ""
    return Version(task, Rule.LATEST, f"{time} {number!s:0>20}", bool(annotation.get("ground_truth")))


def _kind(result: Result) -> str:
    return str(result.get("type", "labels")).lower()


def _value(result: Result) -> dict[str, Any]:
    value = result.get("value")
    return lower_keys(value) if isinstance(value, dict) else lower_keys(result)


def _edges(result: Result) -> str:
    value = _value(result)
    return f"{value.get('start')} {value.get('end')}"


def _regions(results: list[Result], line: int, source: Source) -> list[Result]:
    """The results that mark text with a label. Every other one is counted."""
    labelled = {_edges(result) for result in results if _value(result).get("labels")}
    regions = []
    for result in results:
        kind, value = _kind(result), _value(result)
        if kind in ("hypertextlabels", "paragraphlabels"):
            message = f"the offsets of {kind} do not count plain text: only Labels on Text can be read"
            raise source.error(message, line)
        # On a region that has a label, a taxonomy only adds detail.
        if kind == "taxonomy" and "start" in value and _edges(result) not in labelled:
            paths = value.get("taxonomy")
            paths = paths if isinstance(paths, list) else []
            value["labels"] = ["/".join(map(str, path)) if isinstance(path, list) else path for path in paths]
        elif kind != "labels":
            if kind != "relation":
                source.leave_out(f"a result of the type {kind}", line)
            continue
        if value.get("labels") or value.get("label"):
            regions.append({**result, "value": value})
        else:
            source.repair("dropped a region that has no label", line, show(value.get("text", "")))
    return regions


def _joined(regions: list[Result], relations: list[Result], line: int, source: Source) -> list[Quoted]:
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


def read_task(record: Record, source: Source) -> Iterator[Draft]:
    """Each finished annotation of a task. Its predictions count only if `--spans-key` asks for them."""
    fields, line = record
    key = "annotations" if "annotations" in fields else "completions"
    if source.options.spans_key == "predictions":
        key = "predictions"
    annotations = [lower_keys(item) for item in objects(fields, key, line, source)]
    done = [item for item in annotations if not item.get("was_cancelled") and not item.get("skipped")]
    if annotations and not done:
        source.leave_out("a skipped task", line)
    elif not done and fields.get("predictions"):
        source.leave_out("a task that has only predictions, which --spans-key predictions would read", line)
    elif not done:
        source.leave_out("a task with no annotation", line)
    task = record.id or object()
    for number, annotation in enumerate(done):
        results = [lower_keys(result) for result in objects(annotation, "result", line, source)]
        regions = _regions(results, line, source)
        targets = sorted({str(region.get("to_name")).lower() for region in regions})
        if len(targets) > 1:
            raise source.error(f"the task labels several texts, {show(targets)}: export one at a time", line)
        relations = [result for result in results if _kind(result) == "relation"]
        spans = _joined(regions, relations, line, source)
        version = _version(task, annotation, number)
        yield Draft(record, lower_keys(fields["data"]), spans, version=version, shown="".join(targets))


def _is_control(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    return any("start" in item and {"labels", "taxonomy"} & item.keys() for item in map(lower_keys, value))


def find_controls(rows: Sequence[Record], source: Source) -> set[str]:
    """The keys under which annotators' regions stand, as against spans that were imported with the task."""
    if wanted := chosen_key(rows, source):
        return {wanted}
    controls: set[str] = set()
    for fields, _ in rows:
        keys = list(fields)
        # JSON-MIN has the task's data, its id, the results, and then the annotator. CSV sorts its columns.
        if "id" in keys and keys.index("id") < keys.index("annotator") and keys[-1] != "id":
            keys = keys[keys.index("id") : keys.index("annotator")]
        controls.update(key for key in keys if _is_control(fields[key]))
    everywhere = {key for fields, _ in rows for key, value in fields.items() if _is_control(value)}
    return controls or everywhere


def read_row(record: Record, controls: set[str], source: Source) -> Iterator[Draft]:
    """The row's annotation, if it has one."""
    fields, line = record
    if str(fields["annotation_id"]).strip().lower() in ("", "none", "null", "nan"):
        source.leave_out("a task with no annotation", line)
        return
    results = []
    for key, value in fields.items():
        if key in controls and value:
            for item in map(lower_keys, objects(fields, key, line, source)):
                results.append({"type": "taxonomy" if "taxonomy" in item else "labels", "value": item})
        elif value and (holds_spans(key, value) or looks_like_spans(value)):
            source.leave_out(f"the spans under {key!r}, which --spans-key would choose", line)
    spans = _joined(_regions(results, line, source), [], line, source)
    version = _version(record.id or object(), fields, fields["annotation_id"])
    yield Draft(record, fields, spans, version=version)


def flatten_argilla(record: Record) -> Record:
    """A record of Argilla's nested export as its flat export has it. Any other record is unchanged."""
    match record.fields:
        case {"fields": dict(texts), "responses": dict(responses)}:
            flat: dict[str, Any] = {
                key: record.fields[key] for key in ("id", "status") if key in record.fields
            }
            flat |= lower_keys(texts)
        case _:
            return record
    for question in responses:
        answers = responses[question] if isinstance(responses[question], list) else []
        answers = [answer for answer in answers if isinstance(answer, dict)]
        flat[f"{question.lower()}.responses"] = [answer.get("value") for answer in answers]
        flat[f"{question.lower()}.responses.status"] = [answer.get("status") for answer in answers]
    suggestions = record.fields.get("suggestions")
    for question, suggestion in lower_keys(suggestions).items() if isinstance(suggestions, dict) else ():
        if isinstance(suggestion, dict):
            flat[f"{question}.suggestion"] = suggestion.get("value")
    return Record(flat, record.line)


def find_question(records: Sequence[Record], source: Source) -> str | None:
    """The key of the answers to Argilla's span question, if these records have one."""
    keys: dict[str, None] = {}
    for fields, _ in records:
        for key, value in fields.items():
            if key.endswith(".responses") and isinstance(value, list) and any(map(looks_like_spans, value)):
                keys[key] = None
            elif key.endswith(".suggestion") and looks_like_spans(value):
                keys[key.removesuffix(".suggestion") + ".responses"] = None
    questions = [key.removesuffix(".responses") for key in keys]
    wanted = (source.options.spans_key or "").lower().removesuffix(".responses")
    if wanted in questions:
        return f"{wanted}.responses"
    if chosen_key(records, source):
        return None
    if len(keys) > 1:
        raise ambiguous(questions, records[0].line, source)
    return next(iter(keys), None)


def read_responses(record: Record, key: str, source: Source) -> Iterator[Draft]:
    """Each submitted answer to an Argilla record. Where answers have no status, the record's stands in."""
    fields, line = record
    answers, statuses = (
        value if isinstance(value := fields.get(name), list) else [] for name in (key, f"{key}.status")
    )
    default = (
        "submitted" if str(fields.get("status") or "completed").strip().lower() == "completed" else "pending"
    )
    if not answers:
        source.leave_out("a task with no annotation", line)
    data = {name: value for name, value in fields.items() if not re.search(r"\.(responses|suggestion)", name)}
    task = record.id or object()
    for number, answer in enumerate(answers):
        status = str((statuses[number] if number < len(statuses) else None) or default).lower()
        if status != "submitted" or answer is None:
            source.leave_out("an answer that was not submitted", line, status)
            continue
        spans = [
            span
            for item in objects({key: answer}, key, line, source)
            for span in read_span(item, line, source)
        ]
        yield Draft(
            record, data, spans, version=Version(task, Rule.FULLEST, member=number), either_unit=False
        )


def flatten_sagemaker(record: Record, source: Source) -> Record:
    """A line of a Ground Truth manifest with its text, and each job's entities, at the top level."""
    fields, line = record
    jobs: dict[str, list[Any] | None] = {}
    for job, value in fields.items():
        match value, fields.get(f"{job}-metadata"):
            case _, {"human-annotated": "no"} if job != chosen_key([record], source):
                source.leave_out("a model's labels, which --spans-key would choose", line, job)
                jobs[job] = None
            case {"annotations": {"entities": list(entities)}}, _:
                jobs[job] = entities
    return Record({"text": fields.get("source"), **fields, **jobs}, line) if jobs else record
