"""Process-wide settings for our own commands and their workers. The library never calls them."""

import os


def keep_few_kernels() -> None:
    """torch keeps a compiled kernel for each of 1,024 input shapes, and batches of text seldom repeat one.

    They fragment the heap, so memory creeps up by hundreds of megabytes. Call this before a network runs.
    """
    for name in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(name, "32")


def find_codecs_once() -> None:
    """srsly searches all installed entry points for every value that it packs or unpacks.

    That is several milliseconds for each Doc in a DocBin: more than a model takes to annotate it.
    """
    from srsly.msgpack import msgpack_decoders, msgpack_encoders

    for codecs in msgpack_encoders, msgpack_decoders:
        for name, codec in codecs.get_all().items():
            codecs.register(name, func=codec)
        codecs.entry_points = False
