"""A trained component as the parts and the config of an exported one."""

import random
import string
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model

from ..pipeline.base import EntityPipe
from ..runtime.decoding.decoders import BoundaryDecoder, FlatDecoder
from ..runtime.exported.model import CRF_TABLES, TRANSFORMER, WORDS, Parts, describe_features
from ..runtime.features.reader import MAX_WORDS
from ..runtime.features.subwords import WORD_START
from ..runtime.features.words import pack_vectors
from .common_words import add_common_words, lexicon_characters, stop_words
from .onnx.graphs import find_transformer, network_graphs, transformer_graph
from .vocabulary import cut_vocabulary

_SETTINGS = "spans_key", "threshold", "overwrite", "replace_threshold", "inside_token", "set_ents"
# Larger batches fall out of the CPU's cache. A grid has its own limit, in cells.
_BATCH_UNITS = 2048
# A call of ONNX Runtime costs less than one of PyTorch.
_MOST_PADDING = 80
_N_SAMPLE_WORDS = 1024
_SAMPLE_LENGTH = 32


def exported_config(pipe: EntityPipe) -> dict[str, Any]:
    """The settings for the exported component's factory."""
    return {"kind": pipe.decoder.kind} | {name: pipe.cfg[name] for name in _SETTINGS if name in pipe.cfg}


def _public_words(vocab: Vocab, tables: dict[str, np.ndarray]) -> list[list[str]]:
    """The words of each pretrained table that the model has, roughly the commonest first."""
    strings = vocab.strings
    lists = [[strings[key] for key in vocab.vectors.key2row if key in strings]]
    if "piece_names" in tables:
        lists.append(tables["piece_names"].tobytes().decode().replace(WORD_START, "").split())
    lists.append(lexicon_characters(tables))
    return [found for words in lists if (found := [word for word in words if word.strip()])]


def _sample(vocab: Vocab, tables: dict[str, np.ndarray]) -> list[Doc]:
    """Docs of varied words in no order, which set the range of the 8-bit numbers.

    No word comes from the user's text, which a saved pipeline no longer has. There are the language's stop
    words, punctuation, numbers, the pretrained tables' words, and invented words that stand in for names.
    """
    draw = random.Random(0)
    common = stop_words(vocab)
    parts = common or list(string.ascii_lowercase)
    common += [*string.punctuation, *"«»“”’–—…。，、", *(str(3**power) for power in range(12))]
    rare = ["".join(draw.choices(parts, k=draw.randint(2, 4))) for _ in range(_N_SAMPLE_WORDS)]
    for words in _public_words(vocab, tables):
        common += words[:_N_SAMPLE_WORDS]
        rare += draw.choices(words, k=_N_SAMPLE_WORDS)
    cases = str, str, str.title, str.upper
    chosen = [word for some in (common, rare) for word in draw.sample(some, min(len(some), _N_SAMPLE_WORDS))]
    chosen = [draw.choice(cases)(word) for word in chosen] + ["\n"] * _SAMPLE_LENGTH + list(".,.,.,")
    draw.shuffle(chosen)
    return [Doc(vocab, chosen[i : i + _SAMPLE_LENGTH]) for i in range(0, len(chosen), _SAMPLE_LENGTH)]


def _add_transformer(parts: Parts, tok2vec: Model, vocab: Vocab, *, int8: bool) -> None:
    encoder, tokenizer, settings = find_transformer(tok2vec)
    pieces = None
    if int8:
        tokenizer, pieces = cut_vocabulary(tokenizer, stop_words(vocab), padding_id=settings["padding_id"])
    parts.description["transformer"] = settings
    parts.tables["tokenizer"] = np.frombuffer(tokenizer.encode(), dtype=np.uint8)
    parts.graphs[TRANSFORMER] = transformer_graph(encoder, int8=int8, pieces=pieces)


def export_component(pipe: EntityPipe, *, int8: bool, own_vectors: bool) -> Parts:
    """With `own_vectors`, the component gets a table of the word vectors, so the vocabulary needs none."""
    shim = pipe.model.shim
    # Behind a transformer the network takes too little of the time to be worth any loss.
    network_int8 = int8 and pipe.model.tok2vec is None
    windowing = pipe.features.windowing
    if not pipe.nested:
        windowing = replace(windowing, batch_units=_BATCH_UNITS, most_padding=_MOST_PADDING)
    description = {
        "kind": pipe.decoder.kind,
        # The same memory holds four times as many rows in int8.
        "cached_words": 4 * MAX_WORDS if network_int8 else MAX_WORDS,
        "features": describe_features(replace(pipe.features, windowing=windowing)),
        "max_width": shim.cfg.get("max_width"),
    }
    parts = Parts(description, replace(pipe.learned), dict(shim.tables), {})
    if isinstance(pipe.decoder, BoundaryDecoder):
        description["boundary_tasks"] = pipe.decoder.has_boundary_tasks
    if isinstance(pipe.decoder, FlatDecoder):
        crf = pipe.model.crf
        description["scheme"] = crf.scheme.name
        weights = crf.transitions.scores.astype(np.float32), crf.start, crf.end
        parts.tables.update(zip(CRF_TABLES, weights, strict=True))
    if own_vectors and pipe.learned.vectors:
        parts.tables |= pack_vectors(pipe.vocab.vectors, shim.cfg.get("n_vectors"), int8=int8)
        parts.learned.vectors = None
    with torch.autocast("cpu", enabled=False):
        if pipe.model.tok2vec is not None:
            _add_transformer(parts, pipe.model.tok2vec, pipe.vocab, int8=int8)
        parts.graphs |= network_graphs(shim, _sample(pipe.vocab, shim.tables), int8=network_int8)
    if WORDS in parts.graphs and TRANSFORMER not in parts.graphs:
        add_common_words(parts, pipe.vocab, shim.cfg.get("n_vectors", 0))
    return parts
