"""Reading the user's files for training, and warning of what will hurt."""

import random
from collections import Counter
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import InputError
from ..formats import read_docs
from ..formats.splitting import MARKED_LABELS, split_document
from ..runtime.entities import GOLD_KEY, read_entities

_DEV_SHARE = 0.15
_FEW_EXAMPLES = 10


def _read(path: Path, nlp: Language, format: str | None, spans_key: str | None) -> list[Doc]:
    docs, report = read_docs(path, nlp, format=format, spans_key=spans_key)
    print(f"{path}\n{report}\n")
    return docs


def sentences_of(docs: list[Doc]) -> list[Doc]:
    """A Doc for each sentence of these documents."""
    return [piece for doc in docs for piece in split_document(doc)]


def read_splits(
    train: Path, dev: Path | None, extra: list[Path], nlp: Language, format: str | None, spans_key: str | None
) -> tuple[list[Doc], list[Doc]]:
    """The documents to train on, those of the `extra` corpora last, and the dev documents."""
    train_docs, dev_docs = _read_main(train, dev, nlp, format, spans_key)
    corpora = [_read(path, nlp, format, spans_key) for path in extra]
    _mark_labels([train_docs + dev_docs, *corpora])
    return train_docs + [doc for docs in corpora for doc in docs], dev_docs


def _mark_labels(corpora: list[list[Doc]]) -> None:
    """Where a corpus lacks a label of another, its silence on that label must not count as "no entity"."""
    label_sets = [set(count_labels(docs, flat=False)) for docs in corpora]
    every_label = set().union(*label_sets)
    for docs, labels in zip(corpora, label_sets, strict=True):
        if labels < every_label:
            for doc in docs:
                doc.user_data.setdefault(MARKED_LABELS, sorted(labels))


def _read_main(
    train: Path, dev: Path | None, nlp: Language, format: str | None, spans_key: str | None
) -> tuple[list[Doc], list[Doc]]:
    docs = _read(train, nlp, format, spans_key)
    if dev is not None:
        return docs, _read(dev, nlp, format, spans_key)
    unit = "documents"
    if len(docs) == 1:
        docs, unit = sentences_of(docs), "sentences (the file is one document)"
    if len(docs) < 2:
        raise InputError("holds too little to set a dev split aside: give a dev file", train)
    held_out = set(random.Random(0).sample(range(len(docs)), max(1, round(_DEV_SHARE * len(docs)))))
    print(f"No dev file: split by document, holding out {len(held_out)} of {len(docs)} {unit}.")
    kept = [doc for i, doc in enumerate(docs) if i not in held_out]
    return kept, [docs[i] for i in sorted(held_out)]


def count_labels(docs: list[Doc], *, flat: bool) -> Counter[str]:
    return Counter(entity.label for doc in docs for entity in read_entities(doc, None if flat else GOLD_KEY))


def check_data(train: list[Doc], dev: list[Doc], *, flat: bool) -> list[str]:
    """Warnings about the corpus. A corpus that cannot be trained on at all is an error."""
    labels, dev_labels = count_labels(train, flat=flat), count_labels(dev, flat=flat)
    for split, found in ("training", labels), ("dev", dev_labels):
        if not found:
            raise InputError(f"the {split} data has no entities; both splits need some")
    warnings = []
    if unseen := sorted(dev_labels.keys() - labels.keys()):
        warnings.append(f"labels in dev only, which the model cannot learn: {', '.join(unseen)}")
    if rare := [f"{label} ({n})" for label, n in sorted(labels.items()) if n < _FEW_EXAMPLES]:
        warnings.append(f"labels with fewer than {_FEW_EXAMPLES} training examples: {', '.join(rare)}")
    texts = {doc.text.strip() for doc in train}
    if repeated := sum(doc.text.strip() in texts for doc in dev):
        warnings.append(f"{repeated} of {len(dev)} dev sentences are also in train, which flatters the score")
    if flat and (nested := count_labels(train, flat=False).total() - labels.total()):
        warnings.append(
            f"{nested} training entities are nested or discontinuous, and a flat model learns only the "
            "longest: use --model tcaa to find them all"
        )
    return warnings
