"""A component's stored form: `cfg` (JSON) and `weights.safetensors`, with any `tok2vec` and `names.npz`."""

from collections.abc import Callable, Iterable

from ..models.adapter import NetworkModel
from ..runtime.learned import CFG, Learned, reading
from .migration import from_format_1

FORMAT_VERSION = 2
WEIGHTS, TOK2VEC = "weights.safetensors", "tok2vec"


def dump(learned: Learned, model: NetworkModel, exclude: Iterable[str]) -> dict[str, bytes]:
    files = learned.to_files(FORMAT_VERSION) | {WEIGHTS: model.shim.to_bytes()}
    if model.tok2vec is not None and TOK2VEC not in exclude:
        files[TOK2VEC] = model.tok2vec.to_bytes()
    return files


def restore(
    model: NetworkModel, read: Callable[[str], bytes], folder: str, exclude: Iterable[str]
) -> Learned:
    """Load the model from the files that `read` gives by name. `folder` is for messages."""
    learned, version = Learned.from_files(read, FORMAT_VERSION, folder)
    with reading(f"{folder}/{WEIGHTS}"):
        weights = read(WEIGHTS)
        if weights and version == 1:
            weights = from_format_1(weights, model.shim.blueprint)
        model.shim.from_bytes(weights)
        n_labels = model.shim.cfg["n_labels"] if weights else 0
        if n_labels != len(learned.labels):
            raise ValueError(f"weights for {n_labels} labels, where {CFG} lists {len(learned.labels)}")
    if model.tok2vec is not None and TOK2VEC not in exclude:
        with reading(f"{folder}/{TOK2VEC}"):
            model.tok2vec.from_bytes(read(TOK2VEC))
    return learned
