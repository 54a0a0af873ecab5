"""Having a teacher label texts with its probabilities, in parts that are kept for resuming."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import minibatch
from spacy.vocab import Vocab

from ..annotation.fingerprint import model_digest
from ..formats import write_docs
from ..pipeline.base import EntityPipe
from ..pipeline.loading import load_pipeline
from ..pipeline.soft import SOFT_KEY
from ..progress import progress_bar
from ..runtime.spans import write_entities
from .checkpoint import remove_leftovers

LEAST_PROBABILITY = 0.02
_PART_TEXTS = 512


def soft_references(teacher: Language, name: str, texts: list[str]) -> Iterator[Doc]:
    """Each text with every entity that the component `name` finds likely enough, and its probability."""
    pipe = teacher.get_pipe(name)
    assert isinstance(pipe, EntityPipe)
    docs = list(teacher.pipe(texts, disable=teacher.pipe_names[teacher.pipe_names.index(name) :]))
    for doc, scores in zip(docs, pipe.likely_entities(docs, LEAST_PROBABILITY), strict=True):
        reference = Doc(doc.vocab, [token.text for token in doc], [bool(token.whitespace_) for token in doc])
        write_entities(reference, SOFT_KEY, scores)
        yield reference


def teach(teacher: Path, name: str, texts: list[str], folder: Path, vocab: Vocab) -> list[Doc]:
    """A part's file is named after the teacher and its texts, so one that exists is never stale."""
    digest, load = model_digest([teacher]), cache(load_pipeline)
    docs: list[Doc] = []
    remove_leftovers(folder)
    with progress_bar("Teacher", " texts", total=len(texts)) as bar:
        for part in minibatch(texts, _PART_TEXTS):
            path = folder / f"{hashlib.sha256(json.dumps([digest, part]).encode()).hexdigest()[:32]}.spacy"
            if not path.exists():
                write_docs(soft_references(load(teacher), name, part), path)
            docs += DocBin().from_disk(path).get_docs(vocab)
            bar.update(len(part))
    return docs
