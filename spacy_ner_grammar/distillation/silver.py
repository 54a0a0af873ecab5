"""The steps before a student trains: choosing text, and having the teacher label it."""

import gc
import json
import os
import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from math import inf
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..annotation.active_learning.diversity import Repeats
from ..annotation.active_learning.pool import Passage, first_words, open_pool
from ..annotation.api import Summary, annotate
from ..annotation.predictor import relabel_candidates
from ..annotation.teachers import find_teachers, load_teacher
from ..annotation.workspace import collection_digest, model_digest, text_digest
from ..errors import InputError
from ..files import replacing
from ..formats.collection import Collection, InputFormat, open_collection, open_texts
from ..formats.labels import parse_labels
from ..formats.name_lists import read_patterns
from ..formats.passages import split_words
from ..training.augmentation import NamePool, as_labelled, swap_names
from ..training.silver_labels import Labelled, read_silver
from ..training.splits import Splits, sentences_of
from .guessing import Guesser
from .options import DistillationOptions

CHOSEN, HELD_OUT = "texts.jsonl", "held-out.jsonl"
STAMP, TAUGHT = "texts.fingerprint", "taught"
SUGGESTED = "suggested-names.jsonl"
_HELD_OUT_SHARE = 0.1
_N_SUGGESTED = 200
# A language model refuses a few passages of any large job.
_MOST_REJECTED = 0.1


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


def _gold_texts(gold: Splits) -> tuple[list[str], list[str]]:
    """The training sentences, and the text that may be dev: without a dev file, any of the training text."""
    return [doc.text for doc in sentences_of(gold.train)], [doc.text for doc in gold.dev or gold.train]


def _open_collections(options: DistillationOptions, stack: ExitStack) -> list[Collection]:
    input_format = InputFormat(options.input_format) if options.input_format else None
    sources = (Path(each) if isinstance(each, os.PathLike) else each for each in options.text_sources)
    return [stack.enter_context(open_texts(texts, options.text_field, input_format)) for texts in sources]


def _texts_in(collections: list[Collection]) -> Iterator[str]:
    return (record.text for collection in collections for record in collection.records())


def count_new_words(options: DistillationOptions, gold: Splits) -> tuple[int, int]:
    """The words that a teacher could label, and the number of passages that are dropped as repeats."""
    with ExitStack() as stack:
        texts, scratch = _texts_in(_open_collections(options, stack)), options.text_folder.parent
        pool = stack.enter_context(open_pool(texts, Repeats(*_gold_texts(gold)), scratch))
        return pool.n_words, pool.n_dropped


def choose_texts(options: DistillationOptions, gold: Splits) -> None:
    """Write CHOSEN and HELD_OUT to the folder for text, unless they are there from the same inputs."""
    folder, sentences = options.text_folder, sentences_of(gold.train)
    known, guarded = _gold_texts(gold)
    with ExitStack() as stack:
        collections = _open_collections(options, stack)
        student = options.student and model_digest(find_teachers(options.student))
        settings = [
            options.max_words,
            options.choose,
            options.swaps,
            options.text_field,
            options.input_format,
        ]
        digests = [*map(collection_digest, collections), repr([*settings, student])]
        fingerprint, stamp = text_digest([*digests, *known, *guarded]), folder / STAMP
        is_written = all((folder / name).exists() for name in (CHOSEN, HELD_OUT, STAMP))
        if is_written and stamp.read_text() == fingerprint:
            return

        repeats = Repeats(known, guarded)
        pool = stack.enter_context(open_pool(_texts_in(collections), repeats, folder))
        options.say(f"The text has {pool.n_words:,} words, after {pool.n_dropped:,} repeats were dropped.")
        if options.choose == "random":
            ordered = pool.at_random()
        else:
            ordered = pool.by_names(known, load_teacher(options.student) if options.student else None)
        copies = int(pool.n_words < sum(map(len, sentences))) if options.swaps is None else options.swaps
        swapped = _new_passages(with_other_names(sentences, copies), repeats)
        chosen = chain(first_words(ordered, options.max_words), first_words(swapped, options.max_words))
        stamp.write_text("")
        if not write_records(folder / CHOSEN, ({"text": passage.text} for passage in chosen)):
            raise InputError("there is no text for the teacher, beyond any that repeats the gold data")
        held_out = first_words(pool.held_out(), options.max_words and _HELD_OUT_SHARE * options.max_words)
        write_records(folder / HELD_OUT, ({"text": passage.text} for passage in held_out))
        with replacing(stamp) as temporary:
            temporary.write_text(fingerprint)


def _fewest_mentions(lists: list[Path]) -> float:
    """The mentions of the rarest suggestion that the user has kept in these lists, or else infinity."""
    records = (record for path in lists for record in open_collection(path, "label").records())
    counts = (record.fields.get("mentions") for record in records)
    return min((count for count in counts if isinstance(count, int)), default=inf)


class Teaching:
    """One teacher's labels, in a folder named after its files, so that none is ever stale or made twice."""

    def __init__(self, options: DistillationOptions, teachers: list[Path]) -> None:
        self._options, self._teachers = options, teachers
        self._folder = (
            options.text_folder / TAUGHT / text_digest([model_digest(teachers), str(options.lang)])[:12]
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        self._guesser: Guesser | None = None

    def label(self, texts: Path) -> None:
        """Have the teacher label those of the file's texts that it has not seen, finished part or not."""
        seen = {hash(labelled.text) for labelled in read_silver(self._folder)}
        n_missing = sum(hash(text) not in seen for text in read_texts(texts))
        if not n_missing:
            return
        self._options.say(f"The teacher labels {n_missing:,} passages of {texts}.")
        numbers = [int(path.name[:3]) for path in self._folder.glob("[0-9][0-9][0-9].*")]
        summary = annotate(
            self._teachers,
            (text for text in read_texts(texts) if hash(text) not in seen),
            self._folder / f"{max(numbers, default=0) + 1:03}.jsonl",
            candidates=True,
            lang=self._options.lang,
            n_process=self._options.n_process,
            gpu_id=self._options.gpu_id,
            ray=self._options.ray == "local" or self._options.ray or False,
        )
        assert isinstance(summary, Summary)
        gc.collect()  # Reference cycles hold a finished pipeline, and a teacher's is a gigabyte or more.
        if n_rejects := summary.counts.rejects:
            if n_rejects > _MOST_REJECTED * sum(1 for _ in read_texts(texts)):
                raise InputError(f"the teacher failed on {n_rejects:,} passages", summary.rejects)
            self._options.say(f"It failed on {n_rejects:,}, which are left out: see {summary.rejects}.")
        self._options.say(f"It read {summary.counts.tokens:,} tokens in {summary.seconds:,.0f} s.")

    def guess_unlisted(self, files: list[Path], nlp: Language, base: Path | None) -> None:
        """For lists of names: learn from these labelled files what the lists lack, and offer the user that.

        From here on, `labelled` has those names too.
        """
        vocab = Vocab().from_disk(base / "vocab", exclude=["strings", "lookups"]) if base else Vocab()
        reviewed = _fewest_mentions(self._teachers)
        self._guesser = Guesser(lambda: chain(*map(self._taught, files)), nlp, vocab, reviewed=reviewed)
        names, path = self._guesser.new_names(), self._options.folder / SUGGESTED
        self._options.say(f"The text has {len(names):,} more names that resemble those of the list.")
        if names and path.exists():
            self._options.say(f"{path} may have your edits, so it stays. Delete it for new suggestions.")
        elif names:
            best = names[:_N_SUGGESTED]
            new = [{"label": label, "pattern": text, "mentions": count} for text, label, count in best]
            write_records(path, chain(new, *map(read_patterns, self._teachers)))
            self._options.say(
                f"{path} has the likeliest {len(new)}, and then the list. "
                "Delete the wrong ones, and give it as the list."
            )

    def _taught(self, texts: Path) -> Iterator[Labelled]:
        wanted = set(map(hash, read_texts(texts)))
        for labelled in read_silver(self._folder):
            if hash(labelled.text) in wanted:
                wanted.remove(hash(labelled.text))
                yield labelled

    def labelled(self, texts: Path) -> Iterator[Labelled]:
        """The file's texts with their candidates, under the run's `labels`."""
        labels = parse_labels(self._options.labels)
        for labelled in self._taught(texts):
            text, candidates = self._guesser.complete(labelled) if self._guesser else labelled
            yield Labelled(text, relabel_candidates(candidates, labels))
