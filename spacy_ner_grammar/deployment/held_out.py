"""Measuring a pipeline on labelled text that it was not trained on, for `export` and `cascade`."""

import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab

from ..evaluation.gold import GoldSource, Sentence, gold_sentences, read_gold
from ..evaluation.predicting import disabled_components, make_input, passages, usable_sentences
from ..pipeline.loading import load_pipeline
from ..pipeline.provenance import META_KEY, Provenance, read_provenance, record_training
from ..runtime.cascading import DEFAULT_CONFIG, SECOND
from ..runtime.entities import Entity, output_key, read_entities
from ..runtime.scoring import Counts
from .arguments import paths_in
from .assembly import assemble, export_pipeline, find_cascade

_SENTENCE_END = re.compile(r"[.!?\n\u3002\uff01\uff1f]")
_SENTENCES_IN_A_BATCH = 256
_MOST_TIMED_SENTENCES, _TIMED_SECONDS = 200, 1.0


def stage_folders(pipeline: Path) -> list[Path]:
    """The pipeline's folder and, if it is a cascade, the folders of its later stages."""
    later = sorted(path.parent for path in pipeline.glob(f"*/{SECOND}/meta.json"))
    return [pipeline, *(stage for folder in later for stage in stage_folders(folder))]


def provenances_of(pipelines: Iterable[Path]) -> list[Provenance]:
    """What each stage of these pipelines was trained on. Those that had gold come first."""
    found = [read_provenance(stage) for pipeline in pipelines for stage in stage_folders(pipeline)]
    return sorted(found, key=lambda provenance: not provenance.is_gold)


def provenances_before_refit(pipelines: Iterable[Path]) -> list[Provenance]:
    """As `provenances_of`, with each refitted stage's first run, which held dev out, in its place."""
    return [read_provenance(each.held_out) if each.held_out else each for each in provenances_of(pipelines)]


def load_before_refit(folder: Path) -> Language:
    """A pipeline that can read dev for the one in `folder`: the same, with each refitted stage's first run.

    That run is exported if the stage is.
    """
    nlp, first_run = load_pipeline(folder), read_provenance(folder).held_out
    cascade = find_cascade(nlp)
    if cascade:
        cascade.second = load_before_refit(stage_folders(folder)[1])
    if not first_run:
        return nlp
    earlier = load_pipeline(first_run)
    if exported := nlp.meta.get("export"):
        earlier = export_pipeline(earlier, int8=exported["precision"] == "int8")
    if cascade:
        joined = assemble(earlier, cascade.second, **{key: cascade.cfg[key] for key in DEFAULT_CONFIG})
        joined.first.learned.calibration = cascade.first.learned.calibration
    return earlier


def inherit_provenance(nlp: Language, source: Path) -> None:
    """Record in `nlp.meta` where the corpus of the pipeline in `source` now is, for a copy elsewhere."""
    found = read_provenance(source)
    if split := found.train or found.dev:
        record = record_training(split.parent, is_gold=found.is_gold, is_refitted=found.is_refitted)
        nlp.meta[META_KEY] = nlp.meta.get(META_KEY, {}) | record


def reusable(data: GoldSource) -> GoldSource:
    """The same gold data in a form that can be read twice, which a generator cannot."""
    return data if isinstance(data, str | os.PathLike | Doc | Example) else list(data)


def _pieces(text: str) -> list[str]:
    """The text between marks that end a sentence, in a form that no cutting, spacing or case changes."""
    return [re.sub(r"\s", "", piece) for piece in _SENTENCE_END.split(text.casefold())]


def _trained_texts(provenances: Iterable[Provenance]) -> Iterator[str]:
    for path in {path for each in provenances for path in (each.train, *each.inherited) if path}:
        for doc in DocBin().from_disk(path).get_docs(Vocab()):
            yield doc.text
            if doc.has_annotation("SENT_START"):
                yield from (sentence.text for sentence in doc.sents)


class HeldOut(NamedTuple):
    """Labelled sentences, apart from those that a pipeline was trained on."""

    name: str
    """The file's name without its folder, as a model card gives it."""
    sentences: list[Sentence]
    trained_on: list[Sentence]
    is_gold: bool
    """False if the labels are a teacher's, so that a score on them is only agreement."""
    warnings: list[str]

    @property
    def labels(self) -> set[str]:
        """The labels of the held-out entities. With none, nothing can be scored."""
        return {entity.label for sentence in self.sentences for entity in sentence.entities}


def read_held_out(
    data: GoldSource, nlp: Language, provenances: Sequence[Provenance], given: str = "text"
) -> HeldOut:
    """Read labelled data, and set aside each sentence that is mostly text of one of these training sets."""
    gold = read_gold(data, nlp, sentences=True)
    seen = {piece for text in _trained_texts(provenances) for piece in _pieces(text)}
    sentences: list[Sentence] = []
    trained_on: list[Sentence] = []
    for sentence in usable_sentences(gold_sentences(gold.docs), given):
        pieces = _pieces(sentence.text)
        is_seen = 2 * sum(len(piece) for piece in pieces if piece in seen) > sum(map(len, pieces))
        (trained_on if is_seen else sentences).append(sentence)

    warnings = list(gold.warnings)
    if trained_on:
        warnings.append(
            f"{len(trained_on):,} of the {len(trained_on) + len(sentences):,} sentences of {gold.name} "
            "were trained on, and are left out."
        )
    if any(each.is_refitted and each.train is None for each in provenances):
        warnings.append(
            "the pipeline was refitted on its dev split, and its corpus is no longer there to compare with. "
            f"The scores hold only if {gold.name} is other text."
        )
    silver = [dev for each in provenances if not each.is_gold and (dev := each.dev or each.held_out_dev)]
    is_gold = not any(path.samefile(dev) for path in paths_in(data) for dev in silver)
    return HeldOut(Path(gold.name).stem, sentences, trained_on, is_gold, warnings)


def has_inherited_dev(nlp: Language, provenance: Provenance) -> bool:
    """Whether a pipeline that this one was fine-tuned from was trained on entities of its dev split."""
    dev = provenance.dev or provenance.held_out_dev
    if not (dev and provenance.inherited):
        return False
    data = read_held_out(dev, nlp, [provenance._replace(train=None)])
    return any(sentence.entities for sentence in data.trained_on)


class Predictions(NamedTuple):
    """Each sentence's entities with their scores, if they have any, and how fast the pipeline found them."""

    sentences: list[Sentence]
    entities: list[dict[Entity, float | None]]
    words_per_second: float

    @property
    def counts(self) -> list[Counts]:
        """Each sentence's entities, counted against its gold."""
        return list(map(Counts.of, self.entities, (sentence.entities for sentence in self.sentences)))

    @property
    def worth_timing(self) -> list[Sentence]:
        """The first sentences, as many as took about a second, on which to time a second reading."""
        n_words = accumulate(len(sentence.starts) for sentence in self.sentences[:_MOST_TIMED_SENTENCES])
        n_sentences = sum(n < _TIMED_SECONDS * self.words_per_second for n in n_words)
        return self.sentences[: max(n_sentences, 1)]


def predict(
    nlp: Language, sentences: list[Sentence], labels: Collection[str], given: str = "text"
) -> Predictions:
    """Run the pipeline on the sentences, and time it in CPU seconds.

    labels: those to keep. Another component's labels, which the gold does not mark, are no mistakes.
    given: what the pipeline gets of each sentence: "text", "tokens" or "grammar".
    """
    inputs = (make_input(nlp, passage, given) for passage in passages(sentences))
    disabled = disabled_components(nlp, given)
    started = time.process_time()
    docs = list(nlp.pipe(inputs, batch_size=_SENTENCES_IN_A_BATCH, disable=disabled))
    seconds = max(time.process_time() - started, 1e-6)

    key = output_key(nlp)
    entities = [
        {
            entity: score
            for entity, score in read_entities(doc, key).items()
            if entity.label in labels
            and (entity in sentence.entities or not sentence.is_unknown(entity.fragments))
        }
        for doc, sentence in zip(docs, sentences, strict=True)
    ]
    return Predictions(sentences, entities, sum(map(len, docs)) / seconds)
