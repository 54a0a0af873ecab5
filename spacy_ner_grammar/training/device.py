"""The processor that a job trains on. The program's own settings come back afterwards."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from thinc.api import use_ops

from ..process import use_gpu


@contextmanager
def training_device(gpu_id: int, *, small_network: bool) -> Iterator[None]:
    """Train on the GPU `gpu_id`, or with -1 on the CPU."""
    n_threads = torch.get_num_threads()
    # NumPy's BLAS runs spaCy's own layers up to three times as fast as Thinc's BLIS does.
    with use_ops("numpy", use_blis=False):
        use_gpu(gpu_id)
        if small_network and "OMP_NUM_THREADS" not in os.environ:
            # Its operations are too small to share between many threads.
            torch.set_num_threads(min(2, n_threads))
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)
