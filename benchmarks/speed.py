"""Our speed, start-up and memory beside a baseline pipeline. docs/export.md gives the method. Linux only."""

import json
import lzma
import os
import re
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from spacy_ner_grammar.pipeline.loading import find_pipeline

BATCH_WORDS = 4_000
N_TURNS = 8
N_STARTS = 3
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")

Batches = list[list[str]]


class Side:
    """A process of benchmarks/speed_side.py, with the arguments of its `load`."""

    def __init__(self, python: Path, *model: str | None) -> None:
        self._command = [python, Path(__file__).with_name("speed_side.py")]
        self._model = model
        self._process: subprocess.Popen | None = None

    def start(self, text: str) -> float:
        """Load the pipeline in a new process. Returns the seconds until it has annotated the text."""
        self.close()
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            text=True,
        )
        return self("load", *self._model, text)

    def close(self) -> None:
        if self._process:
            self._process.communicate()

    def __call__(self, method: str, *arguments: Any) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline() or sys.exit("A side has failed."))


class Texts:
    """Deals out a collection from its end, which training does not favour, and no text twice."""

    def __init__(self, path: Path, *, chinese: bool) -> None:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
            self._documents = (json.loads(line)["text"] for line in reversed(file.readlines()))
        self._size = len if chinese else lambda text: len(text.split())

    def _texts(self, kind: str) -> Iterator[str]:
        for text in self._documents:
            yield from [text] if kind == "documents" else filter(str.strip, _SENTENCE_BREAK.split(text))
        sys.exit("The collection is too small: lower --words or --warm-up.")

    def take(self, kind: str, n_words: int) -> Batches:
        """Batches of "sentences" or "documents"."""
        batches: Batches = []
        texts, batch_words = self._texts(kind), min(BATCH_WORDS, n_words // N_TURNS + 1)
        while n_words > 0:
            batches.append([])
            size = 0
            while size < batch_words:
                batches[-1].append(next(texts))
                size += self._size(batches[-1][-1])
            n_words -= size
        return batches


def flatten(batches: Batches) -> list[str]:
    return [text for batch in batches for text in batch]


def row(name: str, ours: str, baseline: str, ratio: float, spread: str = "") -> None:
    print(f"| {name} | {ours} | {baseline} | {ratio:.2f}× | {spread} |", flush=True)


def throughput(name: str, sides: list[Side], batches: Batches, counter: Side | None) -> float:
    """Print one row, and return our rate. `counter` counts the words; without it, they are characters."""
    turns = [batches[i::N_TURNS] for i in range(N_TURNS)]
    seconds = np.array([[side("batches", turn) for side in sides] for turn in turns])
    texts = flatten(batches)
    ours, baseline = (counter("count", texts) if counter else sum(map(len, texts))) / seconds.sum(axis=0)
    halves = [half[:, 1].sum() / half[:, 0].sum() for half in (seconds[::2], seconds[1::2])]
    row(name, f"{ours:,.0f}", f"{baseline:,.0f}", ours / baseline, "{:.2f}, {:.2f}".format(*halves))
    return ours


def latency(sides: list[Side], texts: list[str]) -> None:
    turns = [texts[i::N_TURNS] for i in range(N_TURNS)]
    seconds = np.hstack([[side("one_by_one", turn) for side in sides] for turn in turns])
    for name, percent in ("median", 50), ("99th percentile", 99):
        ours, baseline = 1000 * np.percentile(seconds, percent, axis=1)
        row(f"One sentence, ms, {name}", f"{ours:.2f}", f"{baseline:.2f}", baseline / ours)


def start_up(sides: list[Side], text: str, n_starts: int) -> None:
    seconds = [[side.start(text) for side in sides] for _ in range(n_starts)]
    ours, baseline = map(statistics.median, zip(*seconds, strict=True))
    row("Import, load and first sentence, s", f"{ours:.2f}", f"{baseline:.2f}", ours / baseline)


def memory(name: str, sides: list[Side]) -> None:
    ours, baseline = (side("megabytes") for side in sides)
    row(f"Resident MB, {name}", f"{ours:,.0f}", f"{baseline:,.0f}", ours / baseline)


def stages(ours: Side, batches: Batches) -> float:
    """Print where our time goes, and return the network's share of it."""
    seconds = ours("stages", batches)
    total = sum(seconds.values())
    print("\n| Our time on sentences | Share |\n|---|--:|")
    for stage in sorted(seconds, key=seconds.get, reverse=True):
        print(f"| {stage} | {seconds[stage] / total:.0%} |")
    return seconds["Network"] / total if seconds else 1.0


def limit(trained: Path, texts: list[str], n_words: int, rate: float, network_share: float) -> None:
    from arithmetic import operations, peak_rate

    per_word = operations(trained, texts) / n_words
    print(f"\nThe network does {per_word / 1e6:.2f} million operations a word.")
    for precision in "float", "int8":
        peak = peak_rate(int8=precision == "int8")
        share = rate * per_word / peak
        print(
            f"At {peak / 1e9:.0f} billion a second in {precision}, the limit is {peak / per_word:,.0f} words "
            f"a second: the pipeline reaches {share:.0%} of it, and its network {share / network_share:.0%}."
        )


def our_side(model: str, python: Path, stack: ExitStack) -> Side:
    if not model.endswith(".whl"):
        return Side(python, str(find_pipeline(model)), None, None)
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    with zipfile.ZipFile(model) as wheel:
        wheel.extractall(folder)
    subprocess.run([python, "-m", "compileall", "-q", folder], check=True)
    print(f"The wheel is {Path(model).stat().st_size / 1e6:.1f} MB.\n")
    return Side(python, Path(model).name.split("-")[0], None, folder)


def main(
    model: Annotated[str, Argument(help="Our pipeline: a name, a folder or an exported wheel.")],
    baseline: Annotated[str, Argument(help="The baseline: a name or a folder.")],
    data: Annotated[
        Path, Argument(exists=True, help="Documents that neither has seen: .jsonl or .jsonl.xz.")
    ],
    only: Annotated[str | None, Option(help="Load no other component of the baseline.")] = None,
    words: Annotated[int, Option(min=100, help="Words for each row; in Chinese, characters.")] = 120_000,
    warm_up: Annotated[int, Option(min=0, help="Other words that both read first.")] = 600_000,
    python: Annotated[Path, Option(help="The interpreter for our side.")] = Path(sys.executable),
    peer_python: Annotated[Path | None, Option(help="The baseline's. Default: the same.")] = None,
    starts: Annotated[int, Option(min=1, help="How many times to start each side.")] = N_STARTS,
    trained: Annotated[Path | None, Option(help="Our trained pipeline, to count its arithmetic.")] = None,
) -> None:
    baseline_folder = find_pipeline(baseline)
    chinese = json.loads((baseline_folder / "meta.json").read_bytes())["lang"] == "zh"
    texts, unit = Texts(data, chinese=chinese), "Characters" if chinese else "Words"
    with ExitStack() as stack:
        sides = [
            our_side(model, python, stack),
            Side(peer_python or python, str(baseline_folder), only, None),
        ]
        for side in sides:
            stack.callback(side.close)
        counter = None if chinese else sides[0]
        print("| | Ours | Baseline | Ratio | In each half |\n|---|--:|--:|--:|--:|")
        start_up(sides, texts.take("sentences", 1)[0][0], starts)
        memory("loaded", sides)
        throughput(f"{unit} a second, just loaded", sides, texts.take("sentences", words // 3), counter)
        seen = texts.take("sentences", warm_up)
        sides[0]("batches", seen)
        sides[1]("count", flatten(seen))
        rate = throughput(f"{unit} a second, sentences", sides, texts.take("sentences", words), counter)
        throughput(f"{unit} a second, documents", sides, texts.take("documents", words), counter)
        latency(sides, flatten(texts.take("sentences", words // 4)))
        memory("at the end", sides)
        with_torch = [
            name for name, side in zip(("Ours", "The baseline"), sides, strict=True) if side("has_torch")
        ]
        network_share = stages(sides[0], texts.take("sentences", words))
        if trained:
            few = list(islice(flatten(texts.take("sentences", 2000)), 128))
            limit(trained, few, counter("count", few) if counter else len("".join(few)), rate, network_share)
        for name in with_torch:
            print(f"\n{name} imported PyTorch, which counts in its start-up and memory.")


if __name__ == "__main__":
    typer.run(main)
