"""The process-wide set-up around a training job, which commands may do and the library may not."""

import os
from pathlib import Path

import torch
from confection import ConfigValidationError
from spacy.cli._util import parse_config_overrides
from thinc.api import NumpyOps, require_gpu, set_current_ops

from ..errors import InputError
from ..training.job import TrainingJob, train_pipeline


def run_job(job: TrainingJob, overrides: list[str]) -> Path:
    """`overrides` are command-line words such as `--training.seed 1`."""
    job.overrides |= parse_config_overrides(overrides)
    if job.gpu_id >= 0:
        try:
            require_gpu(job.gpu_id)
        except ValueError as error:
            raise InputError(f"--gpu-id {job.gpu_id}: {error}") from None
    else:
        # NumPy's BLAS runs spaCy's own layers up to three times as fast as Thinc's BLIS does.
        set_current_ops(NumpyOps(use_blis=False))
    if job.config == "default" and "OMP_NUM_THREADS" not in os.environ:
        # The default networks' operations are too small to share between many threads.
        torch.set_num_threads(min(2, torch.get_num_threads()))
    try:
        return train_pipeline(job)
    except ConfigValidationError as error:
        raise InputError(str(error).strip()) from None
