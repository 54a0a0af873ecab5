"""What the pipeline is given of each gold sentence: its text, its tokens, or its tokens and grammar."""

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from .gold import Sentence
from .passages import Passage

INPUT_NAMES = {"text": "raw text", "tokens": "gold tokens", "grammar": "gold grammar"}

_GRAMMAR = {"doc.sents"} | {
    f"token.{name}" for name in ("lemma", "pos", "tag", "morph", "head", "dep", "is_sent_start")
}


def usable_sentences(sentences: list[Sentence], given: str) -> list[Sentence]:
    if given != "grammar":
        return sentences
    usable = [sentence for sentence in sentences if _has_grammar(sentence)]
    if not any(sentence.entities for sentence in usable):
        raise InputError(
            "scoring on gold grammar needs lemmas, parts of speech and dependencies, and no gold sentence "
            "with an entity has all three. Use a CoNLL-U file, or give the pipeline text or tokens."
        )
    return usable


def _has_grammar(sentence: Sentence) -> bool:
    words = [token for token in sentence.span if not token.is_space]
    return any(token.lemma for token in words) and all(token.pos and token.dep for token in words)


def disabled_components(nlp: Language, given: str) -> list[str]:
    """The components that would overwrite what is given."""
    if given != "grammar":
        return []
    metas = {name: nlp.get_pipe_meta(name) for name in nlp.pipe_names}
    # The attribute ruler sets lemmas and parts of speech without declaring it.
    return [
        name
        for name, meta in metas.items()
        if meta.factory == "attribute_ruler" or _GRAMMAR.intersection(meta.assigns)
    ]


def make_input(nlp: Language, passage: Passage, given: str) -> Doc:
    """The Doc that the pipeline gets. Only raw text comes in passages of several sentences."""
    if given == "text":
        if len(passage.text) > nlp.max_length:
            raise InputError(
                f"{passage.name} has {len(passage.text):,} characters, and the pipeline takes "
                f"at most {nlp.max_length:,}. Split the document, or mark its sentences."
            )
        return nlp.make_doc(passage.text)
    [sentence] = passage.sentences
    span = sentence.span
    words = [token.text for token in span]
    spaces = [bool(token.whitespace_) for token in span[:-1]] + [False]
    if given == "tokens":
        return Doc(nlp.vocab, words, spaces)
    return Doc(
        nlp.vocab,
        words,
        spaces,
        lemmas=[token.lemma_ for token in span],
        pos=[token.pos_ for token in span],
        tags=[token.tag_ for token in span],
        morphs=[str(token.morph) for token in span],
        heads=[(t.head.i if span.start <= t.head.i < span.end else t.i) - span.start for t in span],
        deps=[token.dep_ for token in span],
    )
