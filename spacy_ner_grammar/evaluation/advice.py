"""The warnings of an evaluation: what a reader has to know before trusting the scores, and what to try."""

import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from ..formats.labels import LabelMap
from ..formats.splitting import MAX_TOKENS, cut_points
from ..pipeline.provenance import read_provenance
from .gold import gold_entities
from .mistakes import depths
from .predicting import Run
from .report.text import percent
from .scores import Figures

# A mapping is sought if this share of all entities, gold and predicted, has a label of one side alone.
_APART = 0.1
# A label is renamed if this share of its entities has the same words as entities with the new name.
_AGREEMENT = 1 / 3


def trained_on(nlp: Language, docs: list[Doc], labels: LabelMap, subject: str) -> Iterator[str]:
    """A warning if gold entities lie in text that the pipeline was trained on, as far as its record shows."""
    folder = nlp.path
    if not folder or not (folder / "meta.json").is_file():
        return
    origin = read_provenance(folder)
    corpora = (DocBin().from_disk(file) for file in (origin.train, *origin.inherited) if file)
    seen = {
        text for corpus in corpora for doc in corpus.get_docs(Vocab()) for _, text in _training_units(doc)
    }
    n_seen = n_gold = 0
    for doc in docs:
        starts = [entity.start for entity in gold_entities(doc, labels)]
        n_gold += len(starts)
        for span, text in _training_units(doc):
            if text in seen:
                n_seen += bisect_left(starts, span.end_char) - bisect_left(starts, span.start_char)
    if n_seen:
        yield (
            f"The {subject} was trained on the sentences of {n_seen:,} of these {n_gold:,} gold entities. "
            "It scores higher on those than it will on new text."
        )


def _training_units(doc: Doc) -> Iterator[tuple[Span, str]]:
    """The stretches that `train` cuts a Doc into, each with its text. Formats differ in their spacing."""
    for start, end in pairwise(cut_points(doc, max_tokens=MAX_TOKENS)):
        yield doc[start:end], "".join(doc[start:end].text.split())


def caveats(run: Run, n_nested: int, subject: str) -> Iterator[str]:
    """Warnings where the model could not score well, whatever its quality.

    `n_nested` gold entities lie inside another. `subject` is what the messages call the model.
    """
    gold = _gold_labels(run)
    if not any(prediction.entities for prediction in run.predictions):
        place = "doc.ents" if run.key is None else f"doc.spans[{run.key!r}]"
        others = sorted(run.groups - {run.key})
        hint = f" It writes other span groups, which --spans-key reads: {_listed(others)}." if others else ""
        yield f"The {subject} predicted nothing in {place}.{hint}"
    elif n_nested and not _nests(run):
        flat = "is flat" if run.key is None else "predicted no entity inside another"
        yield f"The {subject} {flat}. It is scored against all gold, nested entities included ({n_nested:,})."
    if gold - run.labels:
        yield f"Gold labels that the {subject} lacks, all counted as missed: {_listed(gold - run.labels)}."
    if run.labels - gold:
        yield (
            f"Labels of the {subject} that the gold lacks, counted as wrong wherever predicted: "
            f"{_listed(run.labels - gold)}."
        )
    with_heads = sum(prediction.heads is not None for prediction in run.predictions)
    if 0 < with_heads < len(run.predictions):
        yield (
            f"The boundary heads of the {subject} gave one probability a token for only {with_heads:,} of "
            f"{len(run.predictions):,} sentences, and are scored on those."
        )


def label_advice(run: Run, labels: LabelMap) -> Iterator[str]:
    """What may be mistyped in `--labels`, or a value for it if the run had none and needs one."""
    present = run.labels | _gold_labels(run)
    if unused := labels.unused(present):
        yield f"--labels lists what neither the model nor the gold has: {_listed(unused)}."
    suggested = None if labels else _suggest_labels(run)
    if suggested:
        left_out = [label for label in present if suggested.label(label) is None]
        loss = f", and leaving out {_listed(left_out)}" if left_out else ""
        yield (
            "The model's labels and the gold's differ. Going by the words that both mark"
            f"{loss}, try: --labels {shlex.quote(str(suggested))}"
        )


def _suggest_labels(run: Run) -> LabelMap | None:
    """Pair up the labels that mark the same words. None if they meet already, or if nothing would help."""
    gold = Counter(entity.label for each in run.predictions for entity in each.sentence.entities)
    predicted = Counter(entity.label for each in run.predictions for entity in each.entities)
    shared = run.labels & gold.keys()
    counts = gold + predicted
    n_apart = sum(count for label, count in counts.items() if label not in shared)
    if n_apart < _APART * counts.total():
        return None
    names: dict[str, str] = {}
    for (model_label, gold_label), count in _same_words(run).most_common():
        if model_label not in shared and model_label not in names:
            if count >= _AGREEMENT * predicted[model_label] and gold_label not in names:
                names[model_label] = gold_label
        # The gold may have several labels for one of the model's.
        elif gold_label not in {*shared, *names, *names.values()} and count >= _AGREEMENT * gold[gold_label]:
            names[gold_label] = names.get(model_label, model_label)
    if not names and not (shared and predicted.keys() - shared):
        return None
    names |= {label: label for label in sorted(shared.difference(names.values()))}
    return LabelMap(names)


def _same_words(run: Run) -> Counter[tuple[str, str]]:
    """How often each label of the model and each of the gold mark exactly the same words."""
    pairs: Counter[tuple[str, str]] = Counter()
    for prediction in run.predictions:
        gold = {entity.fragments: entity.label for entity in prediction.sentence.entities}
        for entity in sorted(prediction.entities):
            if entity.fragments in gold:
                pairs[entity.label, gold[entity.fragments]] += 1
    return pairs


def lookup_advice(lookup: Figures) -> Iterator[str]:
    """A warning if looking up the training names scores higher than the model."""
    if lookup["difference"]["f1"] < 0:
        f1 = percent(lookup["other"]["f1"])
        yield (
            f"A plain look-up of the training names beats the model, with F1 {f1}. "
            "`train --names training` gives the model that list."
        )


def _gold_labels(run: Run) -> set[str]:
    return {entity.label for prediction in run.predictions for entity in prediction.sentence.entities}


def _nests(run: Run) -> bool:
    return any(any(depths((), set(prediction.entities)).values()) for prediction in run.predictions)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
