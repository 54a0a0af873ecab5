"""A process-wide setting for our own commands and their workers. The library never calls it."""


def find_codecs_once() -> None:
    """srsly searches all installed entry points for every value that it packs or unpacks.

    That is several milliseconds for each Doc in a DocBin: more than a model takes to annotate it.
    """
    from srsly.msgpack import msgpack_decoders, msgpack_encoders

    for codecs in msgpack_encoders, msgpack_decoders:
        for name, codec in codecs.get_all().items():
            codecs.register(name, func=codec)
        codecs.entry_points = False
