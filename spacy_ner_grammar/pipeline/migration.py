"""Bringing the weights that earlier formats stored up to the present one."""

import safetensors.torch

from ..models.blueprint import Blueprint
from ..models.shim import SIZES, TABLES, decode_sizes, encode_sizes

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


def from_format_1(weights: bytes, blueprint: Blueprint) -> bytes:
    old = safetensors.torch.load(weights)
    sizes = decode_sizes(old.pop(SIZES)) | {"grammar": 1}
    labels = old.pop("dep.weight", None)
    new = {_rename(name): tensor for name, tensor in old.items()}
    # NorG's input and its graph layer shared one table of dependency labels.
    for setting, name in ("dep_input", "input.context.dep.weight"), ("graph", "head.dep.weight"):
        if labels is not None and getattr(blueprint, setting):
            new[name] = labels.clone()
    return safetensors.torch.save(new | {SIZES: encode_sizes(sizes)})
