"""The first step of distilling: writing the text that the teacher will label."""

import json
import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from spacy.tokens import Doc

from ..annotation.choosing.for_teacher import Passage, first_words, open_pool
from ..annotation.choosing.repeats import Repeats
from ..annotation.fingerprint import collection_digest, model_digest, text_digest
from ..annotation.teachers import find_teachers, load_teacher
from ..errors import InputError
from ..files import replacing
from ..formats.texts.collection import open_texts
from ..formats.texts.passages import split_words
from ..training.data.augmenter import as_labelled
from ..training.data.gold import Splits, sentences_of
from ..training.options import TrainingJob
from ..training.silver.variation import NamePool, swap_names
from .plan import Distillation

CHOSEN, HELD_OUT = "texts.jsonl", "held-out.jsonl"
_STAMP = "texts.fingerprint"
_HELD_OUT_SHARE = 0.1


def write_records(path: Path, records: Iterable[dict]) -> int:
    """Write JSONL, and return the number of records."""
    n_records = 0
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as stream:
        for record in records:
            stream.write(json.dumps(record, ensure_ascii=False) + "\n")
            n_records += 1
    return n_records


def read_texts(path: Path) -> Iterator[str]:
    """The texts of a file that this step wrote."""
    with path.open("rb") as stream:
        yield from (json.loads(line)["text"] for line in stream)


def with_other_names(sentences: list[Doc], copies: int) -> Iterator[str]:
    """The gold sentences that have entities, with each outermost one replaced by any name of its label."""
    known = [as_labelled(sentence, None) for sentence in sentences] if copies else []
    named = [labelled for labelled in known if labelled and labelled.candidates]
    names, rng = NamePool(), random.Random(0)
    for labelled in named:
        names.add(labelled)
    for labelled in named * copies:
        yield swap_names(labelled, names, rng).text.strip()


def _new_passages(texts: Iterable[str], repeats: Repeats) -> Iterator[Passage]:
    for text in texts:
        words = split_words(text)
        if repeats.admit(words):
            yield Passage(text, len(words))


def choose_texts(plan: Distillation, job: TrainingJob, gold: Splits) -> None:
    """Write CHOSEN and HELD_OUT to the plan's folder, unless they are there from the same inputs."""
    sentences = sentences_of(gold.train)
    known = [sentence.text for sentence in sentences]
    # Without a dev file, any of the training text may be held out as dev.
    guarded = [doc.text for doc in gold.dev or gold.train]
    with ExitStack() as stack:
        opened = (open_texts(texts, plan.text_field, plan.input_format) for texts in plan.sources)
        collections = list(map(stack.enter_context, opened))
        student = plan.student and model_digest(find_teachers(plan.student))
        settings = [plan.max_words, plan.choose, plan.swaps, plan.text_field, plan.input_format, student]
        fingerprint = text_digest([*map(collection_digest, collections), repr(settings), *known, *guarded])
        stamp = plan.folder / _STAMP
        is_written = all((plan.folder / name).exists() for name in (CHOSEN, HELD_OUT, _STAMP))
        if is_written and stamp.read_text() == fingerprint:
            return
        stamp.unlink(missing_ok=True)

        repeats = Repeats(known, guarded)
        texts = (record.text for collection in collections for record in collection.records())
        pool = stack.enter_context(open_pool(texts, repeats, plan.folder))
        job.say(f"The text has {pool.n_words:,} words, after {pool.n_dropped:,} repeats were dropped.")
        if plan.choose == "random":
            ordered = pool.at_random()
        else:
            ordered = pool.by_names(known, load_teacher(plan.student) if plan.student else None)
        copies = int(pool.n_words < sum(map(len, sentences))) if plan.swaps is None else plan.swaps
        swapped = _new_passages(with_other_names(sentences, copies), repeats)
        chosen = chain(first_words(ordered, plan.max_words), first_words(swapped, plan.max_words))
        if not write_records(plan.folder / CHOSEN, ({"text": passage.text} for passage in chosen)):
            raise InputError("there is no text for the teacher, beyond any that repeats the gold data")
        held_out = first_words(pool.held_out(), plan.max_words and _HELD_OUT_SHARE * plan.max_words)
        write_records(plan.folder / HELD_OUT, ({"text": passage.text} for passage in held_out))
        with replacing(stamp) as temporary:
            temporary.write_text(fingerprint)
