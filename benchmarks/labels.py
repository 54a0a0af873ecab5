"""Record how an exported `norg`'s time grows with its labels. docs/results.md gives the method.

python -m benchmarks.labels corpus/norne-nob/dev.spacy --lang nb
"""

import gc
import tempfile
import time
import zlib
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import spacy
import srsly
import typer
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam
from threadpoolctl import threadpool_limits

from scripts.writing import RECORDS, current_commit
from spacy_ner_grammar import export
from spacy_ner_grammar.formats import read_docs

from .arithmetic import processor

LABELS_RECORD = RECORDS / "speed-labels.json"
N_LABELS = 5, 50, 200
N_SENTENCES = 640
BATCH_SENTENCES = 32
N_STEPS = 240
N_TURNS = 7


def relabel(docs: list[Doc], labels: list[str]) -> None:
    """Give each entity a label that follows from its text, so that a model can learn it."""
    for doc in docs:
        doc.ents = [
            Span(doc, span.start, span.end, labels[zlib.crc32(span.text.encode()) % len(labels)])
            for span in doc.ents
        ]


def trained(docs: list[Doc], lang: str, n_labels: int) -> Language:
    """The default network with no vectors or grammar, once it has learned the Docs with this many labels."""
    fix_random_seed(0)
    nlp = spacy.blank(lang)
    pipe = nlp.add_pipe("norg", config={"model": {"grammar": False, "words": {"vectors": False}}})
    labels = [f"L{number}" for number in range(n_labels)]
    for label in labels:
        pipe.add_label(label)
    relabel(docs, labels)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    nlp.initialize(lambda: examples)
    optimizer = Adam(0.008)
    for batch in islice(cycle(minibatch(examples, BATCH_SENTENCES)), N_STEPS):
        nlp.update(batch, sgd=optimizer)
    return nlp


def seconds_to_read(nlp: Language, texts: list[str]) -> float:
    """In CPU time."""
    started = time.process_time()
    list(nlp.pipe(texts))
    return time.process_time() - started


def main(
    data: Annotated[Path, typer.Argument(help="Gold data with flat entities.")],
    lang: Annotated[str, typer.Option()],
    keep: Annotated[Path | None, typer.Option(help="A folder that keeps the models for another run.")] = None,
    record: Path = LABELS_RECORD,
) -> None:
    """Write the record. `python -m benchmarks.plot` then puts it in the docs."""
    threadpool_limits(1)
    docs = read_docs(data, spacy.blank(lang), sentences=True)[0][:N_SENTENCES]
    with tempfile.TemporaryDirectory() as temporary:
        folders = {n_labels: Path(keep or temporary, f"{n_labels}-labels") for n_labels in N_LABELS}
        for n_labels, folder in folders.items():
            if not folder.exists():
                export(trained(docs, lang, n_labels), folder, check=False)
        pipelines = [spacy.load(folder) for folder in folders.values()]
    texts = [doc.text for doc in docs]
    gc.freeze()
    turns = [[seconds_to_read(nlp, texts) for nlp in pipelines] for _ in range(N_TURNS)]
    n_words = sum(map(len, docs))
    speeds = [round(n_words / min(seconds)) for seconds in zip(*turns, strict=True)]
    rows = [{"labels": n, "words_a_second": speed} for n, speed in zip(N_LABELS, speeds, strict=True)]
    srsly.write_json(record, {"commit": current_commit(), "processor": processor(), "rows": rows})


if __name__ == "__main__":
    typer.run(main)
