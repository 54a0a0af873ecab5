"""Reading the user's gold data, holding out a dev split, and warning of what will hurt."""

import os
import random
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch

from ..errors import InputError
from ..formats import Report, read_docs, to_docs, write_docs
from ..formats.splitting import MARKED_LABELS, copy_metadata, split_document
from ..models.table import MODELS
from ..runtime.entities import GOLD_KEY, discontinuous_key, read_entities
from .base import base_config
from .corpus import has_grammar, join_sentences
from .options import GoldSource, TrainingOptions, as_list, paths_among

_DEV_SHARE = 0.15
_DEV_TOLERANCE = 0.3
_MOST_DEV_SHARE = 0.5
_FEW_EXAMPLES = 10
# With a larger share of nested or discontinuous entities, a flat model would miss too many.
_FEW_NESTED = 0.02
# A parser learns where sentences end only from Docs that hold several.
_SENTENCES_PER_DOC = 5


class Splits(NamedTuple):
    """Gold documents."""

    train: list[Doc]
    dev: list[Doc]


def sentences_of(docs: Iterable[Doc]) -> list[Doc]:
    """A Doc for each sentence of these documents."""
    return [sentence for doc in docs for sentence in split_document(doc)]


def count_labels(docs: Iterable[Doc], *, flat: bool) -> Counter[str]:
    """The entities of each label: those of `doc.ents` if `flat`, and otherwise all."""
    return Counter(entity.label for doc in docs for entity in read_entities(doc, None if flat else GOLD_KEY))


def suitable_model(docs: list[Doc], lang: str) -> str:
    """`tcaa` for nested or discontinuous entities, or else `bem` for Chinese, or else `norg`."""
    n_all, n_flat = (count_labels(docs, flat=flat).total() for flat in (False, True))
    if n_all - n_flat > _FEW_NESTED * n_all:
        return "tcaa"
    return "bem" if lang == "zh" else "norg"


def _items(source: Any) -> Any:
    return [source] if isinstance(source, Doc | Example) else source


def read_source(source: GoldSource, nlp: Language, **options: Any) -> tuple[list[Doc], Report]:
    """Gold Docs from a path or from memory, checked and repaired alike. `options` go to `read_docs`."""
    if isinstance(source, str | os.PathLike):
        return read_docs(Path(source), nlp, **options)
    # Training changes its Docs, and saves them without whatever else the caller keeps in them.
    copies = []
    for doc in to_docs(_items(source), nlp)[0]:
        copies.append(Doc(doc.vocab).from_bytes(doc.to_bytes(exclude=["user_data", "tensor"])))
        copy_metadata(doc, copies[-1])
    if not copies:
        raise InputError("the data holds no Docs")
    options.pop("format", None)  # It is that of the user's files.
    with tempfile.TemporaryDirectory() as folder:
        write_docs(copies, Path(folder, "data.spacy"))
        return read_docs(Path(folder, "data.spacy"), nlp, **options)


def _lang_of(source: GoldSource) -> str | None:
    """The language of gold in memory, which Docs tell, and pairs and dicts do not."""
    docs = to_docs(_items(source), spacy.blank("xx"))[0]
    if not docs:
        raise InputError("the data holds no Docs")
    return None if docs[0].lang_ == "xx" else docs[0].lang_


def blank_pipeline(options: TrainingOptions, trained: Path | None) -> Language:
    """The pipeline whose tokenizer and vocabulary the data is read with."""
    lang = base_config(trained)["nlp"]["lang"] if trained else options.lang
    if options.lang not in (None, lang):
        raise InputError(f"is a pipeline for {lang!r}, not {options.lang!r}", trained)
    if not lang and not options.data_file:
        lang = _lang_of(options.data)
    if not lang:
        raise InputError("--lang is needed, unless --from names a pipeline")
    try:
        return spacy.blank(lang)
    except ImportError as error:
        raise InputError(f"spaCy cannot make a tokenizer for --lang {lang}: {error}") from None


def read_splits(options: TrainingOptions, nlp: Language) -> Splits:
    """The documents to train on, with those of the extra corpora last, and the dev documents."""

    def read(source: GoldSource) -> list[Doc]:
        docs, report = read_source(source, nlp, format=options.format, labels=options.labels)
        for path in paths_among([source]):
            options.say(f"{path}\n{report}\n")
        return docs

    docs = read(options.data)
    main = hold_out(options, docs) if options.dev is None else Splits(docs, read(options.dev))
    extras = [read(source) for source in as_list(options.extra)]
    mark_labels([main.train + main.dev, *extras])
    return Splits(main.train + [doc for extra in extras for doc in extra], main.dev)


def treebank_of(options: TrainingOptions, splits: Splits) -> Splits:
    """The sentences that have gold grammar, a few to a Doc."""
    parsed = [list(filter(has_grammar, sentences_of(docs))) for docs in splits]
    if not all(parsed):
        raise InputError(
            f"--grammar {options.grammar} needs lemmas, parts of speech and a parse (CoNLL-U)",
            options.data_file,
        )
    return Splits(*(list(map(join_sentences, minibatch(docs, _SENTENCES_PER_DOC))) for docs in parsed))


def mark_labels(corpora: list[list[Doc]]) -> None:
    """Where a corpus lacks a label of another, its silence on that label must not count as "no entity"."""
    label_sets = [set(count_labels(docs, flat=False)) for docs in corpora]
    every_label = set().union(*label_sets)
    for docs, labels in zip(corpora, label_sets, strict=True):
        if labels < every_label:
            for doc in docs:
                doc.user_data.setdefault(MARKED_LABELS, sorted(labels))


def _draw_dev(counts: list[int]) -> set[int]:
    """Indices of `counts`, in a seeded order, that come as near to the dev share of their sum as they can."""
    target = max(1, _DEV_SHARE * sum(counts))
    drawn, total = set(), 0
    for index in random.Random(0).sample(range(len(counts)), len(counts)):
        if total >= target:
            break
        if total + counts[index] <= target * (1 + _DEV_TOLERANCE):
            drawn.add(index)
            total += counts[index]
    return drawn


def hold_out(options: TrainingOptions, docs: list[Doc]) -> Splits:
    """Set about 15% of the entities aside as dev: whole documents if they allow it, or else sentences."""
    unit = "documents"
    counts = [len(read_entities(doc, GOLD_KEY)) for doc in docs]
    held = _draw_dev(counts)
    if sum(counts[index] for index in held) < _DEV_SHARE * sum(counts) * (1 - _DEV_TOLERANCE):
        docs, unit = sentences_of(docs), "sentences"
        counts = [len(read_entities(doc, GOLD_KEY)) for doc in docs]
        held = _draw_dev(counts)
    if not any(counts[index] for index in held):
        # Every sentence holds more than the share, so the smallest goes.
        held |= set(sorted(filter(counts.__getitem__, range(len(docs))), key=counts.__getitem__)[:1])
    # A text that is in the data twice must not be on both sides, unless that leaves too little to train on.
    held_texts = {docs[index].text.strip() for index in held}
    with_copies = {index for index, doc in enumerate(docs) if doc.text.strip() in held_texts}
    if sum(counts[index] for index in with_copies) <= _MOST_DEV_SHARE * sum(counts):
        held = with_copies
    # A rare label must stay in train, or a list of names or a teacher that has it would be refused.
    labels = [set(count_labels([doc], flat=False)) for doc in docs]
    trained = set().union(*(found for index, found in enumerate(labels) if index not in held))
    needed_texts = {docs[index].text.strip() for index in held if not labels[index] <= trained}
    spared = {index for index in held if docs[index].text.strip() not in needed_texts}
    if any(counts[index] for index in spared):
        held = spared
    n_held = sum(counts[index] for index in held)
    if len(docs) < 2 or 0 < n_held == sum(counts):
        raise InputError("holds too little to set a dev split aside: give a dev file", options.data_file)
    entities = f"{n_held} of {sum(counts)} entities"
    options.say(f"No dev file: holding out {len(held)} of {len(docs)} {unit}, with {entities}.")
    kept = [doc for index, doc in enumerate(docs) if index not in held]
    return Splits(kept, [docs[index] for index in sorted(held)])


def check_data(splits: Splits, *, flat: bool, known_labels: Iterable[str] = ()) -> list[str]:
    """Warnings about the corpus. One that cannot be trained on at all is an error.

    `known_labels` are those of a model that is being fine-tuned.
    """
    train, dev = sentences_of(splits.train), sentences_of(splits.dev)
    labels, dev_labels = count_labels(train, flat=flat), count_labels(dev, flat=flat)
    for split, found in ("training", labels), ("dev", dev_labels):
        if not found:
            raise InputError(f"the {split} data has no entities; both splits need some")
    known = set(known_labels)
    warnings = []
    unseen = sorted(dev_labels.keys() - labels.keys() - known)
    if unseen:
        warnings.append(f"labels in dev only, which the model cannot learn: {', '.join(unseen)}")
    rare = [
        f"{label} ({n})" for label, n in sorted(labels.items()) if n < _FEW_EXAMPLES and label not in known
    ]
    if rare:
        warnings.append(f"labels with fewer than {_FEW_EXAMPLES} training examples: {', '.join(rare)}")
    texts = {doc.text.strip() for doc in train}
    repeated = sum(doc.text.strip() in texts for doc in dev)
    if repeated:
        warnings.append(f"{repeated} of {len(dev)} dev sentences are also in train, which flatters the score")
    nested = count_labels(train, flat=False).total() - labels.total()
    if flat and nested:
        others = " or ".join(model.name for model in MODELS.values() if not model.flat)
        warnings.append(
            f"{nested} training entities are nested or discontinuous, and a flat model learns only the "
            f"longest: use --model {others} to find them all"
        )
    return warnings


def copy_gold(docs: Iterable[Doc], spans_key: str) -> None:
    """Put the gold span groups under another key too."""
    for doc in docs:
        for old, new in (GOLD_KEY, spans_key), (discontinuous_key(GOLD_KEY), discontinuous_key(spans_key)):
            doc.spans[new] = list(doc.spans.get(old, []))
