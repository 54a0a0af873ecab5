"""The arithmetic limit: the matrix products that a component must do, and how fast this machine does any."""

import time
from pathlib import Path

import numpy as np
import spacy
import torch
from onnx import TensorProto, helper, numpy_helper
from torch.utils.flop_counter import FlopCounterMode

from spacy_ner_grammar.runtime.exported.model import Graph

_ROWS, _WIDTH = 384, 512


def operations(trained: Path, texts: list[str]) -> int:
    """In the last component of a trained pipeline, once the texts' words are in its cache."""
    nlp = spacy.load(trained)
    docs = list(nlp.pipe(texts))
    # The counter cannot see inside oneDNN's fused LSTM.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        nlp.pipeline[-1][1].predict(docs)
    return counter.get_total_flops()


def peak_rate(*, int8: bool) -> float:
    """Operations a second in one large product on ONNX Runtime, on one thread."""
    rows = np.ones((_ROWS, _WIDTH), np.uint8 if int8 else np.float32)
    weight = np.ones((_WIDTH, _WIDTH), np.int8 if int8 else np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger" if int8 else "MatMul", ["rows", "weight"], ["product"])],
        "product",
        [helper.make_tensor_value_info("rows", helper.np_dtype_to_tensor_dtype(rows.dtype), rows.shape)],
        [helper.make_tensor_value_info("product", TensorProto.INT32 if int8 else TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weight, "weight")],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    multiply = Graph(model.SerializeToString())
    seconds = []
    for _ in range(50):
        started = time.process_time()
        multiply({"rows": rows})
        seconds.append(time.process_time() - started)
    return 2 * _ROWS * weight.size / min(seconds)
