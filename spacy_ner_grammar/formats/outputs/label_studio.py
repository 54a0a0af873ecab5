"""Label Studio tasks with predictions, for its stock named-entity template."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..texts.records import with_field
from .base import Annotated, Payloads, open_output, to_json


@dataclass(frozen=True)
class LabelStudioWriter:
    model_version: str

    def encode(self, rows: list[Annotated]) -> bytes:
        return ",\n".join(to_json(self._task(row)) for row in rows).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        with open_output(path) as stream:
            stream.write(b"[")
            for i, payload in enumerate(payloads()):
                stream.write(b",\n" if i else b"\n")
                stream.write(payload)
            stream.write(b"\n]\n")

    def _task(self, row: Annotated) -> dict[str, Any]:
        text = row.record.text
        others = {name: value for name, value in row.record.fields.items() if name != row.record.text_field}
        result = [item for i, span in enumerate(row.spans) for item in _regions(span, text, f"e{i}")]
        prediction: dict[str, Any] = {"model_version": self.model_version, "result": result}
        if scores := [span["score"] for span in row.spans if span["score"] is not None]:
            prediction["score"] = min(scores)
        return {"data": with_field(others, "text", text), "predictions": [prediction]}


def _regions(span: dict[str, Any], text: str, name: str) -> list[dict[str, Any]]:
    """A region for each fragment, and a relation from each fragment to the next."""
    score = {} if span["score"] is None else {"score": span["score"]}
    regions = [
        {
            "id": f"{name}f{i}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {"start": start, "end": end, "text": text[start:end], "labels": [span["label"]]},
            **score,
        }
        for i, (start, end) in enumerate(span.get("fragments") or [(span["start"], span["end"])])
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
