"""What an application can count on: long texts, flat memory and start-up. docs/deployment.md has the method.

Each measurement runs in a process of its own, on one thread. Linux only.
"""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
import typer

app = typer.Typer(add_completion=False)
CAP_BYTES = 2 << 30
START_UP = """
import sys, time
import spacy
if sys.argv[1] == "without":
    import catalogue
    found = catalogue.Registry._get_entry_points
    catalogue.Registry._get_entry_points = lambda self: [
        point for point in found(self) if not point.value.startswith("spacy_ner_grammar")
    ]
spacy.blank("en")
assert ("spacy_ner_grammar" in sys.modules) == (sys.argv[1] == "with")
print(time.process_time())
"""


def apart(function: Callable, *arguments: object) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def load(model: str, data: Path) -> tuple[Any, list]:
    from spacy_ner_grammar.formats import read_docs
    from spacy_ner_grammar.pipeline.loading import load_pipeline

    nlp = load_pipeline(model)
    return nlp, read_docs(data, nlp, sentences=True)[0]


def one_long_doc(model: str, data: Path, n_tokens: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes of the last component, on one sentence with no punctuation."""
    import numpy as np
    from spacy.tokens import Doc

    nlp, gold = load(model, data)
    pipe, sentences = nlp.pipeline[-1][1], nlp.pipe((doc.text for doc in gold), disable=nlp.pipe_names[-1:])
    tokens = [token for doc in sentences for token in doc if not token.is_punct]
    tokens = list(islice(cycle(tokens), n_tokens))
    doc = Doc(nlp.vocab, [t.text for t in tokens], [nlp.lang != "zh"] * n_tokens)
    if tokens[0].dep:
        # Every word hangs on the first, so the parse marks no sentence break.
        rows = [[token.lemma, token.pos, token.dep, -i % 2**64] for i, token in enumerate(tokens)]
        doc.from_array(["LEMMA", "POS", "DEP", "HEAD"], np.array(rows, dtype="uint64"))
    nlp(gold[0].text)
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    started = time.process_time()
    pipe(doc)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@app.command()
def length(model: str, data: Path) -> None:
    """Time and memory at 10,000 and 100,000 tokens, under a cap of 2 GB."""
    (short, small), (long, large) = (apart(one_long_doc, model, data, n) for n in (10_000, 100_000))
    print(f"10,000 tokens: {short:.2f} s, {small:.0f} MB")
    print(f"100,000 tokens: {long / short:.1f}× the time, {large:.0f} MB.")


@app.command()
def joined(model: str, data: Path) -> None:
    """F1 from raw text on the sentences one by one, and on all of them as one text."""
    from spacy.tokens import Doc, Span

    from spacy_ner_grammar.evaluation import evaluate_pipeline

    nlp, gold = load(model, data)
    words, spaces, entities = [], [], []
    for doc in gold:
        entities += [(len(words) + span.start, len(words) + span.end, span.label) for span in doc.spans["sc"]]
        words += [token.text for token in doc]
        spaces += [bool(token.whitespace_) for token in doc[:-1]] + [nlp.lang != "zh"]
    whole = Doc(nlp.vocab, words, spaces)
    whole.spans["sc"] = [Span(whole, *entity) for entity in entities]
    for name, docs in ("One by one", gold), ("Joined", [whole]):
        figures = evaluate_pipeline(nlp, docs)
        print(f"{name}: F1 {100 * figures['overall']['f1']:.1f} in {figures['sentences']:,} texts")


@app.command()
def memory(model: str, data: Path, n_docs: int = 200_000) -> None:
    """Resident memory over short Docs that each hold two new words, in a memory zone for each thousand."""
    nlp, gold = load(model, data)
    texts = (f"{doc[:4].text} Ny{i}a x{i}b" for i, doc in enumerate(cycle(gold)))
    for done in range(1000, n_docs + 1, 1000):
        batch = list(islice(texts, 1000))
        with nlp.memory_zone():
            for _ in nlp.pipe(batch):
                pass
        if done % (n_docs // 10) == 0:
            print(f"{done:,} Docs: {psutil.Process().memory_info().rss / 2**20:.0f} MB", flush=True)


@app.command()
def start_up(runs: int = 7) -> None:
    """CPU seconds of `import spacy; spacy.blank("en")` with and without our entry points, taking turns."""
    seconds: dict[str, list[float]] = {"with": [], "without": []}
    for way in list(seconds) * runs:
        seconds[way].append(float(subprocess.check_output([sys.executable, "-c", START_UP, way])))
    ours, theirs = map(statistics.median, seconds.values())
    print(f"Median of {runs}: {ours:.2f} s with, {theirs:.2f} s without, {ours / theirs:.2f}×.")


if __name__ == "__main__":
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    app()
