"""A component's stored form: `cfg` (JSON) and `weights.safetensors`, with any `tok2vec` and `names.npz`."""

from collections.abc import Callable, Iterable

import safetensors.torch

from ..models.adapter import SIZES, TABLES, ModelSettings, NetworkModel, decode_sizes, encode_sizes
from ..runtime.learned import CFG, Learned, reading

FORMAT_VERSION = 2
WEIGHTS, TOK2VEC = "weights.safetensors", "tok2vec"
# Format 1 did not part a network into input, encoder and head. The first prefix that fits is replaced.
_FORMAT_1_PREFIXES = {
    "embedding.lexicon.": f"{TABLES}lexicon_",
    "embedding.characters.": "input.words.attributes.",
    "embedding.spelling.": "input.words.spelling.",
    "embedding.matches.": "input.context.",
    "words.": "input.words.",
    "pos.": "input.context.pos.",
    "input.": "input.",
    "encoder.": "encoder.",
    "": "head.",
}


def _rename(name: str) -> str:
    old = next(prefix for prefix in _FORMAT_1_PREFIXES if name.startswith(prefix))
    return _FORMAT_1_PREFIXES[old] + name.removeprefix(old)


def _from_format_1(weights: bytes, settings: ModelSettings) -> bytes:
    """The weights of format 1 under the names that they have now."""
    old = safetensors.torch.load(weights)
    sizes = decode_sizes(old.pop(SIZES)) | {"grammar": 1}
    labels = old.pop("dep.weight", None)
    new = {_rename(name): tensor for name, tensor in old.items()}
    # NorG's input and its graph layer shared one table of dependency labels.
    for setting, name in ("dep_input", "input.context.dep.weight"), ("graph", "head.dep.weight"):
        if labels is not None and getattr(settings, setting):
            new[name] = labels.clone()
    return safetensors.torch.save(new | {SIZES: encode_sizes(sizes)})


def dump(learned: Learned, model: NetworkModel, exclude: Iterable[str]) -> dict[str, bytes]:
    """Each file's contents, by name."""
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
            weights = _from_format_1(weights, model.settings)
        model.shim.from_bytes(weights)
        n_labels = model.shim.cfg["n_labels"] if weights else 0
        if n_labels != len(learned.labels):
            raise ValueError(f"weights for {n_labels} labels, where {CFG} lists {len(learned.labels)}")
    if model.tok2vec is not None and TOK2VEC not in exclude:
        with reading(f"{folder}/{TOK2VEC}"):
            model.tok2vec.from_bytes(read(TOK2VEC))
    return learned
