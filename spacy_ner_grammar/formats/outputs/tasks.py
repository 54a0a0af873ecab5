"""Tasks for an annotation tool, with the entities filled in: Label Studio, Prodigy and doccano."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from ...errors import InputError, check_choice
from ...files import replacing
from ..collection import with_field
from ..records import plain
from .base import Annotated, Payloads, fragments_of, json_lines, open_output, to_json

TOOLS = {"label-studio": ".json", "prodigy": ".jsonl", "doccano": ".jsonl"}
"""Each tool, and the extension of the file that it imports."""


def choose_tool(output: Path, tool: str | None = None) -> str:
    """The tool that was named or, by the output's extension, Label Studio or Prodigy."""
    tool = tool or ("label-studio" if output.suffix.lower() == ".json" else "prodigy")
    check_choice("--tool", tool, tuple(TOOLS))
    if output.suffix.lower() != TOOLS[tool]:
        raise InputError(
            "name a .json file for Label Studio, or a .jsonl file for Prodigy or doccano", output
        )
    return tool


def write_tasks(rows: Sequence[Annotated], output: Path, tool: str | None, model_version: str) -> None:
    """Write a task for each row, whole or not at all. Label Studio shows `model_version` as their source."""
    tool = choose_tool(output, tool)
    with replacing(output) as temporary:
        if tool == "label-studio":
            writer = LabelStudioWriter(model_version)
            writer.join(lambda: iter([writer.encode(list(rows))]), temporary)
        else:
            tasks = _doccano_tasks(rows) if tool == "doccano" else map(_prodigy_task, rows)
            temporary.write_bytes(json_lines(tasks))


def _task_data(row: Annotated) -> dict[str, Any]:
    """The record, with its text under `text`, where all three tools look for it."""
    others = {name: value for name, value in row.record.fields.items() if name != row.record.text_field}
    return with_field(others, "text", row.record.text)


def _doccano_tasks(rows: Sequence[Annotated]) -> Iterator[dict[str, Any]]:
    """doccano counts UTF-16 units, and its import fails on a field that some rows lack or leave null."""
    records = [plain(_task_data(row)) for row in rows]
    names = {name: None for record in records for name in record}
    for row, record in zip(rows, records, strict=True):
        units = [0, *accumulate(1 + (character > "\uffff") for character in row.record.text)]
        entities = [
            [units[start], units[end], span["label"]]
            for span in row.spans
            for start, end in fragments_of(span)
        ]
        yield with_field(
            {name: "" if record.get(name) is None else record[name] for name in names}, "label", entities
        )


def _prodigy_task(row: Annotated) -> dict[str, Any]:
    """Prodigy wants the tokens, and each span's first and last. A token is cut where an entity ends in it."""
    text = row.record.text
    parts = [(start, end, span) for span in row.spans for start, end in fragments_of(span)]
    edges = {edge for start, end, _ in parts for edge in (start, end)}
    extents: list[tuple[int, int]] = []
    for token in row.doc:
        start, end = token.idx, token.idx + len(token)
        extents += pairwise([start, *(at for at in range(start + 1, end) if at in edges), end])
    starts = [start for start, _ in extents]
    tokens = [
        {"text": text[start:end], "start": start, "end": end, "id": i, "ws": end < after}
        for i, ((start, end), after) in enumerate(zip(extents, [*starts[1:], len(text)], strict=False))
    ]
    spans = [
        {name: value for name, value in span.items() if name not in ("fragments", "text")}
        | {"start": start, "end": end}
        | {"token_start": bisect_left(starts, start), "token_end": bisect_left(starts, end) - 1}
        for start, end, span in parts
    ]
    return with_field(with_field(_task_data(row), "tokens", tokens), "spans", spans)


@dataclass(frozen=True)
class LabelStudioWriter:
    """Tasks with predictions, for Label Studio's stock template for named entities."""

    model_version: str

    def encode(self, rows: list[Annotated]) -> bytes:
        """A task for each row, with commas between."""
        return ",\n".join(to_json(self._task(row)) for row in rows).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the tasks as one JSON list."""
        with open_output(path) as stream:
            stream.write(b"[")
            for i, payload in enumerate(payloads()):
                stream.write(b",\n" if i else b"\n")
                stream.write(payload)
            stream.write(b"\n]\n")

    def _task(self, row: Annotated) -> dict[str, Any]:
        text = row.record.text
        result = [item for i, span in enumerate(row.spans) for item in _regions(span, text, f"e{i}")]
        prediction: dict[str, Any] = {"model_version": self.model_version, "result": result}
        if scores := [span["score"] for span in row.spans if span.get("score") is not None]:
            prediction["score"] = min(scores)
        return {"data": _task_data(row), "predictions": [prediction]}


def _regions(span: dict[str, Any], text: str, name: str) -> list[dict[str, Any]]:
    """A region for each fragment, and a relation from each fragment to the next."""
    score = {} if span.get("score") is None else {"score": span["score"]}
    regions = [
        {
            "id": f"{name}f{i}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text[start:end], "labels": [span["label"]]},
            **score,
            **({"meta": {"text": [span["id"]]}} if span.get("id") else {}),
        }
        for i, (start, end) in enumerate(fragments_of(span))
    ]
    relations = [
        {
            "type": "relation",
            "from_id": a["id"],
            "to_id": b["id"],
            "direction": "right",
            "labels": ["fragment"],
        }
        for a, b in pairwise(regions)
    ]
    return regions + relations
