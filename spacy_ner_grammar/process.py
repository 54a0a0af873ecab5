"""Process-wide settings, for our own commands and their workers, and for callers who ask for a GPU."""

import os
import sys

from .errors import InputError


def use_gpu(gpu_id: int) -> None:
    """Have spaCy and PyTorch work on this GPU from now on. With -1, do nothing."""
    if gpu_id < 0:
        return
    from thinc.api import require_gpu

    try:
        require_gpu(gpu_id)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"--gpu-id {gpu_id}: {error}. It needs a CUDA GPU, a CUDA build of PyTorch, and CuPy: "
            "pip install 'spacy-ner-grammar[cuda13]', or [cuda12] if torch.version.cuda is 12."
        ) from None


def peak_megabytes() -> int | None:
    """The most memory that this process has held, or None on Windows."""
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (2**20 if sys.platform == "darwin" else 2**10))


def keep_few_kernels() -> None:
    """torch keeps a compiled kernel for each of 1,024 input shapes, and batches of text seldom repeat one.

    They fragment the heap, so memory creeps up by hundreds of megabytes. Call this before a network runs.
    """
    for name in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(name, "32")


def keep_bars_out_of_logs() -> None:
    """Hugging Face's libraries draw bars even with no terminal. Call this before they are imported."""
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def find_codecs_once() -> None:
    """srsly searches all installed entry points for every value that it packs or unpacks.

    That is several milliseconds for each Doc in a DocBin: more than a model takes to annotate it.
    srsly has no setting for it, so this reaches into its registries. tests/test_process.py pins them.
    """
    from srsly.msgpack import msgpack_decoders, msgpack_encoders

    for codecs in msgpack_encoders, msgpack_decoders:
        for name, codec in codecs.get_all().items():
            codecs.register(name, func=codec)
        codecs.entry_points = False
