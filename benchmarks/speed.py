"""Our pipeline's speed and memory beside a peer's. docs/results.md gives the method. Linux only."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import spacy
import torch
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.pipeline.loading import find_pipeline

BATCH_SENTENCES = 256
DOCUMENT_SENTENCES = 64


class Case(NamedTuple):
    part: str
    texts: str
    threads: int = 1
    processes: int = 1

    def __str__(self) -> str:
        workers = "2 processes" if self.processes > 1 else "2 threads" if self.threads > 1 else "1 thread"
        return f"{self.part}, {self.texts}, {workers}"


CASES = [
    *(Case(p, t, n) for n, p, t in product((1, 2), ("Component", "Pipeline"), ("sentences", "documents"))),
    Case("Pipeline", "sentences", processes=2),
]

# Each side has a process of its own, which holds its pipeline here.
nlp: Language


def load(path: Path, only: str | None) -> float:
    global nlp
    multiprocessing.set_start_method("fork", force=True)
    threadpool_limits(1)
    started = time.perf_counter()
    nlp = spacy.load(path)
    if only:
        nlp.select_pipes(enable=only)
    return time.perf_counter() - started


def before_component(texts: list[str]) -> list[Doc]:
    return list(nlp.pipe(texts, disable=nlp.pipe_names[-1:]))


def run(case: Case, texts: list[str]) -> tuple[float, float]:
    """Seconds, and this process's peak megabytes."""
    size = BATCH_SENTENCES // (DOCUMENT_SENTENCES if case.texts == "documents" else 1)
    if case.part == "Component":
        docs = nlp.pipeline[-1][1].pipe(before_component(texts), batch_size=size)
    else:
        docs = nlp.pipe(texts, batch_size=size, n_process=case.processes)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    with threadpool_limits(case.threads):
        started = time.perf_counter()
        for _ in docs:
            pass
        seconds = time.perf_counter() - started
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def latencies(part: str, texts: list[str]) -> list[float]:
    call, inputs = (nlp.pipeline[-1][1], before_component(texts)) if part == "Component" else (nlp, texts)
    found = []
    for item in inputs:
        started = time.perf_counter()
        call(item)
        found.append(1000 * (time.perf_counter() - started))
    return found


def arithmetic(texts: list[str]) -> tuple[int, float]:
    """The operations in our component's matrix products, and how many this machine does in a second."""
    docs = before_component(texts)
    # The counter cannot see inside oneDNN's fused LSTM.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        nlp.pipeline[-1][1].predict(docs)
    a, b, seconds = torch.randn(2048, 256), torch.randn(256, 512), []
    for _ in range(30):
        started = time.perf_counter()
        a @ b
        seconds.append(time.perf_counter() - started)
    return counter.get_total_flops(), 2 * a.numel() * b.shape[1] / min(seconds)


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


def shares(sentences: list[Doc], most: int, n_shares: int) -> Iterator[list[Doc]]:
    size = min(most, len(sentences) // n_shares)
    return (sentences[i * size : (i + 1) * size] for i in range(n_shares))


def report(both: Callable[..., list], sentences: Iterator[list[Doc]], chinese: bool) -> None:
    def count(docs: list[Doc]) -> int:
        return sum(len(doc.text if chinese else doc) for doc in docs)

    def texts(docs: list[Doc], per_text: int = 1) -> list[str]:
        return [
            ("" if chinese else " ").join(doc.text.strip() for doc in part)
            for part in minibatch(docs, per_text)
        ]

    unit, rates = "Characters" if chinese else "Words", []
    both(run, Case("Pipeline", "sentences"), texts(next(sentences)))
    print(f"| {unit} a second | Ours | Peer | Ratio | Peak MB, ours / peer |\n|---|--:|--:|--:|--:|")
    for case in CASES:
        # Workers take time to start, so two processes get three shares, all in one turn.
        docs = [doc for _ in range(3 if case.processes > 1 else 1) for doc in next(sentences)]
        parts = [docs] if case.processes > 1 else minibatch(docs, BATCH_SENTENCES)
        per_text = DOCUMENT_SENTENCES if case.texts == "documents" else 1
        turns = np.array([both(run, case, texts(part, per_text)) for part in parts])
        (ours, peer), peaks = count(docs) / turns[..., 0].sum(axis=0), turns[..., 1].max(axis=0)
        memory = "" if case.processes > 1 else "{:,.0f} / {:,.0f}".format(*peaks)
        print(f"| {case} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.2f}× | {memory} |", flush=True)
        rates.append(ours)
    for part in "Component", "Pipeline":
        turns = np.hstack([both(latencies, part, few) for few in minibatch(texts(next(sentences)[:500]), 20)])
        for name, percent in ("median", 50), ("99th percentile", 99):
            ours, peer = np.percentile(turns, percent, axis=1)
            print(f"| {part}, ms for one sentence, {name} | {ours:.1f} | {peer:.1f} | {peer / ours:.2f}× | |")
    docs = next(sentences)[:BATCH_SENTENCES]
    ((operations, rate),) = both(arithmetic, texts(docs), ours_only=True)
    limit = rate * count(docs) / operations
    print(
        f"\nOur component does {operations / count(docs) / 1e6:.2f} MFLOP a {unit.lower()[:-1]}. At this "
        f"machine's {rate / 1e9:.0f} GFLOPS its limit is {limit:,.0f} a second, and it reaches "
        f"{rates[0] / limit:.0%} of that."
    )


def main(
    model: Annotated[str, typer.Argument(help="Our pipeline. Its last component is the one timed alone.")],
    peer: Annotated[str, typer.Argument(help="The peer, likewise.")],
    data: Annotated[list[Path], typer.Argument(exists=True, help="Corpora that `convert` reads.")],
    only: Annotated[str | None, typer.Option(help="Run no other component of the peer.")] = None,
    sentences: Annotated[int, typer.Option(min=1, help="The most sentences for each row.")] = 1024,
) -> None:
    paths = find_pipeline(model), find_pipeline(peer)
    blank = spacy.blank(spacy.util.load_config(paths[0] / "config.cfg")["nlp"]["lang"])
    docs = [doc for path in data for doc in read_docs(path, blank, sentences=True)[0]]
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        sides = [stack.enter_context(ProcessPoolExecutor(1, mp_context=spawn)) for _ in paths]
        loads = [s.submit(load, *args).result() for s, *args in zip(sides, paths, (None, only), strict=True)]

        def both(function: Callable, *arguments: Any, ours_only: bool = False) -> list:
            return [side.submit(function, *arguments).result() for side in sides[: 2 - ours_only]]

        report(both, shares(docs, sentences, len(CASES) + 6), blank.lang == "zh")
    print("Ours and the peer load in {:.1f} and {:.1f} s,".format(*loads), end=" ")
    print("and take {:,.0f} and {:,.0f} MB on disk.".format(*map(megabytes, paths)))


if __name__ == "__main__":
    typer.run(main)
