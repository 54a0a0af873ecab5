"""Asking any pipeline for its candidates."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from ...runtime.candidates import LEAST_PROBABILITY, Candidates, candidate_pipe
from ...runtime.entities import output_key, read_entities


def find_candidates(
    nlp: Language, texts: Sequence[str], *, spans_key: str | None = None, floor: float = LEAST_PROBABILITY
) -> list[tuple[Doc, Candidates]]:
    """Each text's Doc and candidates, from one run of the network.

    A pipeline that cannot list rivals gives its entities, as certain unless they have scores. So does any
    pipeline for which `spans_key` names a group, or "ents".
    """
    name = None if spans_key else candidate_pipe(nlp)
    skipped = nlp.pipe_names[nlp.pipe_names.index(name) :] if name else []
    # Empty texts go around the pipeline: a batch of nothing else crashes a transformer's listener.
    docs = list(nlp.pipe(filter(None, texts), disable=skipped, batch_size=max(len(texts), 1)))
    if name:
        pipe = nlp.get_pipe(name)
        found = pipe.likely_entities(docs, floor) if docs else []  # type: ignore[attr-defined]
        if getattr(pipe, "cfg", {}).get("overwrite") is False:
            # The component keeps the entities of a ruler before it, and does not list them itself.
            found = [own | _entities(doc, None) for doc, own in zip(docs, found, strict=True)]
    else:
        key = None if spans_key == "ents" else spans_key or output_key(nlp)
        found = [_entities(doc, key) for doc in docs]
    pairs = zip(docs, found, strict=True)
    return [next(pairs) if text else (Doc(nlp.vocab), {}) for text in texts]


def _entities(doc: Doc, key: str | None) -> Candidates:
    return {entity: 1.0 if score is None else score for entity, score in read_entities(doc, key).items()}
