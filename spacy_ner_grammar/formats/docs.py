"""Gold Docs, made from parsed documents or loaded from spaCy's DocBin."""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any, cast

from spacy.attrs import ENT_IOB, SENT_START
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, DocBin, Span
from spacy.util import filter_spans
from spacy.vocab import Vocab
from thinc.types import Ints2d

from ..runtime.entities import GOLD_KEY, discontinuous_key, read_entities
from . import streams
from .cleaning import check_nesting
from .collection import TextRecord
from .document import Document, Grammar, Range, locate
from .labels import LabelMap
from .outputs.base import Annotated
from .placing import place_names
from .source import Report, Source, show

DISCONTINUOUS_KEY = discontinuous_key(GOLD_KEY)
# spaCy's rule-based tokenizer takes quadratic time on a run with no whitespace.
_LONG_RUN = re.compile(r"(?<!\S)\S{501,}")


def _tokenize(document: Document, nlp: Language, source: Source) -> list[Range]:
    text = document.text
    runs = _LONG_RUN.finditer(text) if isinstance(nlp.tokenizer, Tokenizer) else ()
    cuts = [0, *(at for run in runs for at in range(run.start() + 500, run.end(), 500)), len(text)]
    words = [token.text for start, end in pairwise(cuts) for token in nlp.tokenizer(text[start:end])]
    ranges = locate([word for word in words if not word.isspace()], text)
    if ranges is None:
        raise source.error(f"the tokenizer for {nlp.lang!r} changes this text", document.line)
    return ranges


def _split_at_entities(tokens: list[Range], document: Document, source: Source) -> list[Range]:
    text, starts = document.text, [start for start, _ in tokens]
    cuts: dict[int, set[int]] = {}
    for mention in document.mentions:
        for edge in (edge for fragment in mention.fragments for edge in fragment):
            i = bisect_right(starts, edge) - 1
            start, end = tokens[i]
            if start < edge < end and edge not in cuts.setdefault(i, set()):
                cuts[i].add(edge)
                halves = "|".join((text[max(start, edge - 30) : edge], text[edge : min(end, edge + 30)]))
                source.repair("split a token at an entity's edge", mention.line, show(halves))
    return [
        pair
        for i, (start, end) in enumerate(tokens)
        for pair in pairwise([start, *sorted(cuts.get(i, ())), end])
    ]


def _with_whitespace(tokens: Sequence[Range], text: str) -> list[Range]:
    """A Doc holds one space after a token. Any other whitespace is a token of its own."""
    result, at = [], 0
    for start, end in [*tokens, (len(text), len(text))]:
        at += 0 < at < start and text[at] == " "
        result += [(at, start)] if at < start else []
        result += [(start, end)] if start < end else []
        at = end
    return result


def _grammar(document: Document, tokens: Sequence[Range]) -> dict[str, Any]:
    """The Doc's keyword arguments. Whitespace, or a piece cut from a word, hangs on the word before it."""
    own = document.tokens or []
    position = {start: i for i, (start, _) in enumerate(tokens)}
    rows = [Grammar()] * len(tokens)
    heads: list[int | None] = [None] * len(tokens)
    for i, grammar in enumerate(document.grammar):
        at = position[own[i][0]]
        rows[at] = grammar
        if grammar.dep:
            heads[at] = position[own[i + grammar.head][0]]
            for extra in range(at + 1, position[own[i + 1][0]] if i + 1 < len(own) else len(tokens)):
                rows[extra], heads[extra] = Grammar(dep="dep"), at
    columns: dict[str, list] = {
        "lemmas": [row.lemma for row in rows],
        "pos": [row.pos for row in rows],
        "tags": [row.tag for row in rows],
        "morphs": [row.morph for row in rows],
        "deps": [row.dep or None for row in rows],
    }
    columns = {name: values for name, values in columns.items() if any(values)}
    if "pos" in columns:
        columns.setdefault("morphs", [""] * len(rows))
    return {**columns, "heads": heads} if "deps" in columns else columns


def set_sentence_starts(doc: Doc, starts: Iterable[int]) -> None:
    """Set them in one pass, over any that the dependencies imply."""
    flags = doc.to_array(SENT_START).astype("int64")
    flags[:] = -1
    flags[[0, *starts]] = 1
    doc.from_array([SENT_START], cast(Ints2d, flags.astype("uint64")))


def set_entities(doc: Doc, spans: list[Span], unknown: Iterable[int]) -> None:
    """Put all the spans in the gold group, and the longest in `doc.ents`."""
    doc.spans[GOLD_KEY] = spans
    longest = filter_spans(spans)
    covered = {i for span in longest for i in range(span.start, span.end)}
    doc.set_ents(longest, missing=[doc[i : i + 1] for i in unknown if i not in covered], default="outside")


def make_doc(document: Document, nlp: Language, source: Source) -> Doc:
    """The document as a gold Doc. It is tokenized if its file gave no tokens, and cut at entities' edges."""
    text = document.text
    tokens = document.tokens or _tokenize(document, nlp, source)
    if document.names:
        place_names(document, tokens, source)
    tokens = _with_whitespace(_split_at_entities(tokens, document, source), text)
    starts = [start for start, _ in tokens]
    doc = Doc(
        nlp.vocab,
        words=[text[start:end] for start, end in tokens],
        spaces=[end < after for (_, end), after in zip(tokens, [*starts[1:], len(text)], strict=True)],
        **(_grammar(document, tokens) if document.grammar else {}),
    )
    if document.grammar:
        # An empty analysis is a value, which only words with a part of speech have.
        for token in doc:
            if not token.pos and not len(token.morph):
                token.set_morph(None)  # type: ignore[attr-defined]

    def indices(start: int, end: int) -> range:
        return range(bisect_left(starts, start), bisect_left(starts, end))

    if document.sentence_starts:
        firsts = (bisect_left(starts, start) for start in document.sentence_starts)
        set_sentence_starts(doc, (i for i in firsts if i < len(doc)))
    spans: list[Span] = []
    fragments: list[Span] = []
    for number, mention in enumerate(document.mentions):
        found = [indices(*fragment) for fragment in mention.fragments]
        if len(found) == 1:
            spans.append(Span(doc, found[0].start, found[0].stop, mention.label))
        else:
            fragments += [Span(doc, r.start, r.stop, mention.label, span_id=f"d{number}") for r in found]
    unknown = (
        range(bisect_right(starts, start) - 1, bisect_left(starts, end)) for start, end in document.unknown
    )
    set_entities(doc, spans, {i for touched in unknown for i in touched})
    if fragments:
        doc.spans[DISCONTINUOUS_KEY] = fragments
    if document.id is not None:
        doc.user_data["id"] = document.id
    return doc


def is_annotated(doc: Doc) -> bool:
    """False if the Doc is unknown throughout: beside an empty span group it would read as all O."""
    return bool(doc.to_array(ENT_IOB).any()) or DISCONTINUOUS_KEY in doc.spans


def relabel(doc: Doc, labels: LabelMap) -> list[str]:
    """Apply `labels` to a gold Doc, and return the old label of each entity that it had."""
    gold = read_entities(doc, GOLD_KEY)
    spans: list[Span] = []
    fragments: list[Span] = []
    for number, entity in enumerate(labels.entities(gold)):
        span_id = f"d{number}" if len(entity.fragments) > 1 else 0
        for start, end in entity.fragments:
            span = cast(Span, doc.char_span(start, end, entity.label, span_id=span_id))
            (fragments if span_id else spans).append(span)
    set_entities(doc, spans, (doc.to_array(ENT_IOB) == 0).nonzero()[0].tolist())
    doc.spans.pop(DISCONTINUOUS_KEY, None)
    if fragments:
        doc.spans[DISCONTINUOUS_KEY] = fragments
    return [entity.label for entity in gold]


def count_doc(doc: Doc, report: Report) -> None:
    """Add a gold Doc's tokens and entities to the report."""
    report.documents += 1
    report.tokens += len(doc)
    report.unknown_tokens += int((doc.to_array(ENT_IOB) == 0).sum())
    reach = 0
    for span in sorted(doc.spans[GOLD_KEY], key=lambda span: (span.start, -span.end)):
        report.labels[span.label_] += 1
        report.nested += span.end <= reach
        reach = max(reach, span.end)
    discontinuous = {(span.id, span.label_) for span in doc.spans.get(DISCONTINUOUS_KEY, [])}
    report.labels.update(label for _, label in sorted(discontinuous))
    report.discontinuous += len(discontinuous)


def _load(source: Source, vocab: Vocab) -> list[Doc]:
    try:
        size = len(zlib.decompressobj().decompress(source.data, streams.MAX_BYTES + 1))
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
    """A DocBin's Docs, with their gold from `spans_key`, or else from `doc.ents` and the usual group."""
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


def as_annotated(doc: Doc, number: int) -> Annotated:
    """A gold Doc as a row for the writers. Unknown stretches get the label ?, so that they are read back."""
    spans: list[dict[str, Any]] = []
    for entity in read_entities(doc, GOLD_KEY if GOLD_KEY in doc.spans else None):
        fragments = {"fragments": entity.fragments} if len(entity.fragments) > 1 else {}
        spans.append({"start": entity.start, "end": entity.end, "label": entity.label, **fragments})
    if doc.has_annotation("ENT_IOB"):
        for is_known, run in groupby(doc, key=lambda token: token.ent_iob != 0):
            if not is_known:
                tokens = list(run)
                spans.append({"start": tokens[0].idx, "end": tokens[-1].idx + len(tokens[-1]), "label": "?"})
    spans.sort(key=lambda span: (span["start"], -span["end"]))
    # A tool gives its tasks an `id` of its own.
    fields = {"doc_id": doc.user_data["id"]} if "id" in doc.user_data else {}
    return Annotated(TextRecord("", number, {**fields, "text": doc.text}, "text"), spans, doc)
