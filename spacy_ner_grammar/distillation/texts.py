from .silver import HELD_OUT, read_texts, write_records  # noqa: F401  # MOVED
