"""The small record of each benchmark run that is kept in git, and from which the table is built."""

import base64
import hashlib
import json
import zlib
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from spacy.util import load_config, load_meta

from ..files import replacing
from ..training.result import BEST, HISTORY, read_history
from .experiments import Entities, Experiment

INPUTS = {"text": "raw text", "documents": "whole documents", "tokens": "gold tokens"}
_MERGED = {"GPE_LOC": "GPE", "GPE_ORG": "GPE"}


@dataclass(frozen=True)
class RunRecord:
    """One trained model's cost and its scores on test."""

    corpus: str
    config: str
    seed: int
    commit: str
    settings: str
    """A digest of the config without its seed and paths. Runs that share it are seeds of one model."""
    finished: str
    gpu: bool
    cpu_seconds: float
    parser_seconds: float
    peak_mb: int | None
    dev_curve: list[list[float]]
    """The CPU seconds and the dev F1 at each evaluation."""
    f1: dict[str, float]
    """By the table's name for the input."""
    counts: dict[str, str]
    """For the same inputs, each sentence's counts, as `pack_counts` writes them."""

    def sentence_counts(self, row: str) -> np.ndarray:
        """Shape (sentences, 3): the correct, missed and spurious entities."""
        return np.frombuffer(zlib.decompress(base64.b64decode(self.counts[row])), "<u2").reshape(-1, 3)


@dataclass(frozen=True)
class CellRecord:
    """A cell of the table as it was measured, for runs of which only the summary was kept."""

    corpus: str
    config: str
    row: str
    commit: str
    n_seeds: int
    f1: float
    deviation: float | None = None
    gain: str = ""
    training_time: str = ""


def count_outcomes(gold: Entities, found: Entities) -> np.ndarray:
    """Shape (sentences, 3): the correct, missed and spurious entities."""
    pairs = zip(gold, found, strict=True)
    return np.array([[len(wanted & got), len(wanted - got), len(got - wanted)] for wanted, got in pairs])


def f1_of(counts: np.ndarray) -> float:
    """Strict F1 in percent, from `count_outcomes`."""
    correct, missed, spurious = counts.sum(axis=0).tolist()
    return 200 * correct / max(1, 2 * correct + missed + spurious)


def pack_counts(counts: np.ndarray) -> str:
    """Base 64 of the zlib stream of little-endian 16-bit integers: about a kilobyte for a test split."""
    return base64.b64encode(zlib.compress(counts.astype("<u2").tobytes(), 9)).decode()


def _merge(sentences: Entities) -> Entities:
    return [{e._replace(label=_MERGED.get(e.label, e.label)) for e in entities} for entities in sentences]


def _test_counts(run: Experiment) -> dict[str, np.ndarray]:
    gold = [set(sentence.entities) for sentence in run.sentences("test")]
    counts = {}
    for given in [*run.inputs, "documents"]:
        found = run.entities("test", given)
        counts[INPUTS[given]] = count_outcomes(gold, found)
        if _merge(gold) != gold:
            counts[f"{INPUTS[given]}, GPE merged"] = count_outcomes(_merge(gold), _merge(found))
    return counts


def _settings_digest(output: Path) -> str:
    config = load_config(output / "config.cfg")
    # A seed also draws the passages, which moves the number of steps by a few.
    training = {key: config["training"].get(key) for key in ("dropout", "batcher")}
    epochs = round(config["training"]["max_steps"] / config["training"]["eval_frequency"])
    rate = config["training"]["optimizer"].get("learn_rate")
    readers = {name: {**block, "path": None} for name, block in config["corpora"].items()}
    parts = [
        config["components"],
        readers,
        training,
        epochs,
        rate["rate"] if isinstance(rate, dict) else rate,
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:8]


def write_record(run: Experiment, folder: Path, commit: str | None = None) -> Path:
    """Score a finished run on test, and write its record. `commit` is for a run that did not note its own."""
    history = read_history(run.output)
    counts = _test_counts(run)
    has_parser = run.grammar_source == "treebank" and (run.parser / HISTORY).exists()
    finished = datetime.fromtimestamp((run.output / HISTORY).stat().st_mtime, UTC)
    record = RunRecord(
        corpus=run.corpus_name,
        config=run.variant,
        seed=run.seed,
        commit=commit or load_meta(run.output / BEST / "meta.json").get("commit", "unknown"),
        settings=_settings_digest(run.output),
        finished=finished.isoformat(timespec="seconds"),
        gpu=any(row.get("gpu") for row in history),
        cpu_seconds=history[-1]["seconds"],
        parser_seconds=read_history(run.parser)[-1]["seconds"] if has_parser else 0.0,
        peak_mb=max(row.get("peak_mb") or 0 for row in history) or None,
        dev_curve=[[row["seconds"], round(row["score"], 5)] for row in history],
        f1={row: round(f1_of(array), 2) for row, array in counts.items()},
        counts={row: pack_counts(array) for row, array in counts.items()},
    )
    path = folder / record.corpus / f"{record.config}-{record.settings}-seed{record.seed}.json"
    if record.commit == "unknown" and path.exists():
        return path
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in asdict(record).items()]
    with replacing(path) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
    return path


def read_records(folder: Path) -> tuple[list[RunRecord], list[CellRecord]]:
    """The runs, from CORPUS/*.json, and the cells, from the lines of *.jsonl."""
    runs = [RunRecord(**json.loads(path.read_bytes())) for path in sorted(folder.glob("*/*.json"))]
    lines = [line for path in sorted(folder.glob("*.jsonl")) for line in path.read_bytes().splitlines()]
    return runs, [CellRecord(**json.loads(line)) for line in lines]
