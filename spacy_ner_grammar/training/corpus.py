"""The corpus reader, which runs the frozen upstream components once and keeps their annotation."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from spacy.attrs import DEP, HEAD, LEMMA, MORPH, POS, TAG
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.training.corpus import walk_corpus
from spacy.util import logger, registry

from ..errors import InputError, check_choice
from .pieces import split_document

_GRAMMAR = [LEMMA, POS, TAG, MORPH, HEAD, DEP]
# spaCy builds a new reader for initialising and for training, so the examples are kept with the pipeline.
_EXAMPLES: WeakKeyDictionary[Language, dict[tuple, list[Example]]] = WeakKeyDictionary()


def has_grammar(doc: Doc) -> bool:
    return all(doc.has_annotation(name) for name in ("LEMMA", "POS", "DEP"))


def _input_doc(nlp: Language, reference: Doc, given: str) -> Doc:
    if given == "text":
        return nlp.make_doc(reference.text)
    doc = Doc(
        nlp.vocab, [token.text for token in reference], [bool(token.whitespace_) for token in reference]
    )
    if given == "grammar":
        doc.from_array(_GRAMMAR, reference.to_array(_GRAMMAR))  # type: ignore[arg-type]
    return doc


def _read(nlp: Language, path: Path, given: str, upstream: Sequence[str]) -> list[Example]:
    files = walk_corpus(path, ".spacy")
    if not files:
        raise InputError("not a .spacy file or a folder of them: see `ner-grammar convert`", path)
    documents = (doc for file in files for doc in DocBin().from_disk(file).get_docs(nlp.vocab) if len(doc))
    references = [piece for doc in documents for piece in split_document(doc)]
    if given == "grammar":
        n_sentences, references = len(references), list(filter(has_grammar, references))
        if n_sentences > len(references):
            logger.warning(f"{path}: skipped {n_sentences - len(references)} sentences with no gold grammar")
    forms = ["tokens" if given == "mixed" else given] * len(references)
    if given == "mixed":
        references += references[::6]
        forms += ["text"] * (len(references) - len(forms))
    docs: Iterable[Doc] = map(partial(_input_doc, nlp), references, forms)
    for name in upstream:
        pipe = nlp.get_pipe(name)
        docs = pipe.pipe(docs, batch_size=128) if hasattr(pipe, "pipe") else map(pipe, docs)
    examples = []
    for doc, reference in zip(docs, references, strict=True):
        # Encoder output is most of a Doc's size, and spaCy copies the Doc at every step.
        doc.tensor, doc.user_data = np.zeros((0,), dtype="float32"), {}
        examples.append(Example(doc, reference))
    return examples


@registry.readers("spacy_ner_grammar.Corpus.v1")
def create_reader(
    path: Path | None, given: str = "text", upstream: Sequence[str] = ()
) -> Callable[[Language], Iterable[Example]]:
    """`given` is what the pipeline gets of a gold sentence: its `text`, its `tokens`, its tokens with their
    `grammar`, or `mixed`: tokens, and every sixth once more as text. `upstream` names frozen components.
    """
    check_choice("given", given, ("text", "tokens", "grammar", "mixed"))

    def read(nlp: Language) -> Iterable[Example]:
        if path is None:
            raise InputError("no corpus was given: set --paths.train and --paths.dev")
        kept, key = _EXAMPLES.setdefault(nlp, {}), (str(path), given, tuple(upstream))
        if key not in kept:
            kept[key] = _read(nlp, Path(path), given, upstream)
        return iter(kept[key])

    return read
