"""The arithmetic limit: the products that an export must do, and how fast this processor does any."""

import math
import re
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from spacy.language import Language

from spacy_ner_grammar.runtime.exported.model import Graph

_PRODUCTS = re.compile("MatMul|Gemm|LSTM|GRU")
_ROWS, _WIDTH = 384, 512


def processor() -> str:
    """The processor's name, and the instructions that it has for 8-bit products. Linux on x86 only."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", info)[0]
    return f"{name}, {'VNNI' if 'vnni' in info else 'AVX2'}"


def _n_weights(graph: Graph) -> int:
    """The weights of the graph's products, each of which meets every unit or word piece once."""
    read = onnx.load_from_string(graph.data).graph
    matrices = {each.name: math.prod(each.dims) for each in read.initializer if len(each.dims) > 1}
    products = (node for node in read.node if _PRODUCTS.search(node.op_type))
    return sum(matrices.get(name, 0) for node in products for name in node.input[:3])


def operations(nlp: Language, texts: list[str]) -> int:
    """The multiplications and additions by weights in the pipeline's graphs, on texts that it has cached."""
    n_rows: Counter[Graph] = Counter()
    run = Graph.__call__

    def counted(graph: Graph, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = run(graph, arrays)
        n_rows[graph] += math.prod(next(iter(outputs.values())).shape[:-1])
        return outputs

    with patch.object(Graph, "__call__", counted):
        list(nlp.pipe(texts))
    return sum(2 * n * _n_weights(graph) for graph, n in n_rows.items())


def peak_rate() -> float:
    """Operations a second in one large 8-bit product on ONNX Runtime, on one thread."""
    rows, weight = np.ones((_ROWS, _WIDTH), np.uint8), np.ones((_WIDTH, _WIDTH), np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weight"], ["product"])],
        "product",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, rows.shape)],
        [helper.make_tensor_value_info("product", TensorProto.INT32, None)],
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
