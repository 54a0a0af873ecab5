"""Running one ONNX graph."""

import os
import sys
from typing import Any

import numpy as np


def _open_session(data: bytes, n_threads: int) -> Any:
    if "onnxruntime" not in sys.modules:
        # Its official builds report their use to Microsoft, unless this is set before they start.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = n_threads
    options.inter_op_num_threads = 1
    # It would keep a plan for every shape of input that it has seen, and batches of text seldom repeat one.
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


class _Session:
    def __init__(self, data: bytes, n_threads: int) -> None:
        self.session = _open_session(data, n_threads)
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]


class Graph:
    """Its session starts on first use. Threads may share it."""

    def __init__(self, data: bytes, n_threads: int = 1) -> None:
        self._data = data
        self._n_threads = n_threads
        self._sessions: dict[int, _Session] = {}

    def __reduce__(self) -> tuple:
        return Graph, (self._data, self._n_threads)

    def _session(self) -> _Session:
        # A pool of threads does not survive a fork, so a child starts its own. It keeps the parent's
        # session too, because freeing that would wait for threads that are not there.
        process = os.getpid() if self._n_threads > 1 else 0
        if process not in self._sessions:
            self._sessions.setdefault(process, _Session(self._data, self._n_threads))
        return self._sessions[process]

    def __call__(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The outputs by name. Arrays that the graph does not read are passed over."""
        ready = self._session()
        outputs = ready.session.run(ready.outputs, {name: arrays[name] for name in ready.inputs})
        return dict(zip(ready.outputs, outputs, strict=True))
