"""A trained component as the parts and the config of an exported one."""

import random
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model

from ..pipeline.base import EntityPipe
from ..runtime.exported.description import describe_features
from ..runtime.exported.model import CRF_TABLES
from ..runtime.exported.parts import TRANSFORMER, Parts
from ..runtime.features.vectors import pack_vectors
from ..runtime.features.word_cache import MAX_WORDS
from ..runtime.recognisers.boundary import BoundaryRecogniser
from ..runtime.recognisers.flat import FlatRecogniser
from .onnx.graphs import network_graphs
from .onnx.transformer import find_transformer, transformer_graph

_SETTINGS = "spans_key", "threshold", "overwrite", "inside_token", "set_ents"
# Larger batches fall out of the CPU's cache. A grid has its own limit, in cells.
_BATCH_UNITS = 2048
# A call of ONNX Runtime costs less than one of PyTorch.
_MOST_PADDING = 80
_N_SAMPLE_WORDS = 1024
_SAMPLE_LENGTH = 32


def _kind(pipe: EntityPipe) -> str:
    if isinstance(pipe, BoundaryRecogniser):
        return "boundary"
    return "flat" if isinstance(pipe, FlatRecogniser) else "nested"


def exported_config(pipe: EntityPipe) -> dict[str, Any]:
    """The settings for the exported component's factory."""
    return {"kind": _kind(pipe)} | {name: pipe.cfg[name] for name in _SETTINGS if name in pipe.cfg}


def _sample(vocab: Vocab) -> list[Doc]:
    """Docs of the vocabulary's words in no order: its shortest, which are the common ones, and others."""
    strings = sorted(filter(str.strip, vocab.strings), key=lambda string: (len(string), string))
    draw = random.Random(0)
    words = draw.choices(strings[: 2 * _N_SAMPLE_WORDS], k=_N_SAMPLE_WORDS)
    words += draw.choices(strings, k=_N_SAMPLE_WORDS)
    words += ["\n"] * _SAMPLE_LENGTH
    draw.shuffle(words)
    return [Doc(vocab, words[i : i + _SAMPLE_LENGTH]) for i in range(0, len(words), _SAMPLE_LENGTH)]


def _add_transformer(parts: Parts, tok2vec: Model, *, int8: bool) -> None:
    encoder, tokenizer, parts.description["transformer"] = find_transformer(tok2vec)
    parts.tables["tokenizer"] = np.frombuffer(tokenizer.encode(), dtype=np.uint8)
    parts.graphs[TRANSFORMER] = transformer_graph(encoder, int8=int8)


def export_component(pipe: EntityPipe, *, int8: bool, own_vectors: bool) -> Parts:
    """With `own_vectors`, the component gets a table of the word vectors, so the vocabulary needs none."""
    shim = pipe.model.shim
    # Behind a transformer the network takes too little of the time to be worth any loss.
    network_int8 = int8 and pipe.model.tok2vec is None
    windowing = pipe.features.windowing
    if not pipe.nested:
        windowing = replace(windowing, batch_units=_BATCH_UNITS, most_padding=_MOST_PADDING)
    description = {
        "kind": _kind(pipe),
        # The same memory holds four times as many rows in int8.
        "cached_words": 4 * MAX_WORDS if network_int8 else MAX_WORDS,
        "features": describe_features(replace(pipe.features, windowing=windowing)),
        "max_width": shim.cfg.get("max_width"),
    }
    parts = Parts(description, replace(pipe.learned), dict(shim.tables), {})
    if isinstance(pipe, BoundaryRecogniser):
        description["boundary_tasks"] = pipe.has_boundary_tasks
    if isinstance(pipe, FlatRecogniser):
        description["scheme"] = pipe.crf.scheme.name
        weights = pipe.crf.transitions.scores.astype(np.float32), pipe.crf.start, pipe.crf.end
        parts.tables.update(zip(CRF_TABLES, weights, strict=True))
    if own_vectors and pipe.learned.vectors:
        parts.tables |= pack_vectors(pipe.vocab.vectors, shim.cfg.get("n_vectors"), int8=int8)
        parts.learned.vectors = None
    with torch.autocast("cpu", enabled=False):
        if pipe.model.tok2vec is not None:
            _add_transformer(parts, pipe.model.tok2vec, int8=int8)
        parts.graphs |= network_graphs(shim, _sample(pipe.vocab), int8=network_int8)
    return parts
