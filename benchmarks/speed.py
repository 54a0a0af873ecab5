"""Our pipeline's speed beside a peer's, in one run on one thread. docs/results.md gives the method."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
import typer
from spacy.language import Language
from spacy.util import minibatch

from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.pipeline.loading import load_pipeline

BATCH_SIZE = 256


def seconds(work: Callable[..., Iterable], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    for _ in work(*arguments, **options):
        pass
    return time.perf_counter() - started


def whole(nlp: Language, texts: list[str]) -> float:
    return seconds(nlp.pipe, texts, batch_size=BATCH_SIZE)


def alone(nlp: Language, texts: list[str]) -> float:
    name, pipe = nlp.pipeline[-1]
    return seconds(pipe.pipe, list(nlp.pipe(texts, disable=[name])), batch_size=BATCH_SIZE)


def main(model: str, peer: str, data: Path, peer_only: bool = False) -> None:
    """The entity recogniser must be each pipeline's last component. --peer-only runs no other."""
    torch.set_num_threads(1)
    pipelines = load_pipeline(model), load_pipeline(peer)
    if peer_only:
        pipelines[1].select_pipes(enable=pipelines[1].pipe_names[-1])
    gold = read_docs(data, pipelines[0], sentences=True)[0]
    # Each measurement has sentences that neither pipeline has seen.
    warm_up, single, *shares = gold[:100], gold[100:400], gold[400::2], gold[401::2]
    for nlp in pipelines:
        whole(nlp, [doc.text for doc in warm_up])
    print("| Measure | Ours | Peer | Speed ratio |\n|---|--:|--:|--:|")
    for name, measure, docs in zip(("Component", "Pipeline"), (alone, whole), shares, strict=True):
        batches = minibatch((doc.text for doc in docs), BATCH_SIZE)
        turns = [[measure(nlp, texts) for nlp in pipelines] for texts in batches]
        ours, theirs = (sum(map(len, docs)) / sum(times) for times in zip(*turns, strict=True))
        print(f"| {name}, gold tokens a second | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f}× |")
    turns = [[1000 * seconds(map, nlp, [doc.text]) for nlp in pipelines] for doc in single]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(f"| One sentence, median ms | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}× |")


if __name__ == "__main__":
    typer.run(main)
