"""The text that a teacher labels: the user's collection, and training sentences with other names."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation.options import AnnotationOptions
from ..errors import InputError
from ..formats.splitting import split_document
from ..formats.texts.collection import Collection, count_records, from_file, from_folder
from ..formats.texts.records import Reject


def open_texts(path: Path, options: AnnotationOptions) -> Collection:
    if not path.exists():
        raise InputError("no such file or folder", path)
    return from_folder(path, *options[:2]) if path.is_dir() else from_file(path, str(path), *options[:2])


def read_pieces(collection: Collection, nlp: Language) -> Iterator[Doc]:
    """The collection's texts, cut as training examples are."""
    for item in collection:
        if isinstance(item, Reject):
            count_records(collection, collection.text_field)  # It names the fields if the text's is in none.
            raise InputError(item.reason, item.file, item.line)
        yield from split_document(nlp.make_doc(item.text))


def first_words(docs: Iterable[Doc], max_words: int, what: str) -> Iterator[str]:
    """The Docs' texts, until they reach `max_words` tokens."""
    n_words = 0
    for doc in docs:
        if n_words >= max_words:
            print(f"Using the first {n_words:,} tokens of {what}, which is what --max-words allows.")
            return
        n_words += len(doc)
        yield doc.text


def swap_names(docs: list[Doc], copies: int) -> Iterator[str]:
    """The Docs that have entities, with each outermost one replaced by any mention of its label."""
    mentions, rng = defaultdict(list), random.Random(0)
    for span in (span for doc in docs for span in doc.ents):
        mentions[span.label].append(span.text)
    # A rare name is drawn as often as a common one: it has more to teach.
    names = {label: sorted(set(texts)) for label, texts in mentions.items()}
    for doc in (doc for _ in range(copies) for doc in docs if doc.ents):
        swapped, text, done = "", doc.text, 0
        for span in doc.ents:
            swapped += text[done : span.start_char] + rng.choice(names[span.label])
            done = span.end_char
        yield swapped + text[done:]


def new_texts(texts: Iterable[str], gold: Iterable[Doc]) -> list[str]:
    """Each text once, unless it is blank or is a gold sentence."""
    known = {"", *(doc.text.strip() for doc in gold)}
    return [text for text in dict.fromkeys(map(str.strip, texts)) if text not in known]
