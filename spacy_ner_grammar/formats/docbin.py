"""spaCy's DocBin, with gold in `doc.ents`, in a span group, or in both."""

import zlib
from typing import cast

from spacy.attrs import ENT_IOB, SENT_START
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from thinc.types import Ints2d

from ..runtime.entities import GOLD_KEY, discontinuous_key
from . import source as limits
from .cleaning import check_nesting
from .docs import DISCONTINUOUS_KEY, set_entities
from .source import Source


def _load(source: Source, vocab: Vocab) -> list[Doc]:
    try:
        size = len(zlib.decompressobj().decompress(source.data, limits.MAX_BYTES + 1))
    except zlib.error:
        raise source.error("not a spaCy DocBin, or a damaged one") from None
    source.check_size(size)
    try:
        docbin = DocBin(store_user_data=True).from_bytes(source.data)
        docs = list(docbin.get_docs(vocab))
    except Exception as error:  # What a damaged file raises depends on where the damage is.
        raise source.error(f"not a spaCy DocBin, or a damaged one ({type(error).__name__})") from None
    if SENT_START in docbin.attrs:
        # spaCy derives sentences from the heads, and so loses those that have no parse.
        for doc, array in zip(docs, docbin.tokens, strict=True):
            if len(doc) and doc.has_annotation("DEP"):
                doc.from_array([SENT_START], cast(Ints2d, array[:, docbin.attrs.index(SENT_START)].copy()))
    return docs


def _check_key(docs: list[Doc], spans_key: str | None, source: Source) -> None:
    keys = sorted({key for doc in docs for key, group in doc.spans.items() if len(group)})
    if spans_key is not None:
        if not any(spans_key in doc.spans for doc in docs):
            raise source.error(f"has no span group {spans_key!r}. The keys found are {keys}")
    elif not any(doc.ents for doc in docs) and not {GOLD_KEY, DISCONTINUOUS_KEY} & set(keys):
        if keys:
            raise source.error(
                f"has no entities in doc.ents or doc.spans[{GOLD_KEY!r}]. The keys found are {keys}: "
                "name the gold one with `ner-grammar convert --spans-key`"
            )
        if docs and not any(GOLD_KEY in doc.spans or doc.to_array(ENT_IOB).any() for doc in docs):
            raise source.error(
                "has no entity annotation: doc.ents was never set, and there are no span groups"
            )


def read_docbin(source: Source, vocab: Vocab, spans_key: str | None) -> list[Doc]:
    docs = _load(source, vocab)
    _check_key(docs, spans_key, source)
    key = spans_key or GOLD_KEY
    # Where the gold is only a span group, `doc.ents` that were never set do not mean "unknown".
    partial = spans_key is None and any(doc.to_array(ENT_IOB).any() for doc in docs)
    for number, doc in enumerate(docs, 1):
        spans = [*doc.spans.get(key, ()), *(doc.ents if spans_key is None else ())]
        if any(not span.label or span.start >= span.end for span in spans):
            source.repair("dropped spans that have no label or no text", None, f"document {number}")
        distinct = {(s.start, -s.end, s.label): s for s in spans if s.label and s.start < s.end}
        spans = sorted(distinct.values(), key=lambda span: (span.start, -span.end))
        check_nesting(((span.start, span.end, None) for span in spans), source)
        unknown = (doc.to_array(ENT_IOB) == 0).nonzero()[0].tolist()
        if len(unknown) == len(doc) and (spans or not partial):
            unknown = []
        set_entities(doc, spans, unknown)
        if spans_key is not None and spans_key != GOLD_KEY:
            doc.spans.pop(DISCONTINUOUS_KEY, None)
            if fragments := list(doc.spans.get(discontinuous_key(spans_key), ())):
                doc.spans[DISCONTINUOUS_KEY] = fragments
    return [doc for doc in docs if len(doc)]
