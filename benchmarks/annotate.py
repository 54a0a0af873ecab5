"""Speed and memory of `ner-grammar annotate` beside `spacy apply`. docs/annotate.md gives the method."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import typer
from spacy.language import Language

from spacy_ner_grammar.annotation.options import BATCH_SIZE
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.pipeline.loading import find_pipeline, load_pipeline

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# Ray probes the network when it starts.
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
APPLY, ONE, TWO, RAY = "`spacy apply`", "one process", "two processes", "Ray, two actors"
TENTH = "one process, a tenth of the input"


class Run(NamedTuple):
    words: int
    seconds: float
    start_up: float
    megabytes: float

    @property
    def rate(self) -> float:
        return self.words / self.seconds

    @property
    def steady_rate(self) -> float:
        """Not a number if the input is too small to tell from start-up."""
        return self.words / (self.seconds - self.start_up) if self.seconds > self.start_up else float("nan")


def read_texts(source: Path, nlp: Language) -> list[str]:
    if source.suffix.lower() == ".txt":
        texts = source.read_text(encoding="utf-8-sig").split("\n")
    else:
        texts = [doc.text for doc in read_docs(source, nlp, sentences=True)[0]]
    if texts := [text.strip() for text in texts if text.strip()]:
        return texts
    raise InputError("holds no text", source)


def write_input(path: Path, texts: list[str], words: int, nlp: Language) -> int:
    """Write at least this many words, and return how many."""
    written = 0
    with path.open("w", encoding="utf-8") as stream:
        for number, text in enumerate(cycle(texts)):
            text = text if number < len(texts) else f"{text} {number}"
            stream.write(json.dumps({"text": text}) + "\n")
            written += len(nlp.make_doc(text))
            if written >= words:
                break
    return written


def commands(model: Path) -> dict[str, list[str]]:
    """Each lacks its input and output."""
    common = ["--batch-size", str(BATCH_SIZE), str(model)]
    annotate = [sys.executable, "-m", "spacy_ner_grammar", "annotate", "--overwrite", *common]
    found = {
        APPLY: [sys.executable, "-m", "spacy", "apply", "--force", *common],
        ONE: annotate,
        TWO: [*annotate, "--n-process", "2"],
    }
    try:
        subprocess.run([*LOOPBACK_ONLY, sys.executable, "-c", "import ray"], check=True)
    except (OSError, subprocess.CalledProcessError):
        print("Leaving Ray out: it needs the ray extra and a network namespace.", file=sys.stderr)
        return found
    return found | {RAY: [*LOOPBACK_ONLY, *found[TWO], "--ray"]}


def tree_megabytes(root: psutil.Process) -> float:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                total += process.memory_full_info().pss
    return total / 1e6


def measure(command: list[str], source: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    log, peak = source.with_name("log"), 0.0
    with log.open("wb") as stream:
        started = time.perf_counter()
        arguments = [*command, str(source), str(source.with_name("output.spacy"))]
        process = psutil.Popen(arguments, stdout=stream, stderr=stream, env=os.environ | ONE_THREAD)
        status = None
        while status is None:
            peak = max(peak, tree_megabytes(process))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.5)
        seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{' '.join(arguments)} failed:\n{log.read_text(errors='replace')}")
    return seconds, peak


def report(runs: dict[str, Run]) -> None:
    print("| Run | Words | Seconds | Start-up, s | Words a second | After start-up | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, run in runs.items():
        print(
            f"| {name} | {run.words:,} | {run.seconds:.1f} | {run.start_up:.1f} | {run.rate:,.0f} "
            f"| {run.steady_rate:,.0f} | {run.megabytes:,.0f} |"
        )
    print()
    for name, base in ((ONE, APPLY), (TWO, ONE), (RAY, ONE)):
        if name in runs:
            run = runs[name]
            print(
                f"- {name.capitalize()}: {run.rate / runs[base].rate:.2f}× the speed of {base}, "
                f"{run.steady_rate / runs[base].steady_rate:.2f}× after start-up."
            )
    one, tenth = runs[ONE], runs[TENTH]
    size = one.words / tenth.words
    longer = size * tenth.steady_rate / one.steady_rate
    print(
        f"- {size:.1f}× the input: {longer:.1f}× the time after start-up, "
        f"{one.megabytes / tenth.megabytes:.2f}× the memory."
    )
    core_hours = 2 * 1e9 / runs[TWO].steady_rate / 3600
    print(
        f"- Estimate for a billion words, from the rate of two processes: {core_hours:,.1f} core-hours, "
        f"or {core_hours / 16:,.1f} hours on 16 cores."
    )
    print(f"- {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}.")


def main(
    model: Annotated[str, typer.Argument(help="A spaCy pipeline: a folder or a name.")],
    texts: Annotated[Path, typer.Argument(exists=True, help="A .txt file, or a corpus that convert reads.")],
    words: Annotated[int, typer.Option(min=10, help="The size of the input.")] = 2_000_000,
) -> None:
    nlp = load_pipeline(model)
    lines = read_texts(texts, nlp)
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        single, tenth, whole = (Path(folder, f"{name}.jsonl") for name in ("single", "tenth", "whole"))
        wanted = {single: 1, tenth: words // 10, whole: words}
        sizes = {path: write_input(path, lines, size, nlp) for path, size in wanted.items()}
        for name, command in commands(find_pipeline(model)).items():
            print(f"Running {name}", file=sys.stderr)
            start_up, _ = measure(command, single)
            for label, source in {name: whole, **({TENTH: tenth} if name == ONE else {})}.items():
                seconds, megabytes = measure(command, source)
                runs[label] = Run(sizes[source], seconds, start_up, megabytes)
    report(runs)


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        sys.exit(f"Error: {error}")
