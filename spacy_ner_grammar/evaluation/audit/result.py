"""What `audit` returns."""

import json
from collections import Counter
from collections.abc import Mapping

from ...formats.origins import Origin
from ..report.rendering import in_frame
from .page import render_audit
from .ranking import Doubt
from .suspects import make_suspect

N_PRINTED = 10


class AuditResult:
    """`suspects` are likely annotation errors, the likeliest first. A notebook shows them as a page."""

    def __init__(
        self,
        doubts: list[Doubt],
        origins: Mapping[int, Origin | None],
        *,
        data: str,
        method: str,
        warnings: list[str],
    ) -> None:
        """`origins` are by sentence number. `method` is a sentence on what was checked, and how."""
        self.suspects = [
            make_suspect(doubt, origins[doubt.mistake.prediction.sentence.number]) for doubt in doubts
        ]
        self.warnings = warnings
        self._mistakes = [doubt.mistake for doubt in doubts]
        self._data = data
        self._method = method

    def to_jsonl(self) -> str:
        """A line of JSON for each suspect."""
        return "".join(json.dumps(suspect.to_json(), ensure_ascii=False) + "\n" for suspect in self.suspects)

    def to_html(self) -> str:
        """One page that needs no network."""
        return render_audit(
            self.suspects, self._mistakes, data=self._data, method=self._method, warnings=self.warnings
        )

    def __str__(self) -> str:
        counts = Counter(suspect.kind.replace("_", " ") for suspect in self.suspects)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        lines = [self._method, f"Suspects: {kinds or 'none'}."]
        lines += [f"  {suspect}" for suspect in self.suspects[:N_PRINTED]]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])

    def __repr__(self) -> str:
        return f"<AuditResult: suspects: {len(self.suspects):,}>"

    def _repr_html_(self) -> str:
        return in_frame(self.to_html())
