"""A spaCy augmenter that adds untidy copies of gold examples."""

import random
from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np
from spacy.attrs import DEP, ENT_IOB, ENT_TYPE, HEAD, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example
from spacy.util import registry

from ...formats.untidy import CHANGES, Changed
from ...runtime.entities import output_key, read_entities
from ..silver.labelled import Labelled, hard_example
from ..silver.variation import NamePool, UntidyShares, list_of_names

_INSIDE, _OUTSIDE = 1, 2
_FEWEST_NAMES = 5


def _changed_tokens(doc: Doc, changed: Changed) -> tuple[list[str], list[bool], list[int]]:
    """The words and spaces of the changed text, and for each old token how many whitespace tokens follow."""
    words, spaces, n_added = [], [], []
    for token in doc:
        end = token.idx + len(token)
        start, word_end = changed.offsets[token.idx], changed.offsets[end]
        gap = changed.text[word_end : changed.offsets[end + len(token.whitespace_)]]
        words.append(changed.text[start:word_end])
        spaces.append(gap.startswith(" "))
        extra = gap.removeprefix(" ")
        n_added.append(len(extra[:1]))
        if extra:
            words.append(extra)
            spaces.append(False)
    return words, spaces, n_added


def _copy_annotation(doc: Doc, copy: Doc, places: list[int]) -> None:
    """Old token i is now at `places[i]`. New whitespace hangs from the token before it."""
    parsed = doc.has_annotation("DEP")
    attributes = [ENT_IOB, ENT_TYPE, LEMMA, POS, TAG, MORPH, *([DEP, HEAD] if parsed else [SENT_START])]
    old = doc.to_array(attributes).view(np.int64)
    if parsed:
        old[:, -1] = [places[token.head.i] - places[token.i] for token in doc]
    rows = np.repeat(old, np.diff(places), axis=0)
    for i in sorted(set(range(len(copy))) - set(places)):
        is_inside = i + 1 < len(copy) and rows[i + 1, 0] == _INSIDE
        if rows[i, 0]:
            rows[i, :2] = rows[i + 1, :2] if is_inside else (_OUTSIDE, 0)
        rows[i, -1] = -1 if parsed else 0
    copy.from_array(attributes, rows.view(np.uint64))  # type: ignore[arg-type]


def changed_reference(doc: Doc, changed: Changed) -> Doc:
    """A gold Doc with the changed text, and with all its entities, unknown tokens and grammar."""
    words, spaces, n_added = _changed_tokens(doc, changed)
    copy = Doc(doc.vocab, words, spaces, user_data=dict(doc.user_data))
    places = list(accumulate((1 + n for n in n_added), initial=0))
    _copy_annotation(doc, copy, places)
    for key, group in doc.spans.items():
        spans = [
            Span(copy, places[span.start], places[span.end - 1] + 1, span.label, span_id=span.id)
            for span in group
        ]
        attrs = {"scores": group.attrs["scores"]} if "scores" in group.attrs else {}
        copy.spans[key] = SpanGroup(copy, name=key, spans=spans, attrs=attrs)
    return copy


def as_labelled(reference: Doc, spans_key: str | None) -> Labelled | None:
    """A gold Doc's text with its entities as certain, or None if some of its tokens are unknown."""
    if not reference.has_annotation("ENT_IOB", require_complete=True):
        return None
    return Labelled(reference.text, dict.fromkeys(read_entities(reference, spans_key), 1.0))


@registry.augmenters("spacy_ner_grammar.untidy.v1")
def create_untidy_augmenter(
    lower_case: float = UntidyShares.lower_case,
    capitals: float = UntidyShares.capitals,
    decomposed: float = UntidyShares.decomposed,
    rewrapped: float = UntidyShares.rewrapped,
    lists: float = UntidyShares.lists,
    seed: int = 0,
) -> Callable[[Language, Example], Iterator[Example]]:
    """Yield every example, and after some of them an untidy copy. Each argument is the share that get one.

    The copy is in `lower_case` or `capitals`, has `decomposed` accents, or is `rewrapped` with line breaks
    and double spaces. With `lists` it is a list of names from the examples so far.
    """
    shares = UntidyShares(lower_case, capitals, decomposed, rewrapped, lists)
    rng, pool = random.Random(seed), NamePool()

    def augment(nlp: Language, example: Example) -> Iterator[Example]:
        yield example
        reference, change, key = example.reference, shares.draw(rng), output_key(nlp)
        labelled = as_labelled(reference, key) if lists else None
        if labelled:
            pool.add(labelled)
        if change in CHANGES:
            changed = CHANGES[change](reference.text, rng)
            if changed.text != reference.text:
                yield Example(nlp.make_doc(changed.text), changed_reference(reference, changed))
        elif change and labelled and len(pool) >= _FEWEST_NAMES:
            yield hard_example(nlp, list_of_names(labelled, pool, rng), key)

    return augment
