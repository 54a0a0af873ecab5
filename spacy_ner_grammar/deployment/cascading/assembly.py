"""Putting two pipelines together as one."""

from typing import Any

from spacy.language import Language

from ...errors import InputError
from ...runtime.candidates import candidate_pipe
from ...runtime.cascade.component import FACTORY, Cascade
from ...runtime.recognisers.base import Recogniser

NAME = "cascade"


def _recogniser(nlp: Language, role: str) -> Any:
    name = candidate_pipe(nlp)
    if name is None:
        raise InputError(f"the {role} pipeline needs a norg, bem_ner or tcaa, and has only {nlp.pipe_names}")
    return nlp.get_pipe(name)


def assemble(fast: Language, slow: Language, **settings: Any) -> Cascade:
    """Change `fast` so that a cascade stands in for its recogniser, and return that component."""
    first, second = _recogniser(fast, "fast"), _recogniser(slow, "slow")
    if not isinstance(first, Recogniser):
        raise InputError(
            "the fast pipeline is a cascade already. For three stages, give a cascade as the slow one."
        )
    if set(first.labels) != set(second.labels):
        only_fast = ", ".join(sorted(set(first.labels) - set(second.labels))) or "none"
        only_slow = ", ".join(sorted(set(second.labels) - set(first.labels))) or "none"
        raise InputError(
            f"the two stages must have the same labels. Only the fast one has: {only_fast}. "
            f"Only the slow one has: {only_slow}."
        )
    fast.disable_pipe(first.name)
    inherited = {
        "first": first.name,
        "spans_key": first.cfg["spans_key"],
        "threshold": first.cfg["threshold"],
    }
    cascade = fast.add_pipe(FACTORY, NAME, after=first.name, config=inherited | settings)
    assert isinstance(cascade, Cascade)
    cascade.second = slow
    for key in "sources", "requirements":
        own = fast.meta.get(key, [])
        fast.meta[key] = own + [item for item in slow.meta.get(key, []) if item not in own]
    return cascade
