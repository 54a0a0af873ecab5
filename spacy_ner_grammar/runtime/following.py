"""A span group that survives `merge_entities` and other retokenizing."""

from collections.abc import Iterable

from spacy.tokens import Doc, Span, SpanGroup


class FollowingGroup(SpanGroup):
    """Moves its spans to the Doc's new tokens when their number has changed.

    spaCy leaves a group's token indices stale, and then fails to loop over it or to put the Doc in a DocBin.
    """

    def __init__(self, doc: Doc, *, name: str, attrs: dict, spans: Iterable[Span]) -> None:
        super().__init__(doc, name=name, attrs=attrs, spans=spans)
        self._n_tokens = len(doc)

    def _follow(self) -> None:
        doc, before = self.doc, self._n_tokens
        if before == len(doc):
            return
        self._n_tokens = len(doc)
        # A stale span can be read only on a Doc that is long enough for its indices.
        stand_in = Doc(doc.vocab, words=["_"] * max(before, len(doc)))
        for i, old in enumerate(SpanGroup(stand_in).from_bytes(super().to_bytes())):
            start, end = old.start_char, old.end_char
            new = doc.char_span(start, end, old.label, old.kb_id, alignment_mode="expand", span_id=old.id)
            assert new is not None
            # An entity that is now inside a token keeps its exact characters.
            new.start_char, new.end_char = start, end
            self[i] = new  # type: ignore[index]

    def __getitem__(self, i: int) -> Span:
        self._follow()
        return super().__getitem__(i)

    def to_bytes(self) -> bytes:
        self._follow()
        return super().to_bytes()

    def copy(self, doc: Doc | None = None) -> "FollowingGroup":
        """`Doc.copy` calls this, and its copy may be merged too."""
        self._follow()
        plain = super().copy(doc)
        return FollowingGroup(plain.doc, name=plain.name, attrs=plain.attrs, spans=plain)
